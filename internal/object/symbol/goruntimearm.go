package symbol

import (
	"iter"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/a64"
)

// gRegister is where Go keeps the current g on arm64.
const gRegister = 28

func (f *File) words(fn goFunc) iter.Seq2[object.Address, a64.Instruction] {
	const most = 1 << 10
	return func(yield func(object.Address, a64.Instruction) bool) {
		start := f.golang.text + object.Address(fn.entry)
		for c := f.LoadedAt(start).At(0); c.Offset() < min(fn.size, most) && !c.Failed(); {
			if at := start + object.Address(c.Offset()); !yield(at, a64.Instruction(c.U32())) {
				return
			}
		}
	}
}

// readMorestackARM64 looks for the store of BP in g.
func (r *GoRuntime) readMorestackARM64(f *File, fn goFunc) {
	for _, in := range f.words(fn) {
		if t, ok := in.Transfer(); ok && !t.Loads && t.Base == gRegister && t.Registers[0] == a64.FP {
			r.SchedBP = uint32(t.Offset)
			r.Morestack = f.golang.text + object.Address(fn.entry)
			r.MorestackEnd = r.Morestack + object.Address(fn.size)
		}
	}
}

// readSystemstackARM64 looks for the way back, which loads g from m.curg.
func (r *GoRuntime) readSystemstackARM64(f *File, fn goFunc) {
	for _, in := range f.words(fn) {
		if t, ok := in.Transfer(); ok && t.Loads && t.Registers[0] == gRegister {
			r.CurG = uint32(t.Offset)
		}
	}
}

// readSetLabelsARM64 looks for the store of its argument in g.
func (r *GoRuntime) readSetLabelsARM64(f *File, fn goFunc) {
	for _, in := range f.words(fn) {
		if t, ok := in.Transfer(); ok && !t.Loads && t.Registers[0] == 0 && t.Base != a64.SP && t.Offset > 64 {
			r.Labels = uint32(t.Offset)
		}
	}
}

// readSaveG looks for the constant that the linker has put there.
func (r *GoRuntime) readSaveG(f *File, fn goFunc) {
	for _, in := range f.words(fn) {
		if _, bits, ok := in.Constant(); ok {
			r.G |= int32(bits)
		}
	}
}

// readCgocall looks for its first call by a pointer, which is the one that changes stacks.
func (r *GoRuntime) readCgocall(f *File, fn goFunc) {
	for at, in := range f.words(fn) {
		if in.Flow() == a64.IndirectCall && r.Cgocall == 0 {
			r.Cgocall = at + a64.Size - 1
		}
	}
}

// readCrosscall looks for its last call, if its frame is the one that it has had since Go 1.19.
func (r *GoRuntime) readCrosscall(f *File, fn goFunc) {
	const saveRecord = 0xa90b7bfd // stp x29, x30, [sp, #176]
	known := false
	for at, in := range f.words(fn) {
		if known = known || in == saveRecord; known && in.Flow() == a64.Call {
			r.Crosscall = at + a64.Size - 1
		}
	}
}
