#!/bin/sh
# Usage: scripts/with-redis.sh COMMAND..., from the project's folder.
# Runs COMMAND with $REDIS_SERVER naming a Redis or Valkey server, if one can be had.
# With none installed, it fetches one into .tools/, which needs no root.
set -eu
tools=$PWD/.tools
fetched=$tools/redis/bin/redis-server

from_conda() {
  conda=$(command -v micromamba || command -v mamba || command -v conda) &&
    "$conda" create -y -q -p "$tools/redis" -c conda-forge redis-server
}

from_debian() (
  command -v apt-get >/dev/null && mkdir -p "$tools/redis/bin" && cd "$tools/redis" &&
    apt-get download redis-server redis-tools libjemalloc2 liblzf1 libatomic1 &&
    for package in *.deb; do dpkg -x "$package" .; done &&
    libraries=$(dirname "$PWD"/usr/lib/*/libjemalloc.so.2) &&
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$libraries" "$PWD/usr/bin/redis-server" >"$fetched" &&
    chmod +x "$fetched"
)

: "${REDIS_SERVER:=$(command -v redis-server || command -v valkey-server || echo "$fetched")}"
if [ "$REDIS_SERVER" = "$fetched" ] && [ ! -x "$fetched" ]; then
  from_conda || from_debian || echo "Could not fetch a Redis. Install redis-server or valkey-server, 7.0 or later." >&2
fi
export REDIS_SERVER
exec "$@"
