// Package plugin embeds the npm package opencode-capsvc, so that the service can serve it
// and capsvc setup can put it on disk.
package plugin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"io/fs"
	"sync"
)

// These are the files that package.json gives to npm pack.
//
//go:embed package.json LICENSE *.js src
var files embed.FS

// Files returns the package's files.
func Files() fs.FS { return files }

// Tarball returns the package as npm lays it out. The same files always give the
// same bytes, which the caller must not change.
func Tarball() []byte { return tarball() }

// Hash is a short name for the package's content. opencode caches a package by its
// spec, so a spec with the hash in it upgrades the plugin.
func Hash() string {
	sum := sha256.Sum256(tarball())
	return hex.EncodeToString(sum[:6])
}

var tarball = sync.OnceValue(func() []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return add(archive, path)
	})
	if err := errors.Join(err, archive.Close(), zipper.Close()); err != nil {
		panic(err) // Both ends are in memory, so only a broken build gets here.
	}
	return packed.Bytes()
})

func add(archive *tar.Writer, path string) error {
	content, err := files.ReadFile(path)
	if err != nil {
		return err
	}
	header := tar.Header{Name: "package/" + path, Mode: 0o644, Size: int64(len(content))}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
