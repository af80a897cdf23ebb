#!/bin/sh
# Prints the licences and notices of all other code in the binary for $GOOS and $GOARCH.
# Run it from the project's folder.
set -eu

show() { # TITLE FOLDER
  for file in "$2"/LICEN[CS]E* "$2"/Licen[cs]e* "$2"/COPYING* "$2"/NOTICE* "$2"/PATENTS*; do
    [ -f "$file" ] || continue
    printf '======== %s: %s\n\n' "$1" "${file##*/}"
    cat "$file"
    echo
  done
}

list() { # TEMPLATE, for each package of another module
  CGO_ENABLED=0 go list -deps -f "{{if and .Module (not .Module.Main)}}$1{{end}}" ./cmd/capsvc
}
modules=$(list '{{.Module.Path}}@{{.Module.Version}} {{.Module.Dir}}')
# A package that was copied into a module may bring a licence of its own.
packages=$(list '{{if ne .Dir .Module.Dir}}{{.ImportPath}} {{.Dir}}{{end}}')

show "Go $(go env GOVERSION)" "$(go env GOROOT)"
echo "$modules" | sort -u | while read -r module folder; do
  show "$module" "$folder" | grep '' || { echo "$module has no licence file" >&2 && exit 1; }
done
echo "$packages" | sort -u | while read -r package folder; do
  show "$package" "$folder"
done
