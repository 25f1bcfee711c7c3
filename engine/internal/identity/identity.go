// Package identity makes the keys under which rewritten code is cached.
package identity

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/branchd/branchd/internal/object"
)

// Of returns a short hash of some strings, in hex.
func Of(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// OfSelf tells this branchd from any other: by its build id, or failing that its content.
func OfSelf() (string, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", err
	}
	defer self.Close()
	var telling io.Reader = self
	if program, err := object.OpenFile(self); err == nil {
		const shortestRealID = 64
		if note := program.Section(".note.go.buildid"); note.Size() > shortestRealID {
			telling = note.Stream()
		}
	}
	hash := sha256.New()
	_, err = io.Copy(hash, telling)
	return fmt.Sprintf("%.12x", hash.Sum(nil)), err
}
