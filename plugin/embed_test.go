package plugin_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"slices"
	"testing"

	"capsvc/plugin"
)

func TestTarballHasTheFilesOfNpmPack(t *testing.T) {
	listing, err := exec.Command("npm", "pack", "--dry-run", "--json", "--offline").Output()
	if errors.Is(err, exec.ErrNotFound) {
		t.Skip("no npm")
	}
	var packs []struct{ Files []struct{ Path string } }
	if err := errors.Join(err, json.Unmarshal(listing, &packs)); err != nil {
		t.Fatal(err)
	}
	var want, got []string
	for _, file := range packs[0].Files {
		want = append(want, "package/"+file.Path)
	}

	unzipped, err := gzip.NewReader(bytes.NewReader(plugin.Tarball()))
	if err != nil {
		t.Fatal(err)
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, header.Name)
	}
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the tarball has %v, and npm packs %v", got, want)
	}
}
