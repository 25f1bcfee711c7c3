package instrument

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/regular"
	"github.com/branchd/branchd/internal/sourcemap"
)

// Types says what a runtime does with TypeScript and JSX in the code it is given.
type Types int

const (
	// TypesNone runs JavaScript only: Node 20, or the vm module.
	TypesNone Types = iota
	// TypesErasable strips the types that can be blanked out, and runs no JSX: later Nodes.
	TypesErasable
	// TypesAll runs all of TypeScript and JSX: Bun.
	TypesAll
)

// A Request is code that a runtime is about to compile.
type Request struct {
	// Path is the absolute path of its file.
	Path string
	// Code is the file's content, or what a loader or test runner made of it.
	Code []byte
	// Prefix is how many bytes a wrapper added at the start of Code's first line,
	// of which a source map knows nothing. It is 0 if unknown.
	Prefix int
	Types  Types
	// Root is the project's folder. A file's qualified name is its path relative to
	// Root, or its absolute path if it lies outside.
	Root   string
	Chosen pattern.Set
	// ExactLines asks for a site after each statement that may not go on to the next.
	ExactLines bool
}

// A Result is what to compile instead, and what its counters mean.
type Result struct {
	// Code is nil if the request's code is to run unchanged.
	Code []byte
	// Global names the counters in Code: "$b" and 12 hex digits, from a hash
	// of all that decides Code and Unit.
	Global string
	// Undo is the JSON that leads from Code back to the request's. It is empty for code that was transpiled.
	Undo string
	// Unit is nil if nothing is counted. That of a bundle has a File for each original.
	Unit *table.Unit
	// Skipped lists the chosen files that have no counters, or lack some.
	Skipped []branch.SkippedFile
	// Depends lists the files on which the result depends besides Code. One that is
	// listed may be missing, and then the result holds only while it stays so.
	Depends []string
	// Volatile says that it depends on files besides those, so it must not be cached.
	Volatile bool
}

// File instruments the code of one request. It never panics.
func File(r Request) Result {
	j := &job{Request: r, project: project{r.Root, r.Chosen}, inputs: sha256.New()}
	// A dependency's source map can name any path, the project's own src/index.js too.
	if !j.reaches(r.Path) {
		return Result{}
	}
	fmt.Fprintf(j.inputs, "%q %q %q %d %d %t %d\n", r.Path, r.Root, r.Chosen, r.Prefix, r.Types, r.ExactLines, len(r.Code))
	j.inputs.Write(r.Code)
	if err := guard(j.run); err != nil {
		j.skip(j.Path, err)
		return Result{Skipped: j.result.Skipped, Depends: j.result.Depends}
	}
	return j.result
}

// guard keeps a bug that one file brings out from costing the counts of all others.
func guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("branchd failed on it (%v): please report this", cause)
		}
	}()
	return work()
}

// A job is the work on one request.
type job struct {
	Request
	project
	// inputs has been given the request, and each file that was read for it.
	inputs hash.Hash
	result Result
}

var errTransformed = errors.New("a loader changed it and gave no source map: turn on inline source maps in that loader")

func (j *job) run() error {
	link, linked := sourcemap.FindLink(j.Code)
	if !linked && !j.chooses(j.Path) {
		return nil
	}
	if len(j.Code) > table.MaxFileSize {
		return errTooLarge
	}
	plain, err := j.findContent()
	if !linked {
		if err == nil {
			return j.countPlain(plain)
		}
		if m, ok := j.mapOfIstanbul(); ok {
			return j.countOriginals(m)
		}
		return err
	}

	prefix := min(max(j.Prefix, 0), len(j.Code))
	if plain != nil && link.Start < len(j.Code)-len(plain.after) {
		prefix = len(plain.before) // the map is the file's own, and knows of no wrapper
	}
	m, err := j.loadMap(link, prefix)
	if err == nil {
		if err = j.countOriginals(m); !errors.Is(err, errNoOriginals) {
			return err
		}
	}
	switch {
	case !j.chooses(j.Path):
		return nil
	case plain != nil:
		plain.sourceMap = m
		return j.countPlain(plain)
	case len(j.result.Skipped) > 0:
		return nil
	}
	return fmt.Errorf("a loader changed it, and its source map is of no use: %w; have that loader inline a map with the sources", err)
}

func (j *job) skip(path string, reason error) {
	j.result.Skipped = append(j.result.Skipped, branch.SkippedFile{Name: j.name(path), Reason: reason.Error()})
}

// onBun relies on Bun being the one runtime that takes all of TypeScript.
func (j *job) onBun() bool { return j.Types == TypesAll }

// global names the counters. No file may be read after it.
func (j *job) global() string {
	j.result.Global = "$b" + hex.EncodeToString(j.inputs.Sum(nil)[:6])
	return j.result.Global
}

var errTooLarge = fmt.Errorf("it is over %d MiB", table.MaxFileSize>>20)

// read is regular.ReadFile for a file that decides the result, whether it is there or not.
func (j *job) read(path string, limit int64) ([]byte, error) {
	data, err := regular.ReadFile(path, limit)
	j.dependOn(path, data)
	return data, err
}

func (j *job) dependOn(path string, content []byte) {
	// A bundle has thousands, and repeats come close together.
	if recent := j.result.Depends[max(len(j.result.Depends)-8, 0):]; !slices.Contains(recent, path) {
		j.result.Depends = append(j.result.Depends, path)
	}
	fmt.Fprintf(j.inputs, "%q %d\n", path, len(content))
	j.inputs.Write(content)
}
