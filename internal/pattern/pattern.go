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
	// Root is the project's folder, in a language whose files are named from there.
	Root string
	// Apart holds each reason why it is not the user's own, as the words in its path that
	// show it, such as "node_modules". A pattern must spell one word of each to include it.
	Apart [][]string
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
	return slices.ContainsFunc(s.Include, file.includedBy)
}

// Spells reports whether some Include can reach the files that a word sets apart in the project at root.
func (s Set) Spells(word, root string) bool {
	return slices.ContainsFunc(s.Include, func(p string) bool { return spells(p, word, root) })
}

// spells passes over the project's own path, which a pattern gains by being anchored.
func spells(p, word, root string) bool {
	return p == "all" || strings.Contains(strings.TrimPrefix(p, root+"/"), word)
}

func (file Subject) includedBy(p string) bool {
	for _, words := range file.Apart {
		if !slices.ContainsFunc(words, func(word string) bool { return spells(p, word, file.Root) }) {
			return false
		}
	}
	return file.matches(p)
}

// IsPackagePattern reports whether the go command would take p.
func IsPackagePattern(p string) bool { return !isGlob(p) }

var fileSuffix = regexp.MustCompile(`\.(go|[cm]?[jt]sx?|vue|svelte|astro|coffee)$`)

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
		// A package's own name can end in .go too.
		return p == file.Package || file.endsIn(p)
	case file.Root != "":
		// Where there are no packages, it is a folder.
		folder := strings.TrimSuffix(strings.TrimSuffix(p, "/..."), "/")
		if path.IsAbs(p) {
			return matchesWildcard(folder+"/...", file.Path)
		}
		return file.endsIn(folder + "/**")
	case path.IsAbs(p):
		dir := path.Dir(file.Path)
		// As for the go command, a wildcard does not reach into a vendor folder.
		return matchesWildcard(p, dir) && strings.Count(dir, "/vendor/") == strings.Count(p, "/vendor/")
	}
	return matchesWildcard(p, file.Package)
}

// endsIn matches a glob that is not anchored, and so may begin at any folder.
func (file Subject) endsIn(glob string) bool {
	fits := func(name string) bool { return doublestar.MatchUnvalidated("**/"+glob, name) }
	if fits(file.Name) {
		return true
	}
	// src/** does not mean all of a project that happens to lie in /usr/src.
	const anyFolder = "\x00"
	return fits(file.Path) && (file.Root == "" || !fits(path.Join(file.Root, anyFolder, path.Base(file.Path))))
}

// matchesWildcard follows the go command: "..." is any text, and "a/..." is "a" too.
func matchesWildcard(p, name string) bool {
	if root, ok := strings.CutSuffix(p, "/..."); ok && matchesWildcard(root, name) {
		return true
	}
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(p), `\.\.\.`, ".*") + "$").MatchString(name)
}
