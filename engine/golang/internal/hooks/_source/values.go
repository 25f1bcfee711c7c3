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
	candidate   uint32
	votes, busy uint8
	epoch       uint16
	slots       [branchdSlots]struct{ key, count uint64 }
}

type branchdTypeName struct {
	key  atomic.Uint64
	text [120]byte
}

const (
	branchdTablesPerSite = 2
	branchdSlots         = 7
	branchdKeyMask       = 1<<48 - 1
	branchdNilKey        = 1
	branchdTypeNames     = 8192
	branchdNamesSize     = branchdTypeNames * unsafe.Sizeof(branchdTypeName{})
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
	branchdValues.tablesSize = alignUp(branchdValueSites*branchdTablesPerSite*unsafe.Sizeof(branchdValueTable{}), branchdPage)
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

// _branchd_record reports whether the key has just taken a slot. The runtime is preempted
// only at a stack check, and all that it calls is nosplit, so it stays on its thread.
func _branchd_record(site, key uint64) bool {
	tables := getg().m.branchdValueTables
	if tables == 0 || branchd.region == 0 {
		return false
	}
	hash := key * 0x9e3779b97f4a7c15 >> 32
	place := hash * branchdTablesPerSite
	t := (*branchdValueTable)(unsafe.Pointer(tables + uintptr(site*branchdTablesPerSite+place>>32)*unsafe.Sizeof(branchdValueTable{})))
	if epoch := uint16((*branchdRegionHead)(unsafe.Pointer(branchd.region)).valueEpoch); t.epoch != epoch {
		for at := range uint64(branchdSlots) {
			t.fill(at, 0, 0)
		}
		t.epoch = epoch
	}
	t.total++
	at := uint64(uint32(place)) * branchdSlots >> 32
	for range branchdSlots {
		switch slot := &t.slots[at]; slot.key & branchdKeyMask {
		case key:
			slot.count++
			t.busy |= 1 << (at & 7)
			return false
		case 0:
			t.fill(at, key, 1)
			return true
		}
		if at++; at == branchdSlots {
			at = 0
		}
	}
	const perHit, enough = 8, 64
	switch {
	case t.candidate == uint32(hash):
		t.votes += perHit
	case t.votes > 0:
		t.votes--
	default:
		t.candidate, t.votes, t.busy = uint32(hash), perHit, 0
	}
	if t.votes < enough {
		return false
	}
	t.fill(t.victim(), key, 1)
	t.candidate, t.votes = 0, 0
	return true
}

//go:nosplit
func (t *branchdValueTable) fill(at, key, count uint64) {
	slot := &t.slots[at]
	generation := slot.key&^branchdKeyMask + branchdKeyMask + 1
	slot.key, slot.count = generation|key, generation|count
}

// victim is the weakest slot that is not busy, if that is among the four weakest, or else the weakest of all.
//
//go:nosplit
func (t *branchdValueTable) victim() uint64 {
	var spared uint8
	for range 4 {
		at := t.weakest(spared)
		if t.busy>>at&1 == 0 {
			return at
		}
		spared |= 1 << at
	}
	return t.weakest(0)
}

//go:nosplit
func (t *branchdValueTable) weakest(spared uint8) (found uint64) {
	least := ^uint64(0)
	for at := range uint64(branchdSlots) {
		if count := t.slots[at].count & branchdKeyMask; spared>>at&1 == 0 && count < least {
			found, least = at, count
		}
	}
	return found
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
