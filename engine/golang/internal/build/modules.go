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

// A workspace is the modules as one go command sees them.
type workspace struct {
	overlay overlay
	// main has the paths of the modules that the go command works in.
	main []string
	// root is its folder, if it uses no modules but GOPATH.
	root string
}

// callerWorkspace is for a tool, which runs in the go command's own folder and with its settings.
func callerWorkspace() *workspace { return newWorkspace(callerFlags()) }

// MainModules returns the paths of the modules that a go command with no flags would work in.
func MainModules() []string { return newWorkspace(tool{}).main }

func newWorkspace(flags tool) *workspace {
	w := &workspace{overlay: readOverlay(flags.value("overlay"))}
	dir, err := os.Getwd()
	if err != nil {
		return w
	}
	goMod, mode := w.findAbove(dir, "go.mod"), os.Getenv("GO111MODULE")
	if other, err := filepath.Abs(flags.value("modfile")); err == nil && flags.value("modfile") != "" {
		w.overlay[goMod] = w.overlay.actual(other)
	}
	folders := w.usedByGoWork(dir)
	if mode == "off" || mode == "auto" && goMod == "" && folders == nil {
		w.root = dir
		return w
	}
	if folders == nil && goMod != "" {
		folders = []string{dir}
	}
	for _, folder := range folders {
		w.main = append(w.main, w.moduleOf(folder).path)
	}
	slices.Sort(w.main)
	return w
}

// key holds all that decides which code is the user's own.
func (w *workspace) key() string { return w.root + strings.Join(w.main, " ") }

// owns reports whether the package in dir is the user's own. remote is as in Options.
func (w *workspace) owns(dir, importPath string, remote []string) bool {
	if w.root != "" {
		rest, inside := strings.CutPrefix(dir+"/", w.root+"/")
		return inside && !strings.Contains("/"+rest, "/vendor/")
	}
	in := w.moduleOf(dir)
	// A vendored package lies in the main module's folder, but under another import path.
	return in.path != "" && (in.importPath(dir, "") == importPath && slices.Contains(w.main, in.path) || slices.ContainsFunc(remote, in.provides))
}

// moduleOf returns the module whose folder holds dir, or the zero module.
func (w *workspace) moduleOf(dir string) module {
	file := w.findAbove(dir, "go.mod")
	text, err := os.ReadFile(w.overlay.actual(file))
	if file == "" || err != nil {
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

// usedByGoWork returns the folders of the workspace that holds dir, if there is one.
func (w *workspace) usedByGoWork(dir string) (folders []string) {
	work := os.Getenv("GOWORK")
	if work == "" || work == "auto" {
		work = w.findAbove(dir, "go.work")
	}
	text, err := os.ReadFile(w.overlay.actual(work))
	if work == "" || work == "off" || err != nil {
		return nil
	}
	// Only the syntax is taken, since ParseWork would refuse the directives of a newer Go.
	if file, err := modfile.ParseLax(work, text, nil); err == nil {
		for _, use := range usedFolders(file.Syntax) {
			if !filepath.IsAbs(use) {
				use = filepath.Join(filepath.Dir(work), use)
			}
			folders = append(folders, use)
		}
	}
	return folders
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

func (w *workspace) findAbove(dir, name string) string {
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		if isFile(w.overlay.actual(filepath.Join(dir, name))) {
			return filepath.Join(dir, name)
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
