package instrument

import (
	"path/filepath"
	"strings"

	"github.com/branchd/branchd/internal/pattern"
)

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

// path undoes name.
func (p project) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.root, name)
}

// dependency returns the word that marks a file or folder as a dependency or a package manager, or "".
func dependency(path string) string {
	for _, folder := range []string{"node_modules", ".yarn", "corepack"} {
		if strings.Contains("/"+path+"/", "/"+folder+"/") {
			return folder
		}
	}
	switch {
	case strings.HasPrefix(path, "/opt/yarn"):
		return "yarn"
	case strings.HasPrefix(filepath.Base(path), ".pnp."): // it lies in the project, but is Yarn's
		return ".pnp"
	case strings.Contains(path, "node-spawn-wrap-"): // nyc's stand-in for node, in the home folder
		return "spawn-wrap"
	}
	return ""
}

// reaches reports whether anything may be chosen in a file or a folder, compiled or not.
func (p project) reaches(path string) bool {
	word := dependency(p.name(path))
	return dependency(path) == "" || p.chosen.Spells(word, p.root)
}

func (p project) subject(path string) pattern.Subject {
	file := pattern.Subject{Path: path, Name: p.name(path), Root: p.root}
	// A project that is itself installed in node_modules needs a pattern, but any will do.
	if word := dependency(file.Name); word != "" {
		file.Apart = append(file.Apart, []string{word})
	}
	if words := p.testOrConfig(path); len(words) > 0 {
		file.Apart = append(file.Apart, words)
	}
	file.Own = file.Apart == nil && dependency(path) == ""
	return file
}

func (p project) chooses(path string) bool { return p.chosen.Chooses(p.subject(path)) }
