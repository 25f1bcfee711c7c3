// Package rewrite puts a site on every outcome and function entry of a JavaScript,
// TypeScript or JSX file. It works on source text, and knows nothing of runtimes,
// files or source maps.
//
// No line break is added or removed, and nothing is declared outside a function
// but a module's private variables. A site only reads the file's global: while that
// is not a function it does nothing, so a function's text runs in any realm. The
// function adds one to the counter whose number it is given, and has them all as n.
//
// # Compiled files
//
// To count in a compiled file and report in its originals:
//
//  1. Survey the compiled file and each original, and pair their Points.
//  2. Instrument the compiled file, keeping the Points that have a partner.
//  3. Project each original, giving it the Site of each partner, and put the Files
//     in place of the Result's Unit.Files.
//
// Within one source, a Point is known by its Offset.
package rewrite

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// Options say how to rewrite one file.
type Options struct {
	Dialect syntax.Dialect
	// Global is the name of this file's global, such as "$b1a2b3c4d5e6". Every
	// name that is added to the code begins with it.
	Global string
	// Keep, if set, says which function entries and decisions get sites, given what
	// Survey reported for the same source. The others are left out of the table,
	// with the lines whose counts depend on them.
	Keep func(Point) bool
	// ExactLines, if set, says which statements, by their offsets, get a site if the code before them
	// may not go on. Without that site the count of the statement's line is an upper bound.
	ExactLines func(statement int) bool
	// Spare, if set, says which functions stay as they are, with all that is in them.
	// They are left out of the table.
	Spare func(extent syntax.Span) bool
	// NoCalls has every site count in place, which is quicker on Bun.
	NoCalls bool
}

// Function is the Kind of a Point that is a function's entry.
const Function branch.Kind = "function"

// A Point is a function or a decision.
type Point struct {
	Kind branch.Kind
	// Offset is that of a decision's token, or of a function's first.
	Offset int
	// Anchors are the offsets of other tokens that a source map is likely to
	// mention. An expression's is that of its first token inside any parentheses.
	// One that is absent is -1.
	//
	//	function          name or key, parameter list, body, first statement (or the expression body)
	//	if                condition, true arm, false arm
	//	conditional       condition, true arm, false arm
	//	and, or, nullish  the operand just before the operator, the one after
	//	*-assign          target, value
	//	optional          start of the chain, what follows ?. (the name, key or first argument)
	//	default           target, value
	//	switch            subject, then each clause's keyword
	//	loop              condition, body, the statement's first keyword
	//	range             target, iterated value, body
	//	try               block, catch keyword, catch block
	Anchors []int
	// Extent is the whole construct.
	Extent syntax.Span
	// Arms holds, for each outcome of a decision, the text that it leads to. That
	// of an outcome with no text is the zero Span.
	Arms []syntax.Span
}

// An Outline is what Survey finds. Each list is in the order of its starts.
type Outline struct {
	Points   []Point
	Comments []syntax.Span
	// Statements holds the statements at every depth, switch clauses, and class
	// fields. Of two that start together the outer comes first.
	Statements []syntax.Span
}

// A Site is the part of a table that counts one Point.
type Site struct {
	Offset int
	// Function is set for a function's entry, and Decision for a decision.
	Function *table.Function
	Decision *table.Decision
	// passed is the control that reaches the end of a try block.
	passed *table.Flow
}

// A Result is a file with sites in it.
type Result struct {
	Code []byte
	// Unit has one File, whose Name, Path and Hash are for the caller to fill.
	Unit *table.Unit
	// Sites has one entry for each kept Point, by ascending Offset.
	Sites Sites
	// Top is the control that enters the file's top-level code.
	Top *table.Flow
	// Reached has the control that arrives at each statement that ExactLines chose, by its offset,
	// where that is known exactly. It needs Options.Keep.
	Reached map[int]*table.Flow
	// Edits lead from Code back to the source. They are in text order.
	Edits []Edit
	// Functions and Classes hold the extents in the source of those that may have sites.
	Functions, Classes []syntax.Span
	moves              []move
}

// Sites is a list by ascending Offset.
type Sites []Site

// At returns the Site of the Point at an offset, or nil.
func (s Sites) At(offset int) *Site {
	i, found := slices.BinarySearchFunc(s, offset, func(s Site, offset int) int { return cmp.Compare(s.Offset, offset) })
	if !found {
		return nil
	}
	return &s[i]
}

// A Projection is the table of an original file.
type Projection struct {
	// File lacks its Name, Path and Hash.
	File *table.File
	// Sites are by offsets in the original.
	Sites Sites
}
