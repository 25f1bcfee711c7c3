package image

import (
	"encoding/binary"
	"os"
	"strings"
	"unsafe"

	"github.com/branchd/branchd/engine/internal/ledger"
)

// Under --values, the region goes on after the copy of the table: first TypeNames
// entries that name types, and then each thread's ValueTables for every value site.
//
// A hash of the value picks one of the site's tables, and the first slot to try. A value
// that finds none counts only in Total, as "other". One such value at a time is the candidate:
// it gains 8 votes when it comes again, and loses 1 to any other. At 64 votes a slot is cleared
// for it. That is a weak one, and if possible one that was not busy meanwhile, or two values that
// become frequent together would evict each other. So rare values evict nobody.
//
// All the slots are cleared when the region's ValueEpoch changes.

// A ValueTable is one thread's record of some of a site's values.
type ValueTable struct {
	Total uint64
	_     uint64 // the candidate, its votes, the busy slots and the epoch
	Slots [7]Slot
}

// A Slot counts one value. The top 16 bits of both words number the slot's generation, which
// tells a refilled slot from its earlier self, and shows a read that came in between.
type Slot struct {
	key, count uint64
}

// Sizes in the region.
const (
	ValueTableSize   = 128
	TypeNames        = 8192
	TypeNameSize     = 128
	maxValuesSize    = 256 << 20
	maxTablesPerSite = 16
)

const keyMask = 1<<48 - 1

// NilType is the key of a nil interface. That of a type is its address, and that of a
// number of trips is one more.
const NilType = 1

// NewValueTable reads a table's words.
func NewValueTable(words []uint64) (t ValueTable) {
	t.Total = words[0]
	for i := range t.Slots {
		t.Slots[i] = Slot{words[2+2*i], words[3+2*i]}
	}
	return t
}

// Since returns the slot's key, and how often it was counted after an earlier reading.
// The true count is no lower.
func (s Slot) Since(before Slot) (key, count uint64) {
	switch {
	case s.key&keyMask == 0 || s.key&^keyMask != s.count&^keyMask:
		return 0, 0
	case s.key == before.key && s.count&^keyMask == before.count&^keyMask:
		return s.key & keyMask, s.count - min(before.count, s.count)
	}
	return s.key & keyMask, s.count & keyMask
}

// TypeName reads the text of a name's entry, which follows the word of its key.
func TypeName(text []byte) string {
	name, _, whole := strings.Cut(string(text), "\x00")
	if !whole {
		name = strings.ToValidUTF8(name, "") + "…"
	}
	return name
}

// ValueSiteSize is that of one thread's tables for one site.
func (h RegionHead) ValueSiteSize() int64 { return int64(max(h.TablesPerSite, 1)) * ValueTableSize }

// ValueTablesSize is that of one thread's tables.
func (h RegionHead) ValueTablesSize() int64 {
	return (int64(h.ValueSites)*h.ValueSiteSize() + PageSize - 1) &^ (PageSize - 1)
}

// ValueTables returns the offsets between which the threads' tables lie.
func (h RegionHead) ValueTables() (start, end int64) {
	start = int64(h.TypeNames) + TypeNames*TypeNameSize
	return start, start + int64(h.ValueThreads)*h.ValueTablesSize()
}

// NextValueEpoch has each thread clear the slots of a table when it next uses it.
func NextValueEpoch(region *os.File) error {
	head, err := ReadRegionHead(region)
	if err != nil {
		return err
	}
	_, err = region.WriteAt(binary.LittleEndian.AppendUint32(nil, head.ValueEpoch+1), ledger.Size+int64(unsafe.Offsetof(head.ValueEpoch)))
	return err
}
