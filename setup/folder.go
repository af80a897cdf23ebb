package setup

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"capsvc/plugin"
)

// receiptName is the file in which setup notes what it wrote. opencode quotes the name when the folder is gone.
const receiptName = "installed-by-capsvc-setup"

// A folder holds a copy of the plugin.
type folder string

func (f folder) file(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// isOurs says whether setup made it, and so may change and delete it. A link may lead to somebody's checkout.
func (f folder) isOurs() bool {
	info, err := os.Lstat(string(f))
	return err == nil && info.IsDir() && (exists(f.file(receiptName)) || packageAt(string(f)).Name == packageName)
}

// checkFree makes sure that write would change only what setup made.
func (f folder) checkFree() error {
	if inside, _ := os.ReadDir(string(f)); len(inside) > 0 && !f.isOurs() {
		return fmt.Errorf("the plugin goes in %s, which setup did not make: move that away", f)
	}
	return filepath.WalkDir(string(f), func(path string, file fs.DirEntry, err error) error {
		if err == nil && file.Type() == fs.ModeSymlink {
			return fmt.Errorf("%s is a link, and setup will not write the plugin through it: remove it", path)
		}
		return nil
	})
}

// isIntact says whether it has the files that setup wrote, whichever version that was.
func (f folder) isIntact() bool {
	noted, _ := os.ReadFile(f.file(receiptName))
	return strings.TrimSpace(string(noted)) == checksum(readPlugin(os.DirFS(string(f))))
}

// isCurrent says whether it has this program's plugin.
func (f folder) isCurrent() bool {
	return f.isIntact() && checksum(readPlugin(os.DirFS(string(f)))) == checksum(readPlugin(plugin.Files()))
}

// write changes the files in place, since a running 2.x watches these very files, and loads them anew once they are still.
func (f folder) write() error {
	had, wanted := readPlugin(os.DirFS(string(f))), readPlugin(plugin.Files())
	// The receipt goes first, so that a write which is cut short leaves a folder that is ours and not intact.
	if err := writeFile(f.file(receiptName), checksum(wanted)+"\n", 0o666); err != nil {
		return err
	}
	// 1.19 has git ignore each package.json under its config folder, which may be part of the user's dotfiles.
	if err := writeFile(f.file(".gitignore"), "!package.json\n!*.js\n", 0o666); err != nil {
		return err
	}
	for name, content := range wanted {
		if bytes.Equal(had[name], content) {
			continue
		}
		if err := writeFile(f.file(name), string(content), 0o666); err != nil {
			return err
		}
	}
	for name := range had {
		if wanted[name] == nil {
			if err := os.Remove(f.file(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// readPlugin gives the files that can be read, without the line ends that git may add on Windows.
func readPlugin(files fs.FS) map[string][]byte {
	contents := map[string][]byte{}
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		if path.Ext(name) != ".js" && name != "package.json" && name != "LICENSE" {
			return nil
		}
		if content, err := fs.ReadFile(files, name); err == nil {
			contents[name] = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
		}
		return nil
	})
	return contents
}

func checksum(contents map[string][]byte) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		fmt.Fprintf(sum, "%s %x\n", name, sha256.Sum256(contents[name]))
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
