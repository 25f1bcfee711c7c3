package pprofexport

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/wire"
)

// A table is the content of the hidden comment. The numbers in this file are those of table.proto.
type table struct {
	// Of profile it leaves out what pprof's own fields hold: stacks, period and times.
	profile *branch.Profile
	// totals let Read tell that another tool has changed the samples.
	totals []total
}

// A total is the sum of one sample type, as written.
type total struct {
	sampleType string
	sum        uint64
}

// write holds one file's message at a time.
func (t *table) write(w io.Writer) (err error) {
	c := &codec{}
	c.flush = func() {
		if err == nil {
			_, err = w.Write(c.out)
		}
		c.out = c.out[:0]
	}
	c.table(t)
	c.flush()
	return err
}

func parseTable(data []byte, a *allowance) (*table, error) {
	c, t := &codec{reading: true, words: map[string]string{}, allowance: a}, &table{profile: &branch.Profile{}}
	c.open(data)
	switch c.table(t); {
	case a.left < 0:
		return nil, a.spent
	case c.malformed:
		return nil, damaged(errors.New("its table of decisions is malformed"))
	}
	return t, nil
}

func (c *codec) table(t *table) {
	p := t.profile
	list(c, 1, &t.totals, func(t *total) {
		text(c, 1, &t.sampleType)
		number(c, 2, &t.sum)
	})
	flag(c, 2, &p.Whole)
	text(c, 3, &p.Target)
	text(c, 4, &p.Samples.Event)
	number(c, 5, &p.Samples.Lost)
	c.notes(6, 11, &p.Notes)
	list(c, 7, &p.Skipped, func(f *branch.SkippedFile) {
		text(c, 1, &f.Name)
		word(c, 2, &f.Reason)
	})
	list(c, 8, &p.Files, c.file)
	c.enclosing(9, &p.Enclosing)
	nested(c, 10, hasBranches(&p.Samples.Branches), func() { c.branches(&p.Samples.Branches) })
	number(c, 12, &p.Samples.Unsampled)
	flag(c, 13, &p.Samples.SystemKnown)
}

// notes are two lists: their whole texts, and their kinds, which early files lack.
func (c *codec) notes(textField, kindField int, notes *branch.Notes) {
	kinds := *notes
	list(c, kindField, &kinds, func(n *branch.Note) {
		word(c, 1, &n.Code)
		text(c, 2, &n.Remedy)
	})
	if !c.reading {
		for _, note := range *notes {
			c.out = wire.AppendBytes(c.out, textField, []byte(note.String()))
		}
		return
	}
	*notes = allocate[branch.Note](c, c.count(textField))[:0]
	for content := range c.contents(textField) {
		note := branch.Note{Code: branch.Unclassified, Cause: string(content)}
		if i := len(*notes); i < len(kinds) {
			note.Code = kinds[i].Code
			if cause, found := strings.CutSuffix(note.Cause, ": "+kinds[i].Remedy); found && kinds[i].Remedy != "" {
				note.Cause, note.Remedy = cause, kinds[i].Remedy
			}
		}
		*notes = append(*notes, note)
	}
}

func (c *codec) file(file *branch.File) {
	word(c, 1, &file.Name)
	word(c, 2, &file.Path)
	text(c, 3, &file.Hash)
	number(c, 4, &file.Watched)
	list(c, 5, &file.Functions, c.function)
	previous := 0
	packed(c, 6, &file.Lines, 2, func(l *branch.LineCount) {
		cell(c, &l.Line, previous)
		cell(c, &l.Count, 0)
		previous = l.Line
	})
	c.marks(7, file.Lines, func(l *branch.LineCount) *bool { return &l.Ignored })
	number(c, 8, &file.Bound)
	c.marks(9, file.Lines, func(l *branch.LineCount) *bool { return &l.AtMost })
	list(c, 10, &file.Seams, c.seam)
	word(c, 11, &file.Source)
	word(c, 12, &file.Identity)
	nested(c, 13, file.Gaps != nil, func() { c.gaps(pointee(c, &file.Gaps)) })
	nested(c, 14, file.Build != branch.Build{}, func() {
		word(c, 1, &file.Build.Path)
		word(c, 2, &file.Build.ID)
		word(c, 3, &file.Build.Key)
	})
	nested(c, 15, file.Binary != nil, func() { c.binary(pointee(c, &file.Binary)) })
	if c.reading {
		spreadBound(file)
	}
}

func (c *codec) binary(b *branch.Binary) {
	number(c, 1, &b.Bias)
	list(c, 2, &b.LeftOut, func(f *branch.LeftOut) {
		text(c, 1, &f.Name)
		word(c, 2, &f.Reason)
		number(c, 3, &f.Address)
		c.amount(4, &f.Jumps)
	})
	c.amount(3, &b.Unchosen)
}

// amount is a number of things that are not listed. It is capped, so that sums of them cannot wrap.
func (c *codec) amount(field int, n *int) {
	if number(c, field, n); c.reading {
		*n = int(min(uint64(*n), math.MaxInt32))
	}
}

// marks are the indexes of the lines that have a flag.
func (c *codec) marks(field int, lines []branch.LineCount, mark func(*branch.LineCount) *bool) {
	var indexes []uint64
	for i := range lines {
		if *mark(&lines[i]) {
			indexes = append(indexes, uint64(i))
		}
	}
	if numbers(c, field, &indexes); !c.reading {
		return
	}
	for _, i := range indexes {
		if c.require(i < uint64(len(lines))); !c.malformed {
			*mark(&lines[i]) = true
		}
	}
}

