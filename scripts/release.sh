#!/bin/sh
# Fills dist/ with an archive for each platform, and their checksums.
# Needs go, npm, tar, zip and shasum.
set -eu
cd "$(dirname "$0")/.."

version=$(scripts/version.sh)
dist=$PWD/dist
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf "$dist"
mkdir "$dist"

plugin=$(cd plugin && npm pack --loglevel=error --pack-destination "$stage")

for os in linux darwin windows; do
	for arch in amd64 arm64; do
		name=capsvc-$version-$os-$arch
		echo "$name"
		mkdir "$stage/$name"
		cp -R LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs "$stage/$plugin" "$stage/$name"
		GOOS=$os GOARCH=$arch scripts/build.sh "$stage/$name/"
		GOOS=$os GOARCH=$arch scripts/licenses.sh >"$stage/$name/THIRD-PARTY-LICENSES.txt"
		case $os in
		windows) (cd "$stage" && zip -qr "$dist/$name.zip" "$name") ;;
		*) tar -czf "$dist/$name.tar.gz" -C "$stage" "$name" ;;
		esac
	done
done

cd "$dist"
shasum -a 256 capsvc-* >SHA256SUMS
