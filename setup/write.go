package setup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// writeFile replaces a file's content in one step. A link stays a link, and a file keeps its
// permissions. A new one gets mode, less the umask.
func writeFile(path, text string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	// A rename would replace even a file that is read-only, so this asks first.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(path)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return atomic.WriteFile(target, strings.NewReader(text))
}
