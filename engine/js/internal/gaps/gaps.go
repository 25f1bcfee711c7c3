// Package gaps accounts for what a compiler left of a source file that cannot be counted.
//
// A table lists only what has counters. So a file that lacks some is followed in its unit by
// its outline: a file of the same name and hash with no path, which lists everything at zero.
// A reader that knows nothing of this takes the two for two forms of one file, and so calls
// what only the outline has partial, which is true.
package gaps

import (
	"maps"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

// Outline returns that of a file, given all that it holds and a counter that no site has.
func Outline(whole branch.File, ignored *table.Ignored, idle table.Counter) *table.File {
	outline := &table.File{Name: whole.Name, Hash: whole.Hash, Ignored: ignored}
	for _, f := range whole.Functions {
		function := &table.Function{Name: f.Name, Lines: f.Lines, Column: f.Column, TopLevel: f.TopLevel, Entry: idle}
		for _, d := range f.Decisions {
			decision := &table.Decision{Line: d.Line, Column: d.Column, Kind: d.Kind}
			for _, o := range d.Outcomes {
				decision.Outcomes = append(decision.Outcomes, &table.Outcome{Name: o.Name, Counter: idle})
			}
			function.Decisions = append(function.Decisions, decision)
		}
		outline.Functions = append(outline.Functions, function)
	}
	for _, l := range whole.Lines {
		outline.MarkLine(l.Line, nil)
	}
	return outline
}

// Fold turns each outline into the Gaps of the file before it. It reuses the list's memory.
func Fold(files []branch.File) []branch.File {
	folded := files[:0]
	for _, file := range files {
		if last := len(folded) - 1; last >= 0 && file.Path == "" && file.Name == folded[last].Name {
			folded[last].Gaps = between(&folded[last], &file)
		} else {
			folded = append(folded, file)
		}
	}
	return folded
}

// Only returns a file that has no counts, and all of another for its Gaps.
func Only(whole branch.File) branch.File {
	file := branch.File{Name: whole.Name, Path: whole.Path, Hash: whole.Hash}
	file.Gaps = between(&file, &whole)
	return file
}

// A line is what begins on one.
type line struct {
	statement, function, loop bool
	decisions                 int
	// first is its first decision.
	first *branch.Decision
}

// survey leaves out what is ignored.
func survey(file *branch.File) (lines map[int]line, functions, outcomes int) {
	lines = map[int]line{}
	for _, l := range file.Lines {
		if !l.Ignored {
			lines[l.Line] = line{statement: true}
		}
	}
	for _, f := range file.Functions {
		if l := lines[f.Lines.First]; !f.TopLevel && !f.Ignored {
			l.function = true
			lines[f.Lines.First] = l
			functions++
		}
		for i, d := range f.Decisions {
			if n := measured(d); n > 0 {
				lines[d.Line] = lines[d.Line].with(&f.Decisions[i])
				outcomes += n
			}
		}
	}
	return lines, functions, outcomes
}

func measured(d branch.Decision) (outcomes int) {
	for _, o := range d.Outcomes {
		if !o.Ignored {
			outcomes++
		}
	}
	return outcomes
}

func (l line) with(d *branch.Decision) line {
	l.decisions++
	l.loop = l.loop || d.Kind == "loop" || d.Kind == "range"
	if l.first == nil || d.Column < l.first.Column {
		l.first = d
	}
	return l
}

func between(counted, outline *branch.File) *branch.Gaps {
	have, _, _ := survey(counted)
	all, functions, outcomes := survey(outline)
	maps.DeleteFunc(all, func(number int, l line) bool { return have[number].counts(l) })
	return &branch.Gaps{Functions: functions, Outcomes: outcomes, Lines: slices.Sorted(maps.Keys(all))}
}

// counts reports whether l, which is what was counted of a line, tells how often that line ran.
// Where no statement has a count, reports take that of its busiest function or decision.
func (l line) counts(whole line) bool {
	switch {
	case l.statement:
		return true
	case !whole.statement:
		return l.decisions == whole.decisions && l.function == whole.function
	case l.first == nil || whole.loop || whole.function:
		return false
	}
	return l.first.Column == whole.first.Column && (l.first.Kind == "if" || l.first.Kind == "switch")
}
