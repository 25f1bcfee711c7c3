package build

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// Each tool's wrapper finds the main modules anew from go.work and go.mod, which
// takes microseconds. Asking the go command would take longer than most compiles.

type module struct {
	dir, path string
}

// moduleOf returns the module whose folder holds dir, or the zero module.
func moduleOf(dir string) module {
	file := findAbove(dir, "go.mod")
	text, err := os.ReadFile(file)
	if err != nil {
		return module{}
	}
	return module{filepath.Dir(file), modfile.ModulePath(text)}
}

// importPath returns that of the package in dir, or fallback for the zero module.
func (m module) importPath(dir, fallback string) string {
	relative, err := filepath.Rel(m.dir, dir)
	if m.path == "" || err != nil {
		return fallback
	}
	return path.Join(m.path, relative)
}

func (m module) provides(importPath string) bool {
	return importPath == m.path || strings.HasPrefix(importPath, m.path+"/")
}

// mainModules returns the paths of the modules that the go command works in.
// Tools run in the go command's own folder, and with its settings.
func mainModules() []string {
	dir, err := os.Getwd()
	if err != nil {
		return nil
	}
	work := os.Getenv("GOWORK")
	if work == "" || work == "auto" {
		work = findAbove(dir, "go.work")
	}
	text, err := os.ReadFile(work)
	if work == "off" || err != nil {
		return []string{moduleOf(dir).path}
	}
	var paths []string
	// Only the syntax is taken, since ParseWork would refuse the directives of a newer Go.
	if file, err := modfile.ParseLax(work, text, nil); err == nil {
		for _, use := range usedFolders(file.Syntax) {
			if !filepath.IsAbs(use) {
				use = filepath.Join(filepath.Dir(work), use)
			}
			paths = append(paths, moduleOf(use).path)
		}
	}
	slices.Sort(paths)
	return paths
}

func usedFolders(syntax *modfile.FileSyntax) (folders []string) {
	add := func(words ...string) {
		if len(words) == 2 && words[0] == "use" {
			folders = append(folders, strings.Trim(words[1], "\"`"))
		}
	}
	for _, statement := range syntax.Stmt {
		switch s := statement.(type) {
		case *modfile.Line:
			add(s.Token...)
		case *modfile.LineBlock:
			for _, line := range s.Line {
				add(slices.Concat(s.Token, line.Token)...)
			}
		}
	}
	return folders
}

func findAbove(dir, name string) string {
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
