#!/bin/sh
# Prints the project's version, which is written in plugin/package.json alone.
set -eu
sed -n 's/^  "version": "\([^"]*\)".*/\1/p' "$(dirname "$0")/../plugin/package.json" | grep .
