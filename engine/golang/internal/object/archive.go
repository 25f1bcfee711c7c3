// Package object reads the compiler's output, and stores branchd's findings in it,
// so that they live in the go command's build cache beside the code they describe.
package object

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/branchd/branchd/engine/golang/internal/image"
)

const (
	archiveMagic = "!<arch>\n"
	headerSize   = 60
	// The linker passes over a member with an extension that it does not know.
	packageMember = "branchd.json"
	codeMember    = "_go_.o"
)

// Attach adds a package's description to its archive.
func Attach(path string, pkg image.Package) (err error) {
	data, err := json.Marshal(pkg)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	_, err = fmt.Fprintf(file, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s%s", packageMember, 0, 0, 0, 0o644, len(data), data, strings.Repeat("\x00", len(data)%2))
	return err
}

// Attached returns what Attach added, or the zero Package.
func Attached(path string) (pkg image.Package, err error) {
	data, err := readMember(path, packageMember)
	if err == nil && data != nil {
		err = json.Unmarshal(data, &pkg)
	}
	return pkg, err
}

// readMember returns nil if the archive has no such member.
func readMember(path, name string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var header [headerSize]byte
	for at := int64(len(archiveMagic)); ; {
		if _, err := file.ReadAt(header[:], at); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil || size < 0 {
			return nil, fmt.Errorf("%s is not a Go archive", path)
		}
		at += headerSize
		if strings.TrimSpace(string(header[:16])) == name {
			data := make([]byte, size)
			_, err := file.ReadAt(data, at)
			return data, err
		}
		at += size + size%2
	}
}
