package redisgate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// This file reads and writes the embedded store's files.

// readJSONFile leaves into as it is if there is no such file.
func readJSONFile(path string, format int, into any) error {
	text, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var header struct{ Format int }
	if err := json.Unmarshal(text, &header); err != nil {
		return err
	}
	if header.Format != format {
		return fmt.Errorf("it is in format %d, which needs another release of capsvc", header.Format)
	}
	return json.Unmarshal(text, into)
}

// replaceFile replaces a file whole, so that a crash leaves the old one or the new.
func replaceFile(path string, text []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = atomic.WriteFile(path, bytes.NewReader(append(text, '\n')))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s (%w); make it writable, or name another with --state-file", path, err)
	}
	return nil
}
