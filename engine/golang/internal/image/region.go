package image

import (
	"encoding/binary"
	"io"

	"github.com/branchd/branchd/engine/internal/ledger"
)

// RegionName is the name of the memfd that holds a process's counters.
const RegionName = "branchd-go"

const (
	regionMagic = "branchdR"
	// Version 2 added the thread table.
	regionVersion = 2
	maxSlabsSize  = 256 << 20
)

// RegionHead follows the ledger in the region's first page. After that page come
// the slabs and then, under `branchd run`, a copy of the table. Last come any values, and the thread table.
type RegionHead struct {
	Magic   [8]byte
	Version uint32
	// PID is the owner's own view of its pid. A forked child holds the region too.
	PID uint32
	// Self and Table are the runtime addresses of the region and of the table.
	Self, Table uint64
	SlabSize    uint64
	Slabs       uint32
	// Sharing is the number of threads that now share slab 0 for want of their own,
	// and EverShared the number that ever did.
	Sharing, EverShared uint32
	// SwitchFailed is 1 if the process was asked to switch itself on and could not.
	SwitchFailed uint32
	// Goroutines is the most that the process has had at once, and UnplacedPanics the number of
	// panics whose line the runtime cannot be sure of. Both are 0 in an early program.
	Goroutines, UnplacedPanics uint64
	// TypeNames is the offset at which values begin. They have tables for ValueSites sites
	// and ValueThreads threads, and WithoutValues is the number of threads that ever got none.
	TypeNames                               uint64
	ValueSites, ValueThreads, WithoutValues uint32
	// TablesPerSite is 0 in an early program, which has one. ValueEpoch is written by NextValueEpoch.
	TablesPerSite, ValueEpoch uint32
	// Forked is, under `branchd run`, the pid of the latest child that ran on in Go without an exec.
	Forked uint32
	// ThreadTable is the offset of the [ThreadTable], or 0 if there is none.
	ThreadTable uint64
}

// ReadRegionHead reads and checks the head of a region.
func ReadRegionHead(region io.ReaderAt) (RegionHead, error) {
	var head RegionHead
	if err := binary.Read(io.NewSectionReader(region, ledger.Size, PageSize), binary.LittleEndian, &head); err != nil {
		return head, ErrDamaged
	}
	switch {
	case string(head.Magic[:]) != regionMagic:
		return head, ErrDamaged
	case head.Version == 0 || head.Version > regionVersion:
		return head, newerError(head.Version)
	case head.SlabSize == 0 || head.SlabSize%PageSize != 0 || head.SlabSize > maxCounters || head.SlabSize*uint64(head.Slabs) > maxSlabsSize:
		return head, ErrDamaged
	case head.ThreadTable > 1<<32 || head.ThreadTable%PageSize != 0 || head.ThreadTable != 0 && head.Slabs > MaxSlabs:
		return head, ErrDamaged
	case head.TypeNames > 1<<32 || head.TypeNames%PageSize != 0 || head.ValueSites > maxSites || head.TablesPerSite > maxTablesPerSite ||
		int64(head.ValueThreads)*head.ValueTablesSize() > maxValuesSize:
		return head, ErrDamaged
	}
	return head, nil
}

// SlabsEnd is the offset in the region at which the slabs end.
func (h RegionHead) SlabsEnd() int64 { return PageSize + int64(h.SlabSize)*int64(h.Slabs) }
