package merge

import (
	"path"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// aliases indexes the code that line directives have moved, by the last part of the path that frames give it.
type aliases map[string][]alias

type alias struct {
	branch.Alias
	file *branch.File
}

func (a aliases) add(file *branch.File) {
	for _, item := range file.Aliases {
		a[path.Base(item.Path)] = append(a[path.Base(item.Path)], alias{item, file})
	}
}

// lineOf turns a frame's line into the file's, or 0.
func (a alias) lineOf(line int) int {
	if line += a.Lines.First - a.First; holds(a.Lines, line) {
		return line
	}
	return 0
}

// ofMoved returns the place of a frame that lies under a line directive. Directives can send
// several lines to one, and the frame is then known to be only in what encloses them all.
func (p *placer) ofMoved(frame branch.Frame, candidates []alias) place {
	var all, named []place
	for _, a := range candidates {
		own := branch.Frame{Function: frame.Function, Line: a.lineOf(frame.Line), StartLine: a.lineOf(frame.StartLine)}
		if own.Line == 0 || frame.File != a.Path && !strings.HasSuffix(frame.File, "/"+a.Path) {
			continue
		}
		function := p.function(a.file, own)
		// A generator gives the same relative name in every package that uses it.
		if function == nil || a.Path != a.file.Path && packageOf(function.Name) != packageOf(frame.Function) {
			continue
		}
		if all = append(all, p.within(a.file, function, own)); function.Name == frame.Function {
			named = append(named, all[len(all)-1])
		}
	}
	if len(named) > 0 {
		return common(named)
	}
	return common(all)
}

// packageOf returns the import path that a Go function's name begins with.
func packageOf(function string) string {
	function, _, _ = strings.Cut(function, "[")
	folder, rest := path.Split(function)
	name, _, _ := strings.Cut(rest, ".")
	return folder + name
}

func common(places []place) (shared place) {
	for i, other := range places {
		if i == 0 {
			shared = other
		}
		shared = place{intersect(shared.accounts, other.accounts), intersect(shared.steps, other.steps)}
	}
	return shared
}

func intersect[T comparable](a, b []T) []T {
	return slices.DeleteFunc(a, func(item T) bool { return !slices.Contains(b, item) })
}
