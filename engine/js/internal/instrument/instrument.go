package instrument

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/pattern"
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
}

// A Result is what to compile instead, and what its counters mean.
type Result struct {
	// Code is nil if the request's code is to run unchanged.
	Code []byte
	// Global names the array of counters in Code: "$b" and 12 hex digits, from a hash
	// of all that decides Code and Unit.
	Global string
	// Unit is nil if nothing is counted. That of a bundle has a File for each original.
	Unit *table.Unit
	// Skipped lists the chosen files that have no counters, or lack some.
	Skipped []branch.SkippedFile
	// Depends lists the files on which the result depends besides Code. One that is
	// listed may be missing, and then the result holds only while it stays so.
	Depends []string
}

// File instruments the code of one request. It never panics.
func File(r Request) Result { return Result{} }

// Zeros lists the chosen source files under root that were never loaded, with zero counts.
func Zeros(root string, chosen pattern.Set, loaded func(path string) bool) branch.Counts {
	return branch.Counts{}
}
