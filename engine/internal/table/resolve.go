package table

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/branchd/branchd/branch"
)

// These bound all the units that one Resolver reads, since they come from the target.
// They leave room for some two million decisions.
const (
	maxUnpacked = 256 << 20
	maxDecoded  = 768 << 20
)

var errDamaged = errors.New("the decision table is damaged: rebuild the program")

// A Resolver turns encoded units and their counters' values into counts.
type Resolver struct {
	// Evidence is given to every count, except that Exact gives way to Derived.
	Evidence branch.Evidence
	Counts   branch.Counts

	unpacked, decoded int
	inflate           io.ReadCloser
	buffer            bytes.Buffer
}

// Add resolves one unit. values begins with the unit's counters; nil means all zero.
func (r *Resolver) Add(encoded []byte, values []uint64) error {
	if len(encoded) == 0 {
		return errDamaged
	}
	if encoded[0] == 0 || encoded[0] > version {
		return fmt.Errorf("the decision table has version %d, and this branchd reads up to %d: upgrade branchd", encoded[0], version)
	}
	if err := r.unpack(encoded[1:]); err != nil {
		return err
	}
	d := decoder{version: encoded[0], in: r.buffer.Bytes(), values: values, evidence: r.Evidence, decoded: r.decoded}
	d.counters = d.number()
	if values != nil && d.counters > len(values) {
		return errDamaged
	}
	files := list(&d, 5, d.file)
	skipped := list(&d, 2, func() branch.SkippedFile { return branch.SkippedFile{Name: d.text(), Reason: d.text()} })
	d.ignored(files)
	if r.decoded = d.decoded; d.damaged || len(d.in) > 0 {
		return errDamaged
	}
	r.Counts.Files = append(r.Counts.Files, files...)
	r.Counts.Skipped = append(r.Counts.Skipped, skipped...)
	return nil
}

func (r *Resolver) unpack(packed []byte) error {
	if r.inflate == nil {
		r.inflate = flate.NewReader(nil)
	}
	if r.inflate.(flate.Resetter).Reset(bytes.NewReader(packed), nil) != nil {
		return errDamaged
	}
	r.buffer.Reset()
	n, err := r.buffer.ReadFrom(io.LimitReader(r.inflate, int64(maxUnpacked-r.unpacked+1)))
	if r.unpacked += int(n); r.unpacked > maxUnpacked {
		return fmt.Errorf("the decision table is over %d MiB unpacked: rebuild with a narrower --include", maxUnpacked>>20)
	}
	if err != nil {
		return errDamaged
	}
	return nil
}

// decoder reads what encoder wrote. Once damaged it yields zeros, so lists end.
type decoder struct {
	version  byte
	in       []byte
	damaged  bool
	decoded  int // bytes
	words    []string
	counters int
	values   []uint64
	sums     []uint64 // of the present file
	evidence branch.Evidence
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
	if d.decoded += n * int(reflect.TypeFor[T]().Size()); d.decoded > maxDecoded {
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
		return branch.LineCount{Line: line, Count: d.term()}
	})
	return f
}

func (d *decoder) function() branch.Function {
	f := branch.Function{Name: d.text(), Lines: d.lineRange(0), Column: d.number(), Evidence: d.evidence}
	if entry := d.number(); entry == noEntry {
		f.TopLevel = true
	} else {
		f.Calls = d.value(entry)
	}
	f.Decisions = list(d, 5, func() branch.Decision { return d.decision(f.Lines.First) })
	return f
}

func (d *decoder) decision(baseLine int) branch.Decision {
	decision := branch.Decision{
		Line: baseLine + d.number(), Column: d.number(), Kind: branch.Kind(d.word()), Text: d.text(), Evidence: d.evidence,
	}
	if d.version > 1 && d.number() != 0 && d.evidence == branch.Exact {
		decision.Evidence = branch.Derived
	}
	decision.Outcomes = list(d, 3, func() branch.Outcome {
		return branch.Outcome{
			Name:     d.word(),
			Count:    d.count(),
			Encloses: list(d, 2, func() branch.LineRange { return d.lineRange(decision.Line) }),
		}
	})
	return decision
}

// count reads an outcome's. A difference is negative only if its counters were read while they moved.
func (d *decoder) count() uint64 {
	if d.version == 1 {
		return d.value(d.number())
	}
	sum, less := d.term(), d.term()
	return sum - min(less, sum)
}

func (d *decoder) term() uint64 {
	term := d.number()
	if term >= 0 {
		return d.value(term)
	}
	if ^term >= len(d.sums) {
		return uint64(d.fail())
	}
	return d.sums[^term]
}

func (d *decoder) readSums() {
	d.sums = list(d, 1, func() uint64 { return 0 })[:0]
	for range cap(d.sums) {
		var sum uint64
		for range d.length(1) {
			sum += d.term()
		}
		d.sums = append(d.sums, sum)
	}
}
