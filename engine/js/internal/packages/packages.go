// Package packages finds the npm package that each source file belongs to, by which the
// file is known whatever folder a command ran in, and wherever it was checked out.
package packages

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/branchd/branchd/branch"
)

// An Opener opens a regular file, and does not block on any other.
type Opener func(path string) (*os.File, error)

// Identify sets the Identity of each file that lies in a package with a name, or in a git checkout.
func Identify(files []branch.File, open Opener) {
	f := finder{open, map[string]string{}}
	for i := range files {
		if file := &files[i]; path.IsAbs(file.Path) && len(file.Path) <= syscall.PathMax {
			if folder := f.identity(path.Dir(file.Path)); folder != "" {
				file.Identity = path.Join(folder, path.Base(file.Path))
			}
		}
	}
}

type finder struct {
	open    Opener
	folders map[string]string
}

// identity returns that of a folder, or "".
func (f finder) identity(folder string) string {
	const mostFolders = 100_000 // the paths come from the target
	identity, known := f.folders[folder]
	if known || len(f.folders) > mostFolders {
		return identity
	}
	switch identity = f.packageName(folder); {
	case identity != "":
	case f.read(folder, ".git/HEAD") != nil || f.read(folder, ".git") != nil:
		identity = "."
	case folder != "/":
		if parent := f.identity(path.Dir(folder)); parent != "" {
			identity = path.Join(parent, path.Base(folder))
		}
	}
	f.folders[folder] = identity
	return identity
}

func (f finder) packageName(folder string) string {
	const longestName = 214 // npm's limit
	var manifest struct{ Name string }
	text := bytes.TrimPrefix(f.read(folder, "package.json"), []byte("\uFEFF"))
	if json.Unmarshal(text, &manifest) != nil || len(manifest.Name) > longestName {
		return ""
	}
	return strings.TrimSpace(manifest.Name)
}

// read returns nil for a file that cannot be read.
func (f finder) read(folder, name string) []byte {
	const mostBytes = 1 << 20
	file, err := f.open(path.Join(folder, name))
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, mostBytes)) // a part is no JSON
	return text
}
