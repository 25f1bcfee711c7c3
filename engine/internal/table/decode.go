package table

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/branchd/branchd/branch"
)

// decoder reads what encoder wrote. Once damaged it yields zeros, so lists end.
type decoder struct {
	version byte
	in      []byte
	damaged bool
	// decoded is the bytes that lists have taken so far, and room the most that they may.
	decoded, room int
	words         []string
	counters      int
	values        []uint64
	sums          []amount // of the present file
	evidence      branch.Evidence
	links         *Links // nil unless they are wanted

	// fillValues is given a site's index in the unit. It may be nil.
	fillValues func(index int, site *branch.ValueSite)

	bounds *bounds
	// underivable says that a difference of counters means nothing, and withheld that one was met.
	underivable, withheld bool
	// derives says that the present function has a derived count.
	derives bool
}

// An amount is the value of a term. A derived one may be below zero, modulo 2^64.
type amount struct {
	term    int
	value   uint64
	derived bool
}

// evidenceOf returns that of a count which is derived, or not.
func (d *decoder) evidenceOf(derived bool) branch.Evidence {
	switch {
	case !derived:
		return d.evidence
	case d.underivable:
		d.withheld = true
		return branch.Partial
	case d.evidence == branch.Exact:
		d.derives = true
		return branch.Derived
	}
	return d.evidence
}

func (d *decoder) fail() int {
	d.damaged, d.in = true, nil
	return 0
}

func (d *decoder) number() int {
	n, size := binary.Varint(d.in)
	if size <= 0 || n != int64(int32(n)) {
		return d.fail()
	}
	d.in = d.in[size:]
	return int(n)
}

// length reads a number of items that each take at least itemSize bytes.
func (d *decoder) length(itemSize int) int {
	n := d.number()
	if n < 0 || n*itemSize > len(d.in) {
		return d.fail()
	}
	return n
}

func list[T any](d *decoder, itemSize int, item func() T) []T {
	n := d.length(itemSize)
	if d.decoded += n * int(reflect.TypeFor[T]().Size()); d.decoded > d.room {
		n = d.fail()
	}
	if n == 0 {
		return nil
	}
	items := make([]T, n)
	for i := 0; i < n && !d.damaged; i++ {
		items[i] = item()
	}
	return items
}

func (d *decoder) text() string {
	n := d.length(1)
	s := string(d.in[:n])
	d.in = d.in[n:]
	return s
}

func (d *decoder) word() string {
	index := d.number()
	if index == len(d.words) {
		d.words = append(d.words, d.text())
	}
	if index < 0 || index >= len(d.words) {
		d.fail()
		return ""
	}
	return d.words[index]
}

func (d *decoder) value(counter int) uint64 {
	if counter < 0 || counter >= d.counters {
		return uint64(d.fail())
	}
	if d.values == nil {
		return 0
	}
	return d.values[counter]
}

func (d *decoder) lineRange(base int) branch.LineRange {
	first := base + d.number()
	return branch.LineRange{First: first, Last: first + d.number()}
}

func (d *decoder) file() branch.File {
	f := branch.File{Name: d.text(), Path: d.text(), Hash: d.text()}
	d.links.beginFile(f.Name)
	if d.version == 1 {
		f.Functions = list(d, 6, d.function)
		d.readSums()
	} else {
		d.readSums()
		f.Functions = list(d, 6, d.function)
	}
	line := 0
	f.Lines = list(d, 2, func() branch.LineCount {
		line += d.number()
		reached := d.term()
		d.links.line(f.Functions, line, reached.term)
		return branch.LineCount{Line: line, Count: d.bounds.settle(reached.value), AtMost: d.version > 3 && d.number() != 0}
	})
	if d.version > 3 {
		f.Aliases, f.Source = d.aliases(), d.text()
	}
	d.bounds.endFile(&f)
	return f
}

