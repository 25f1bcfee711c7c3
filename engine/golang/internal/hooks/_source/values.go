// This file is compiled into the runtime of a prepared program. Under --values it
// keeps each value site's most frequent values. Every thread has tables of its own,
// so none is ever busy. Package image gives the layout, and the method.

package runtime

import (
	"internal/runtime/atomic"
	"unsafe"
)

type branchdValueTable struct {
	total       uint64
	votes, last uint32
	seats       [branchdSeats]struct{ key, count uint64 }
}

type branchdTypeName struct {
	key  atomic.Uint64
	text [120]byte
}

const (
	branchdSeats     = 7
	branchdKeyMask   = 1<<48 - 1
	branchdNilKey    = 1
	branchdTypeNames = 8192
	branchdNamesSize = branchdTypeNames * unsafe.Sizeof(branchdTypeName{})
)

// branchdValueSites is defined by the link step.
var branchdValueSites uintptr

// branchdValues has the address of the names, after which come the threads' tables.
var branchdValues struct {
	names, tablesSize, threads uintptr
}

// branchdPlanValues returns how many bytes the values need, within a limit.
func branchdPlanValues(limit uintptr) uintptr {
	if branchdValueSites == 0 || limit < branchdNamesSize {
		return 0
	}
	branchdValues.tablesSize = alignUp(branchdValueSites*unsafe.Sizeof(branchdValueTable{}), branchdPage)
	branchdValues.threads = min((limit-branchdNamesSize)/branchdValues.tablesSize, branchd.slabs)
	return branchdNamesSize + branchdValues.threads*branchdValues.tablesSize
}

// branchdUseValueTables gives the thread those that go with its slab, if there are any.
func branchdUseValueTables(slab uintptr) {
	tables := branchdValues.names + branchdNamesSize + (slab-1)*branchdValues.tablesSize
	if branchdValues.names == 0 || slab-1 >= branchdValues.threads || !branchdOpen(tables, branchdValues.tablesSize) {
		tables = 0
		(*branchdRegionHead)(unsafe.Pointer(branchd.region)).withoutValues.Add(1)
	}
	getg().m.branchdValueTables = tables
}

//go:linkname _branchd_recordTrips
func _branchd_recordTrips(site, trips uint64) (none struct{}) {
	_branchd_record(site, min(trips+1, branchdKeyMask))
	return
}

//go:linkname _branchd_recordType
func _branchd_recordType(site uint64, x any) (none struct{}) {
	if t := efaceOf(&x)._type; t == nil {
		_branchd_record(site, branchdNilKey)
	} else if _branchd_record(site, uint64(uintptr(unsafe.Pointer(t)))) {
		_branchd_name(t)
	}
	return
}

// _branchd_record reports whether the key has just taken a seat. It calls nothing, and
// the runtime is never preempted between calls, so it stays on its thread.
func _branchd_record(site, key uint64) bool {
	tables := getg().m.branchdValueTables
	if tables == 0 || branchd.region == 0 {
		return false
	}
	t := (*branchdValueTable)(unsafe.Pointer(tables + uintptr(site)*unsafe.Sizeof(branchdValueTable{})))
	t.total++
	at := uint32((key * 0x9e3779b97f4a7c15 >> 32) * branchdSeats >> 32)
	weakest := at
	for range branchdSeats {
		seat := &t.seats[at]
		if seat.key&branchdKeyMask == key {
			if seat.count++; at == t.last {
				t.votes = min(t.votes+8, 64)
			}
			return false
		}
		if seat.count&branchdKeyMask < t.seats[weakest].count&branchdKeyMask {
			weakest = at
		}
		if seat.key == 0 {
			weakest, t.votes = at, 0
			break
		}
		if at++; at == branchdSeats {
			at = 0
		}
	}
	if t.votes > 0 {
		t.votes--
		return false
	}
	seat := &t.seats[weakest]
	turn := seat.key&^branchdKeyMask + branchdKeyMask + 1
	seat.key, seat.count = turn|key, turn|1
	t.votes, t.last = 8, weakest
	return true
}

// _branchd_name copies a type's name to the region, where it outlives the program.
func _branchd_name(t *_type) {
	key := uint64(uintptr(unsafe.Pointer(t)))
	names := (*[branchdTypeNames]branchdTypeName)(unsafe.Pointer(branchdValues.names))
	for i := range uint64(32) {
		name := &names[(key*0x9e3779b97f4a7c15>>40+i)%branchdTypeNames]
		if name.key.Load() == 0 && name.key.CompareAndSwap(0, ^key) {
			copy(name.text[:], toRType(t).string())
			name.key.Store(key)
		}
		if found := name.key.Load(); found == key || found == ^key {
			return
		}
	}
}
