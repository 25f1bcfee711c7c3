package image

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/branchd/branchd/branch"
)

const (
	tableMagic   = "branchdT"
	tableVersion = 1
	// TableHeadSize is the length of the part that tells the whole table's.
	TableHeadSize = 64
	maxTableSize  = 128 << 20
	maxCounters   = 64 << 20 // bytes
	maxSites      = 1 << 23
)

// ErrDamaged reports a table or region that no branchd wrote.
var ErrDamaged = branch.WithRemedy(errors.New("its counter table is damaged"), "rebuild it with `branchd go build`")

// tableHead leads the table. After it come, as little-endian uint32s, each site's
// offset from Text and each page's checksum; then for each unit the index of its
// first counter, its length, and its bytes. If Exits is not 0, the exits lie at that offset.
type tableHead struct {
	Magic                      [8]byte
	Version, Size              uint32
	Self, Counters             Address
	CountersSize               uint64
	Text                       Address
	Sites, Pages, Units, Exits uint32
}

// A Table tells where a program's sites and counters are. It lies in the
// program's read-only data, so stripping keeps it.
type Table struct {
	// Self is the table's own address, from which the load bias follows.
	Self Address
	// Counters is the address of the first of CounterCount 64-bit counters.
	Counters     Address
	CounterCount int
	// Sites are in ascending order.
	Sites []Address
	// Checksums has the CRC-32 of each of Spans, with its sites off.
	Checksums []uint32
	Units     []Unit
	// exits are only for the program itself to read.
	exits []linkedExit
}

// A Unit is one package's encoded decisions.
type Unit struct {
	FirstCounter int
	Encoded      []byte
}

// A Span is the stretch of one page from its first switched byte to its last.
type Span struct {
	Start Address
	Size  int
	Sites []Address
}

// Spans yields the spans in ascending order, with their indexes.
func (t *Table) Spans() iter.Seq2[int, Span] {
	return func(yield func(int, Span) bool) {
		for index, rest := 0, t.Sites; len(rest) > 0; index++ {
			start := Switched(rest[0])
			span, n := Span{Start: start}, 0
			for ; n < len(rest); n++ {
				at := Switched(rest[n])
				if at/PageSize != start/PageSize {
					break
				}
				span.Size = int(at-start) + SwitchedSize
			}
			if span.Sites, rest = rest[:n], rest[n:]; !yield(index, span) {
				return
			}
		}
	}
}

// A SiteState is what stands where a site should.
type SiteState struct {
	// Intact is false if it is not that site at all.
	Intact bool
	On     bool
	// Trapped says that a debugger or a uprobe has put INT3 over its first byte. It
	// then runs a copy of the instruction, which may not count.
	Trapped bool
}

// Inspect looks at the code of the site at an address.
func (t *Table) Inspect(site Address, code []byte) SiteState {
	found := form(code)
	trapped := found[0] == 0xcc
	if trapped {
		found[0] = onForm[0] // all forms begin alike
	}
	on := found == onForm
	return SiteState{(on || found == Form(site, false)) && t.isCounter(target(site, code[4:])), on, trapped}
}

// CounterAt returns the counter that an intact site names. So a copy that was inlined
// elsewhere is switched with the function that it came from.
func (t *Table) CounterAt(site Address, code []byte) int {
	return int(target(site, code[4:])-t.Counters) / 8
}

// CounterOf is CounterAt for code that may not be an intact site.
func (t *Table) CounterOf(site Address, code []byte) (int, bool) {
	if len(code) < SiteSize || !t.Inspect(site, code).Intact {
		return 0, false
	}
	return t.CounterAt(site, code), true
}

func (t *Table) isCounter(a Address) bool {
	return a-t.Counters < Address(t.CounterCount)*8 && (a-t.Counters)%8 == 0
}

func (t *Table) encode() []byte {
	head := tableHead{
		Magic: [8]byte([]byte(tableMagic)), Version: tableVersion, Self: t.Self, Counters: t.Counters, CountersSize: uint64(t.CounterCount) * 8,
		Sites: uint32(len(t.Sites)), Pages: uint32(len(t.Checksums)), Units: uint32(len(t.Units)),
	}
	if len(t.Sites) > 0 {
		head.Text = t.Sites[0]
	}
	le := binary.LittleEndian
	out := make([]byte, TableHeadSize)
	for _, site := range t.Sites {
		out = le.AppendUint32(out, uint32(site-head.Text))
	}
	for _, checksum := range t.Checksums {
		out = le.AppendUint32(out, checksum)
	}
	for _, unit := range t.Units {
		out = le.AppendUint32(le.AppendUint32(out, uint32(unit.FirstCounter)), uint32(len(unit.Encoded)))
		out = append(out, unit.Encoded...)
	}
	if len(t.exits) > 0 {
		head.Exits = uint32(len(out))
		out, _ = binary.Append(le.AppendUint32(out, uint32(len(t.exits))), le, t.exits) // it has a fixed size
	}
	head.Size = uint32(len(out))
	_, _ = binary.Encode(out, le, head) // the room is there
	return out
}

// ReadTable reads a table through a function that fills a buffer from the table's start.
func ReadTable(read func([]byte) error) (*Table, error) {
	data := make([]byte, TableHeadSize)
	if err := read(data); err != nil {
		return nil, err
	}
	var head tableHead
	le := binary.LittleEndian
	if _, err := binary.Decode(data, le, &head); err != nil || string(head.Magic[:]) != tableMagic {
		return nil, ErrDamaged
	}
	if head.Version != tableVersion {
		return nil, newerError(head.Version)
	}
	lists := TableHeadSize + 4*(uint64(head.Sites)+uint64(head.Pages))
	if head.Size > maxTableSize || lists > uint64(head.Size) || head.CountersSize > maxCounters || head.Sites > maxSites {
		return nil, ErrDamaged
	}
	data = make([]byte, head.Size)
	if err := read(data); err != nil {
		return nil, err
	}
	data = data[TableHeadSize:]
	next := func() uint32 {
		n := le.Uint32(data)
		data = data[4:]
		return n
	}
	t := &Table{
		Self: head.Self, Counters: head.Counters, CounterCount: int(head.CountersSize / 8),
		Sites: make([]Address, head.Sites), Checksums: make([]uint32, head.Pages),
	}
	for i := range t.Sites {
		if t.Sites[i] = head.Text + Address(next()); i > 0 && t.Sites[i] < t.Sites[i-1]+SiteSize {
			return nil, ErrDamaged
		}
	}
	for i := range t.Checksums {
		t.Checksums[i] = next()
	}
	for range head.Units {
		if len(data) < 8 {
			return nil, ErrDamaged
		}
		first, size := int(next()), int(next())
		if first > t.CounterCount || size > len(data) {
			return nil, ErrDamaged
		}
		t.Units = append(t.Units, Unit{first, data[:size]})
		data = data[size:]
	}
	spans := 0
	for range t.Spans() {
		spans++
	}
	if spans != len(t.Checksums) {
		return nil, ErrDamaged
	}
	return t, nil
}

func newerError(version uint32) error {
	return branch.WithRemedy(fmt.Errorf("its counters have format %d, from a newer branchd", version), "upgrade this one")
}
