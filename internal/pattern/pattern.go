// Package pattern matches the values of --include and --exclude against source files.
package pattern

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Set chooses the code that gets counters. With no Include it is the user's own code.
type Set struct {
	Include, Exclude []string
}

// A Subject is a source file to be matched.
type Subject struct {
	// Path is absolute, and Name is the file's qualified name in the profile.
	Path, Name string
	// Package is its import path, in a language that has them.
	Package string
	// Own is true of the user's own code, and Standard of the language's library.
	Own, Standard bool
}

// New checks the patterns, and anchors those that begin with a dot at dir.
func New(include, exclude []string, dir string) (Set, error) {
	set := Set{slices.Clone(include), slices.Clone(exclude)}
	for _, list := range [][]string{set.Include, set.Exclude} {
		for i, p := range list {
			if p == "" || isGlob(p) && !doublestar.ValidatePattern(p) {
				return Set{}, fmt.Errorf("%q is not a pattern: give a package pattern such as example.com/lib/..., or a glob such as '**/gen/*.go'", p)
			}
			if first, _, _ := strings.Cut(p, "/"); first == "." || first == ".." {
				list[i] = filepath.Join(dir, p)
			}
		}
	}
	return set, nil
}

// Chooses reports whether a file gets counters.
func (s Set) Chooses(file Subject) bool {
	if slices.ContainsFunc(s.Exclude, file.matches) {
		return false
	}
	if len(s.Include) == 0 {
		return file.Own
	}
	return slices.ContainsFunc(s.Include, file.matches)
}

// IsPackagePattern reports whether the go command would take p.
func IsPackagePattern(p string) bool { return !isGlob(p) }

var fileSuffix = regexp.MustCompile(`\.(go|[cm]?[jt]sx?)$`)

func isGlob(p string) bool { return strings.ContainsAny(p, "*?[{") || fileSuffix.MatchString(p) }

func (file Subject) matches(p string) bool {
	switch {
	case p == "all":
		return true
	case p == "std":
		return file.Standard
	case p == "work":
		return file.Own
	case path.IsAbs(p) && isGlob(p):
		return doublestar.MatchUnvalidated(p, file.Path)
	case isGlob(p):
		// Not anchored, so it may begin at any folder. A package's own name can end in .go too.
		return p == file.Package || doublestar.MatchUnvalidated("**/"+p, file.Name) || doublestar.MatchUnvalidated("**/"+p, file.Path)
	case path.IsAbs(p):
		dir := path.Dir(file.Path)
		// As for the go command, a wildcard does not reach into a vendor folder.
		return matchesWildcard(p, dir) && strings.Count(dir, "/vendor/") == strings.Count(p, "/vendor/")
	}
	return matchesWildcard(p, file.Package)
}

// matchesWildcard follows the go command: "..." is any text, and "a/..." is "a" too.
func matchesWildcard(p, name string) bool {
	if root, ok := strings.CutSuffix(p, "/..."); ok && matchesWildcard(root, name) {
		return true
	}
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(p), `\.\.\.`, ".*") + "$").MatchString(name)
}
