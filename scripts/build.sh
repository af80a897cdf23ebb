#!/bin/sh
# Usage: scripts/build.sh OUTPUT, from the project's folder.
# Builds the static binary that images and archives hold, for $GOOS and $GOARCH.
set -eu
CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o "$1" ./cmd/capsvc
