package instrument

import (
	"path/filepath"
	"strings"

	"github.com/branchd/branchd/internal/pattern"
)

// Own reports whether a file is the user's own code, rather than a dependency or a
// package manager. Such files are chosen by default.
func Own(path string) bool {
	for _, folder := range []string{"/node_modules/", "/.yarn/", "/corepack/"} {
		if strings.Contains(path, folder) {
			return false
		}
	}
	// Yarn's loader for Plug'n'Play lies in the project, but is Yarn's.
	return !strings.HasPrefix(path, "/opt/yarn") && !strings.HasPrefix(filepath.Base(path), ".pnp.")
}

// A project names files and chooses among them.
type project struct {
	root   string
	chosen pattern.Set
}

func (p project) name(path string) string {
	if name, err := filepath.Rel(p.root, path); err == nil && filepath.IsLocal(name) {
		return name
	}
	return path
}

func (p project) chooses(path string) bool {
	return p.chosen.Chooses(pattern.Subject{Path: path, Name: p.name(path), Own: Own(path)})
}
