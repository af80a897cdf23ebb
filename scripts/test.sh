#!/bin/sh
# Runs every suite, as `make test` calls it, and says which it had to leave out.
set -eu
left_out=
need() { # WHAT-IS-LEFT-OUT PROGRAM...
  suite=$1
  shift
  for program; do
    command -v "$program" >/dev/null || {
      left_out="$left_out  $suite (no $(basename "$program"))
"
      return
    }
  done
}
need "test/e2e, test/faults, and each other case that needs a real Redis" "$REDIS_SERVER"
need "test/dashboard" "${CHROMIUM:-chromium}"
need "the terminal UIs in test/e2e and test/agents" tmux pkill
need "the cases behind a proxy in test/faults" nginx
need "the team benchmark's HAProxy in test/bench" haproxy
need "the alert rules in test/api" promtool
need "the manifests in test/deploy" kube-apiserver etcd kubectl docker-compose
race=-race
if [ "$(go env CGO_ENABLED)" != 1 ]; then
  race=
  left_out="$left_out  the race detector (no C compiler)
"
fi
if [ -n "$left_out" ] && [ -n "${CI:-}" ]; then
  printf 'CI may leave nothing out, but would:\n%s' "$left_out" >&2
  exit 1
fi

go test $race ./...
# These run the binary, so Go's cache cannot tell when their results are stale.
(cd test && go test -count=1 -p 1 -timeout 20m ./...)
node --test --test-concurrency=1 --test-reporter=spec test/*/*.test.js

[ -z "$left_out" ] || printf '\nLeft out:\n%s' "$left_out"
