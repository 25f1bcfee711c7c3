package bpf

// A Space names the address space of one process, from its fork or exec on.
type Space uint64

// ChunkSize is the number of bytes of code whose rules are cached together.
const ChunkSize = 256

// A RowKind says what a Row does. The values are those of enum row_kind.
type RowKind uint8

const (
	// HandOver leaves the rest of the walk to the reader.
	HandOver RowKind = iota
	// FromSP, FromBP and FromBX add the offset to that register, for the canonical frame address.
	FromSP
	FromBP
	FromBX
	// SignalFrame takes the registers from the ucontext at SP.
	SignalFrame
	// Outermost ends a whole stack.
	Outermost
	// InLink is FromSP with the return address still in the link register. It and the next are for arm64.
	InLink
	// FrameRecord is FromBP where that gives only a lower bound of the caller's SP.
	FrameRecord
)

// A Row says how to find the caller, from an offset in a chunk on.
type Row struct {
	Start uint8
	Kind  RowKind
	// BP and BX are how many words below the return address each is saved, or 0 if it is not.
	BP, BX uint8
	Offset int32
	// Return is how many words below the canonical frame address the return address is. On x86-64 it is always 1.
	Return uint16
}

// AddRules caches the rows of the chunk that starts at an address. The first must start at 0.
func (u *Unwinder) AddRules(space Space, address uint64, rows []Row) error {
	var chunk stacksChunk
	for i, row := range rows[:min(len(rows), len(chunk.Rows))] {
		if i == len(chunk.Rows)-1 && len(rows) > len(chunk.Rows) {
			row.Kind = HandOver // for all that found no room
		}
		chunk.set(i, row)
	}
	return u.objects.Chunks.Put(&stacksChunkKey{Space: uint64(space), Address: address}, &chunk)
}

// A GoRuntime says where a process has Go code, which is walked by its frame pointers.
type GoRuntime struct {
	Text, TextEnd           uint64
	Morestack, MorestackEnd uint64
	// Crosscall and Cgocall are, on arm64, the last bytes of crosscall2's call into Go and of asmcgocall's into C.
	Crosscall, Cgocall uint64
	// G is the offset of the current g from the thread pointer, and the rest are those of
	// m.curg, g.sched.bp and g.labels. One that is not known is 0.
	G                     int32
	CurG, SchedBP, Labels uint32
}

// SetGoRuntime describes the Go code in an address space.
func (u *Unwinder) SetGoRuntime(space Space, r GoRuntime) error {
	return u.objects.GoRuntimes.Put(uint64(space), &stacksGoRuntime{
		Text: r.Text, TextEnd: r.TextEnd, Morestack: r.Morestack, MorestackEnd: r.MorestackEnd, Crosscall: r.Crosscall, Cgocall: r.Cgocall,
		G: r.G, M_curg: r.CurG, G_schedBp: r.SchedBP, G_labels: r.Labels,
	})
}
