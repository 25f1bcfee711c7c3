package table

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/binary"
	"math"
	"slices"

	"github.com/branchd/branchd/branch"
)

// version leads every encoded unit. Built binaries hold these, so Resolve must
// keep reading each version that was ever released.
//
// Version 2 moved a file's sums before its functions, gave each outcome a term and
// one to subtract in place of a counter, and added a decision's Derived. Version 3 added
// derived sums, a term for a function's entry, and value sites. Version 4 added an
// outcome's Text, a line's AtMost and a file's Aliases and Source.
const version = 4

// Encode returns the unit as a version byte and a DEFLATE stream of varints and
// length-prefixed strings, in the order in which the methods below write them.
func (u *Unit) Encode() []byte {
	e := encoder{words: map[string]int{}}
	e.number(u.Counters)
	e.number(u.ValueSites)
	e.number(len(u.Files))
	for _, file := range u.Files {
		e.file(file)
	}
	e.number(len(u.Skipped))
	for _, skipped := range u.Skipped {
		e.text(skipped.Name)
		e.text(skipped.Reason)
	}
	e.ignored(u.Files)
	packed := bytes.NewBuffer([]byte{version})
	// Neither a valid level nor writing to memory can fail.
	w, _ := flate.NewWriter(packed, flate.BestSpeed)
	_, _ = w.Write(e.out)
	w.Close()
	return packed.Bytes()
}

type encoder struct {
	out   []byte
	words map[string]int
	sums  sumList // of the present file
}

func (e *encoder) number(n int) { e.out = binary.AppendVarint(e.out, int64(n)) }

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

func (e *encoder) text(s string) {
	e.number(len(s))
	e.out = append(e.out, s...)
}

// word writes a string that recurs: its index, and its text the first time.
func (e *encoder) word(s string) {
	index, known := e.words[s]
	if known {
		e.number(index)
		return
	}
	e.number(len(e.words))
	e.words[s] = len(e.words)
	e.text(s)
}

func (e *encoder) file(f *File) {
	e.text(f.Name)
	e.text(f.Path)
	e.text(f.Hash)
	// The sums go first, but are known only once the rest is written.
	head := e.out
	e.out, e.sums = nil, sumList{terms: map[*Flow]int{Unknown: unknown}, open: map[*Flow]bool{}}
	e.number(len(f.Functions))
	for _, function := range f.Sorted() {
		e.function(function)
	}
	e.lines(f.lines)
	e.aliases(f.Aliases)
	e.text(f.Source)
	rest := e.out
	e.out = head
	e.number(len(e.sums.list))
	for _, sum := range e.sums.list {
		e.flag(sum.derived)
		if e.terms(sum.plus); sum.derived {
			e.terms(sum.minus)
		}
	}
	e.out = append(e.out, rest...)
}

func (e *encoder) terms(terms []int) {
	e.number(len(terms))
	for _, term := range terms {
		e.number(term)
	}
}

func (e *encoder) function(f *Function) {
	e.text(f.Name)
	e.number(f.Lines.First)
	e.number(f.Lines.Last - f.Lines.First)
	e.number(f.Column)
	if e.flag(f.TopLevel); !f.TopLevel {
		e.number(e.sums.term(cmp.Or(f.Calls, f.Entry.Flow())))
	}
	e.number(len(f.Values))
	for _, site := range f.Values {
		e.number(site.Line - f.Lines.First)
		e.number(site.Column)
		e.word(string(site.Kind))
		e.text(site.Text)
		e.number(site.Index)
	}
	e.number(len(f.Decisions))
	for _, d := range f.Decisions {
		e.number(d.Line - f.Lines.First)
		e.number(d.Column)
		e.word(string(d.Kind))
		e.text(d.Text)
		e.flag(d.Derived)
		e.number(len(d.Outcomes))
		for _, o := range d.Outcomes {
			e.word(o.Name)
			e.text(o.Text)
			e.number(e.sums.term(o.Flow()))
			e.number(e.sums.term(o.Less))
			e.number(len(o.Encloses))
			for _, lines := range o.Encloses {
				e.number(lines.First - d.Line)
				e.number(lines.Last - lines.First)
			}
		}
	}
}

func (e *encoder) lines(flows []markedLine) {
	slices.SortStableFunc(flows, func(a, b markedLine) int { return a.line - b.line })
	flows = slices.CompactFunc(slices.Clone(flows), func(a, b markedLine) bool { return a.line == b.line })
	flows = slices.DeleteFunc(flows, func(l markedLine) bool { return e.sums.term(l.flow) == unknown })
	e.number(len(flows))
	previous := 0
	for _, l := range flows {
		e.number(l.line - previous)
		e.number(e.sums.term(l.flow))
		e.flag(l.atMost)
		previous = l.line
	}
}

// unknown is the term of a flow that Unknown leads to. It is never written.
const unknown = math.MinInt

// A sumList turns flows into terms. A term is a counter's index or, if negative,
// the complement of an earlier sum's index.
type sumList struct {
	list  []sum
	terms map[*Flow]int
	open  map[*Flow]bool
}

// A sum is of terms. Only a derived one has any to subtract.
type sum struct {
	plus, minus []int
	derived     bool
}

func (s *sumList) term(flow *Flow) int {
	if flow != nil && !flow.sum {
		return int(flow.counter)
	}
	if term, known := s.terms[flow]; known {
		return term
	}
	var sum sum
	if flow != nil {
		s.open[flow] = true
		for _, term := range flow.terms {
			// A cycle is a loop with no decision in it, whose trips no counter sees.
			if !s.open[term] {
				sum.plus = append(sum.plus, s.term(term))
			}
		}
		for _, term := range flow.less {
			sum.minus = append(sum.minus, s.term(term))
		}
		sum.derived = flow.derived
		delete(s.open, flow)
	}
	if slices.Contains(sum.plus, unknown) {
		s.terms[flow] = unknown
		return unknown
	}
	s.terms[flow] = ^len(s.list)
	s.list = append(s.list, sum)
	return s.terms[flow]
}

func (e *encoder) aliases(aliases []branch.Alias) {
	e.number(len(aliases))
	for _, a := range aliases {
		e.number(a.Lines.First)
		e.number(a.Lines.Last - a.Lines.First)
		e.word(a.Path)
		e.number(a.First)
	}
}
