package image

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/hooks"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/process"
)

// The last byte of each magic is the version.
var controlMagic, arenaMagic = [8]byte([]byte("branchd1")), [8]byte([]byte("brarena1"))

const (
	pageSize   = 4096
	mostArenas = 200
	mostSlabs  = 4096
	// These are places in the control mapping.
	modulesAt, recordAt = pageSize, 8 * pageSize
	// OwnersSize is the room before the first slab.
	OwnersSize = 8 * mostSlabs
)

// A Header starts the control mapping. It is written first, so it is enough to remove an image that is half there.
type Header struct {
	Magic [8]byte
	State State
	// Nonce is new for each time that an image is put in, and Since is that time in ticks since the machine started.
	Nonce, Since uint64
	Record       hooks.Array
	// Mappings are as in the record, and then zero.
	Mappings [3 + mostArenas]Span
}

// A State is that of an image in one process.
type State uint64

const (
	// Unfinished has no record yet, or no longer.
	Unfinished State = iota
	Off
	Switching
	On
)

// StateAt is the place of the state in a header.
const StateAt = 8

// Bytes gives a fixed structure as the process has it.
func Bytes(structure any) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, structure) // it has a fixed size
	return b
}

func readStructure(memory Reader, at process.Address, into any) error {
	b := make([]byte, binary.Size(into))
	err := memory.Read(b, at)
	_, _ = binary.Decode(b, binary.LittleEndian, into) // it has that size
	return err
}

// ReadHeader gives nil for memory that has none.
func ReadHeader(memory Reader, at process.Address) (*Header, error) {
	h := new(Header)
	if err := readStructure(memory, at, h); err != nil || h.Magic != controlMagic {
		return nil, err
	}
	return h, nil
}

// An arenaHeader lets any sampler find the original of a place in an arena. Its Module is zero if it has only hooks.
type arenaHeader struct {
	Magic [8]byte
	hooks.Module
	StandIns hooks.Array
}

// ReadArena gives a record that has only one module's places and outward map, and its stand-ins; or nil.
func ReadArena(memory Reader, arena Span, budget *Budget) *Record {
	var h arenaHeader
	if readStructure(memory, arena.Start, &h) != nil || h.Magic != arenaMagic || h.StandIns.Count > pageSize || h.Outward.Count > arena.Size()/uint64(runSize) {
		return nil
	}
	// What cannot be read has no original.
	outward, _ := readMap(memory, h.Outward, budget)
	standIns := make([]StandIn, h.StandIns.Count)
	_ = readStructure(memory, h.StandIns.At, standIns)
	return &Record{Modules: []Module{{Module: h.Module, Table: plan.Table{Outward: outward}}}, StandIns: standIns}
}

// Original is a process.Originals.
func (r *Record) Original(at process.Address) (original, until process.Address, lower int32) {
	for i := range r.Modules {
		m := &r.Modules[i]
		runs, offset := m.Table.Outward, code.Offset(at-m.Copy.At)
		if !m.Copied().Holds(at) {
			continue
		}
		if n := runs.Index(offset); n >= 0 && n+1 < len(runs) {
			place := runs[n].Place(offset)
			if place.Kind == plan.Saving {
				return m.Address(place.At), at + 1, plan.StackWhileSaving(offset-runs[n].From, runs[n+1].From-runs[n].From)
			} else if place.Kind != plan.Nowhere {
				original = m.Address(place.At)
			}
			return original, m.Copy.At + process.Address(runs[n+1].From), 0
		}
	}
	if i := slices.IndexFunc(r.StandIns, func(s StandIn) bool { return s.Holds(at) }); i >= 0 {
		original = r.StandIns[i].Original
	}
	return original, at + 1, 0
}

const runSize = unsafe.Sizeof(plan.Run{})

// bytesOf shares a map's memory, which is laid out as the hooks read it.
func bytesOf(m plan.Map) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(m))), len(m)*int(runSize))
}

func readMap(memory Reader, from hooks.Array, budget *Budget) (plan.Map, error) {
	if !budget.take(from.Count, uint64(runSize)) {
		return nil, ErrDamaged
	}
	m := make(plan.Map, from.Count)
	return m, memory.Read(bytesOf(m), from.At)
}
