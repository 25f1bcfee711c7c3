package unwind

import (
	"sort"
	"time"

	"github.com/branchd/branchd/internal/object"
)

const (
	// lookupTime is the work limit of one question, which may have to scan a section.
	lookupTime = 2 * time.Second
	// mostKeptRows bounds the memory of a Table.
	mostKeptRows = 1 << 10
)

// A Table answers for one file. Like the file, it is not safe for concurrent use.
type Table struct {
	file      *object.File
	arch      *Arch  // nil for a machine that is not known
	eh, debug *index // debug is nil until an address is found that eh lacks
	parsed    map[object.Address][]row
	keptRows  int
}

// Open reads nothing but the header of .eh_frame.
func Open(file *object.File) *Table {
	t := &Table{file: file, arch: arches[file.Machine()], eh: &index{}}
	file.Limit.Allow(lookupTime)
	t.eh.section, t.eh.table, t.eh.base = findEHFrame(file)
	return t
}

// FunctionAt returns the bounds of the function at an address, which stripping leaves.
func (t *Table) FunctionAt(address object.Address) (Function, bool) {
	entry, _ := t.find(address)
	// A signal trampoline's entry starts a byte early.
	return entry.Function, entry.cie != nil && !entry.signal
}

func (t *Table) find(address object.Address) (entry fde, next object.Address) {
	t.file.Limit.Allow(lookupTime)
	if entry, next = t.eh.find(address); entry.cie != nil {
		return entry, next
	}
	if t.debug == nil {
		t.debug = &index{section: section{debug: true}}
		if _, err := t.file.LoadSections(map[string]*object.Region{".debug_frame": &t.debug.data}); err != nil {
			t.debug.data = object.Region{}
		}
	}
	entry, nextInDebug := t.debug.find(address)
	return entry, min(next, nextInDebug)
}

// RuleAt returns the rule at an address, and a later address up to which it holds.
func (t *Table) RuleAt(address object.Address) (rule Rule, until object.Address) {
	entry, next := t.find(address)
	if entry.cie == nil || t.arch == nil {
		return Rule{}, max(next, address+1)
	}
	rows := t.rows(entry)
	i := sort.Search(len(rows), func(i int) bool { return rows[i].start > address })
	if until = entry.end(); i < len(rows) {
		until = min(until, rows[i].start)
	}
	found := rows[max(i, 1)-1]
	if stub, pushed := address&^15, object.Address(found.pushesFrom); pushed != 0 && address < stub+pushed {
		until = min(until, stub+pushed)
	} else if pushed != 0 {
		found.Offset += 8
		until = min(until, stub+16)
	}
	return found.Rule, max(until, address+1)
}

func (t *Table) rows(entry fde) []row {
	rows := t.parsed[entry.Start]
	if rows == nil {
		if rows = rowsOf(entry, t.arch); t.arch == ARM64 {
			rows = t.markClone(entry, rows)
		}
		if t.keptRows += len(rows); t.parsed == nil || t.keptRows > mostKeptRows {
			t.parsed, t.keptRows = map[object.Address][]row{}, len(rows)
		}
		t.parsed[entry.Start] = rows
	}
	return rows
}
