package symbol

import (
	"debug/elf"
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/branchd/branchd/internal/object"
)

// A GoRuntime is what an unwinder must know of a Go program.
type GoRuntime struct {
	// Text is all of the Go code, and Morestack the function that grows a stack.
	Text, TextEnd           object.Address
	Morestack, MorestackEnd object.Address
	// Crosscall and Cgocall are, on arm64, the last bytes of crosscall2's call into Go and of
	// asmcgocall's into C. The chain of frame pointers breaks at both.
	Crosscall, Cgocall object.Address
	// G is the offset of the current g from the thread pointer, and the rest are those of
	// m.curg, g.sched.bp and g.labels. One that is not known is 0.
	G                     int32
	CurG, SchedBP, Labels uint32
}

// runtimeReaders each find something in the code of one function.
var runtimeReaders = map[elf.Machine]map[string]func(*GoRuntime, *File, goFunc){
	elf.EM_X86_64: {
		"runtime.morestack":                  (*GoRuntime).readMorestack,
		"runtime.systemstack":                (*GoRuntime).readSystemstack,
		"runtime/pprof.runtime_setProfLabel": (*GoRuntime).readSetLabels,
	},
	elf.EM_AARCH64: {
		"runtime.morestack":                  (*GoRuntime).readMorestackARM64,
		"runtime.systemstack":                (*GoRuntime).readSystemstackARM64,
		"runtime/pprof.runtime_setProfLabel": (*GoRuntime).readSetLabelsARM64,
		"runtime.save_g":                     (*GoRuntime).readSaveG,
		"runtime.asmcgocall":                 (*GoRuntime).readCgocall,
		"crosscall2":                         (*GoRuntime).readCrosscall,
	},
}

// GoRuntime takes the offsets from the runtime's own machine code, which stripping
// leaves, and so needs no list of Go's versions. To find Labels it must look at every function.
func (f *File) GoRuntime(withLabels bool) (r GoRuntime, ok bool) {
	t := f.golang
	readers := runtimeReaders[f.Machine()]
	if t == nil || readers == nil {
		return r, false
	}
	// crosscall2 is far from the rest, and only a program with a C library's tables has it.
	toTheEnd := withLabels || !f.IsAMD64() && f.SectionHeader(".eh_frame").Size > 0
	f.Limit.Allow(lookupTime)
	r.Text, r.TextEnd = t.text, t.text+object.Address(t.funcs.At(uint64(t.count)*8).U32())
	labelsAreListed := false // and not in a map, as before Go 1.24
	for i := 0; i < t.count && (toTheEnd || r.CurG == 0 || r.SchedBP == 0 || r.G == 0) && f.Limit.Left(); i++ {
		const longest = 40
		name := t.names.At(t.funcs.At(t.funcs.At(uint64(i)*8+4).U32() + 4).U32()).ScanString(longest)
		if read := readers[string(name)]; read != nil {
			read(&r, f, t.funcAt(i))
		}
		labelsAreListed = labelsAreListed || string(name) == "runtime/pprof.mergeLabelSets"
	}
	if r.G == 0 || r.SchedBP == 0 {
		r.CurG = 0
	}
	if !labelsAreListed {
		r.Labels = 0
	}
	return r, true
}

func (f *File) instructions(fn goFunc) iter.Seq[x86asm.Inst] {
	return func(yield func(x86asm.Inst) bool) {
		code, _ := f.LoadedAt(f.golang.text+object.Address(fn.entry)).Slice(0, fn.size).ReadAll(1 << 10)
		for len(code) > 0 {
			inst, err := x86asm.Decode(code, 64)
			if err != nil || !yield(inst) {
				return
			}
			code = code[inst.Len:]
		}
	}
}

// readMorestack looks for the load of g, and for the store of BP.
func (r *GoRuntime) readMorestack(f *File, fn goFunc) {
	var constant x86asm.Imm // external linking puts the offset in a register first
	for inst := range f.instructions(fn) {
		to, _ := inst.Args[0].(x86asm.Mem)
		from, _ := inst.Args[1].(x86asm.Mem)
		switch value, isConstant := inst.Args[1].(x86asm.Imm); {
		case inst.Op != x86asm.MOV:
		case isConstant:
			constant = value
		case from.Segment == x86asm.FS && r.G == 0:
			r.G = int32(from.Disp + int64(constant))
		case inst.Args[1] == x86asm.RBP && to.Base != 0 && to.Base != x86asm.RSP:
			r.SchedBP = uint32(to.Disp)
			r.Morestack = f.golang.text + object.Address(fn.entry)
			r.MorestackEnd = r.Morestack + object.Address(fn.size)
			return
		}
	}
}

// readSystemstack looks at what g is compared with: m.gsignal, and then m.curg.
func (r *GoRuntime) readSystemstack(f *File, fn goFunc) {
	var fields []uint32
	for inst := range f.instructions(fn) {
		if field, ok := inst.Args[1].(x86asm.Mem); ok && inst.Op == x86asm.CMP && field.Base == x86asm.RBX {
			fields = append(fields, uint32(field.Disp))
		}
	}
	if len(fields) == 2 {
		r.CurG = fields[1]
	}
}

// readSetLabels looks for the store of its argument in g.
func (r *GoRuntime) readSetLabels(f *File, fn goFunc) {
	for inst := range f.instructions(fn) {
		if field, ok := inst.Args[0].(x86asm.Mem); ok && inst.Op == x86asm.MOV && inst.Args[1] == x86asm.RAX && field.Base != x86asm.RSP && field.Disp > 64 {
			r.Labels = uint32(field.Disp)
		}
	}
}
