#!/bin/sh
# Usage: scripts/build.sh OUTPUT, from the project's folder.
# Builds the static binary that images and archives hold, for $GOOS and $GOARCH.
set -eu
version=$(scripts/version.sh)
CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$1" ./cmd/capsvc
