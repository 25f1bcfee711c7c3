package pprofexport

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// The fields of a Seam message.
const (
	seamID     = 1
	seamEnds   = 2
	seamBounds = 3
)

func packSeam(e *encoder, seam branch.Seam) {
	start := e.begin(fileSeam)
	e.uint(seamID, seam.ID)
	e.bool(seamEnds, seam.Ends)
	bounds := e.begin(seamBounds)
	for _, b := range seam.Bounds {
		e.varint(uint64(b.Line))
		e.varint(uint64(b.Column))
		e.varint(b.Bound)
	}
	e.end(bounds)
	e.end(start)
}

func (u *unpacker) seam(message []byte) (seam branch.Seam) {
	reservePacked(u, &seam.Bounds, message, seamBounds, 3)
	for f := range u.fields(message) {
		switch f.number {
		case seamID:
			seam.ID = f.value
		case seamEnds:
			seam.Ends = f.value != 0
		case seamBounds:
			for rest := f.data; len(rest) > 0 && !u.malformed; {
				var line, column, bound uint64
				line, column, rest = u.pair(rest)
				bound, rest = u.varint(rest)
				seam.Bounds = append(seam.Bounds, branch.SeamBound{Line: int(line), Column: int(column), Bound: bound})
			}
		}
	}
	return seam
}

func hasBound(f branch.Function) bool { return f.Bound > 0 }

// spreadBound serves version 2, which has a bound only for each file. It holds for every
// function there with a count that is not exact, since a weaker one may hide a derived part.
func spreadBound(file *branch.File) {
	if file.Bound == 0 || slices.ContainsFunc(file.Functions, hasBound) {
		return
	}
	inexact := func(d branch.Decision) bool { return d.Evidence != branch.Exact }
	for i := range file.Functions {
		if f := &file.Functions[i]; !f.TopLevel && f.Evidence != branch.Exact || slices.ContainsFunc(f.Decisions, inexact) {
			f.Bound = file.Bound
		}
	}
}