// spreadBound serves version 2, which has a bound only for each file. It holds for every
// function there with a count that is not exact, since a weaker one may hide a derived part.
func spreadBound(file *branch.File) {
	if file.Bound == 0 || slices.ContainsFunc(file.Functions, func(f branch.Function) bool { return f.Bound > 0 }) {
		return
	}
	inexact := func(d branch.Decision) bool { return d.Evidence != branch.Exact }
	for i := range file.Functions {
		if f := &file.Functions[i]; !f.TopLevel && f.Evidence != branch.Exact || slices.ContainsFunc(f.Decisions, inexact) {
			f.Bound = file.Bound
		}
	}
}

func (c *codec) seam(seam *branch.Seam) {
	number(c, 1, &seam.ID)
	flag(c, 2, &seam.Ends)
	packed(c, 3, &seam.Bounds, 3, func(b *branch.SeamBound) {
		cell(c, &b.Line, 0)
		cell(c, &b.Column, 0)
		cell(c, &b.Bound, 0)
	})
}

func (c *codec) gaps(gaps *branch.Gaps) {
	c.amount(1, &gaps.Functions)
	c.amount(2, &gaps.Outcomes)
	previous := 0
	packed(c, 3, &gaps.Lines, 1, func(line *int) {
		cell(c, line, previous)
		previous = *line
	})
}

func (c *codec) function(f *branch.Function) {
	text(c, 1, &f.Name)
	number(c, 2, &f.Lines.First)
	number(c, 3, &f.Lines.Last)
	number(c, 4, &f.Column)
	flag(c, 5, &f.TopLevel)
	number(c, 6, &f.Calls)
	word(c, 7, &f.Evidence)
	list(c, 8, &f.Decisions, c.decision)
	number(c, 9, &f.CPU)
	list(c, 10, &f.HotPath, c.step)
	flag(c, 11, &f.Ignored)
	number(c, 12, &f.Margin)
	list(c, 13, &f.Values, c.valueSite)
	number(c, 14, &f.Bound)
	nested(c, 15, f.CallsUnknown || f.InSource || f.Unlisted > 0, func() {
		flag(c, 1, &f.CallsUnknown)
		flag(c, 2, &f.InSource)
		c.amount(3, &f.Unlisted)
	})
}

func (c *codec) decision(d *branch.Decision) {
	number(c, 1, &d.Line)
	number(c, 2, &d.Column)
	word(c, 3, &d.Kind)
	text(c, 4, &d.Text)
	word(c, 5, &d.Evidence)
	list(c, 6, &d.Outcomes, func(o *branch.Outcome) { c.outcome(o, d.Line) })
	number(c, 7, &d.Margin)
	list(c, 8, &d.Observed, func(o *branch.Observations) { c.observations(o, len(d.Outcomes)) })
	number(c, 9, &d.Address)
}

func (c *codec) outcome(o *branch.Outcome, decisionLine int) {
	word(c, 1, &o.Name)
	number(c, 2, &o.Count)
	packed(c, 3, &o.Encloses, 2, func(r *branch.LineRange) {
		cell(c, &r.First, decisionLine)
		cell(c, &r.Last, r.First)
	})
	number(c, 4, &o.CPU)
	flag(c, 5, &o.Ignored)
	text(c, 6, &o.Text)
}

func (c *codec) observations(o *branch.Observations, outcomes int) {
	word(c, 1, &o.Evidence)
	numbers(c, 2, &o.Counts)
	numbers(c, 3, &o.Mispredicts)
	if double(c, 4, &o.Effective); !c.reading {
		return
	}
	c.require(len(o.Counts) == outcomes && (o.Mispredicts == nil || len(o.Mispredicts) == outcomes))
	// What is no number of trials is worth none, and the counts still stand.
	if valid := o.Effective > 0 && o.Effective <= math.MaxUint64; !valid {
		o.Effective = 0
	}
}

func (c *codec) valueSite(site *branch.ValueSite) {
	number(c, 1, &site.Line)
	number(c, 2, &site.Column)
	word(c, 3, &site.Kind)
	text(c, 4, &site.Text)
	list(c, 5, &site.Values, func(v *branch.Value) {
		word(c, 1, &v.Name)
		number(c, 2, &v.Count)
	})
	number(c, 6, &site.Other)
}

// enclosing stores the map as a list in the order of its keys, so that equal profiles give equal files.
func (c *codec) enclosing(field int, byFrame *map[branch.Frame][]branch.Step) {
	type entry struct {
		frame branch.Frame
		steps []branch.Step
	}
	entries := make([]entry, 0, len(*byFrame))
	for frame, steps := range *byFrame {
		entries = append(entries, entry{frame, steps})
	}
	slices.SortFunc(entries, func(a, b entry) int { return compareFrames(a.frame, b.frame) })
	if c.reading && c.count(field) > 0 {
		c.charge(c.count(field) * entryCost)
		*byFrame = map[branch.Frame][]branch.Step{}
	}
	list(c, field, &entries, func(e *entry) {
		c.frame(&e.frame)
		if list(c, 6, &e.steps, c.step); c.reading {
			(*byFrame)[e.frame] = e.steps
		}
	})
}

func compareFrames(a, b branch.Frame) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.StartLine, b.StartLine),
		cmp.Compare(a.Function, b.Function), cmp.Compare(a.Symbol, b.Symbol))
}

// frame is an Enclosing message without its steps.
func (c *codec) frame(frame *branch.Frame) {
	word(c, 1, &frame.Function)
	word(c, 2, &frame.Symbol)
	word(c, 3, &frame.File)
	number(c, 4, &frame.Line)
	number(c, 5, &frame.StartLine)
}

func (c *codec) step(step *branch.Step) {
	word(c, 1, &step.File)
	number(c, 2, &step.Line)
	number(c, 3, &step.Column)
	word(c, 4, &step.Kind)
	word(c, 5, &step.Outcome)
}