func (d *decoder) function() branch.Function {
	f := branch.Function{Name: d.text(), Lines: d.lineRange(0), Column: d.number(), Evidence: d.evidence}
	d.derives = false
	d.links.beginFunction()
	d.bounds.beginFunction()
	var entry amount
	if entry, f.TopLevel = d.entry(); !f.TopLevel {
		f.Calls, f.Evidence = d.bounds.settle(entry.value), d.evidenceOf(entry.derived)
		d.links.use(entry.term)
	}
	if d.version > 2 {
		f.Values = list(d, 5, func() branch.ValueSite { return d.valueSite(f.Lines.First) })
		// One that recorded nothing may just not have been switched on.
		if f.Values = slices.DeleteFunc(f.Values, func(s branch.ValueSite) bool { return s.Other == 0 && s.Values == nil }); len(f.Values) == 0 {
			f.Values = nil
		}
	}
	f.Decisions = list(d, 5, func() branch.Decision { return d.decision(f.Lines.First) })
	d.bounds.endFunction(&f, d.derives)
	return f
}

func (d *decoder) valueSite(baseLine int) branch.ValueSite {
	site := branch.ValueSite{Line: baseLine + d.number(), Column: d.number(), Kind: branch.Kind(d.word()), Text: d.text()}
	if index := d.number(); d.fillValues != nil {
		d.fillValues(index, &site)
	}
	return site
}

func (d *decoder) entry() (entry amount, topLevel bool) {
	first := d.number()
	switch {
	case d.version < 3 && first != -1:
		return amount{term: first, value: d.value(first)}, false
	case d.version < 3 || first != 0:
		return entry, true
	}
	return d.term(), false
}

func (d *decoder) decision(baseLine int) branch.Decision {
	decision := branch.Decision{
		Line: baseLine + d.number(), Column: d.number(), Kind: branch.Kind(d.word()), Text: d.text(), Evidence: d.evidence,
	}
	if d.version > 1 && d.number() != 0 && d.evidence == branch.Exact {
		decision.Evidence = branch.Derived
	}
	derived := false
	decision.Outcomes = list(d, 3, func() branch.Outcome {
		name, text := d.word(), ""
		if d.version > 3 {
			text = d.text()
		}
		sum := d.term()
		var less amount
		if d.version > 1 {
			less = d.term()
		}
		derived = derived || sum.derived
		d.links.outcome(&decision, name, sum.term, less.term, d.version > 1)
		count := d.bounds.settle(sum.value)
		return branch.Outcome{
			Name: name, Text: text,
			// This difference is negative only if its counters were read while they moved.
			Count:    count - min(less.value, count),
			Encloses: list(d, 2, func() branch.LineRange { return d.lineRange(decision.Line) }),
		}
	})
	if derived {
		decision.Evidence = d.evidenceOf(true)
	}
	if derived && d.underivable { // the outcomes that were counted would show a false bias
		for i := range decision.Outcomes {
			decision.Outcomes[i].Count = 0
		}
	}
	return decision
}

func (d *decoder) term() amount {
	term := d.number()
	if term >= 0 {
		return amount{term: term, value: d.value(term)}
	}
	if ^term >= len(d.sums) {
		return amount{term: d.fail()}
	}
	return d.sums[^term]
}

func (d *decoder) readSums() {
	d.sums = list(d, 1, func() amount { return amount{} })[:0]
	for index := range cap(d.sums) {
		sum := amount{term: ^index, derived: d.version > 2 && d.number() != 0}
		d.links.beginSum(sum.derived)
		if sum.value = d.total(); sum.derived {
			if sum.value -= d.total(); d.underivable {
				sum.value = 0
			}
		}
		d.sums = append(d.sums, sum)
	}
}

func (d *decoder) total() (total uint64) {
	for range d.length(1) {
		term := d.term()
		total += term.value
		d.links.addToSum(term.term)
	}
	return total
}

func (d *decoder) aliases() []branch.Alias {
	return list(d, 4, func() branch.Alias { return branch.Alias{Lines: d.lineRange(0), Path: d.word(), First: d.number()} })
}
