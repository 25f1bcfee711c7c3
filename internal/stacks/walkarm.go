package stacks

import (
	"slices"

	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// What a walk does only on arm64. A Go function there has its return address at SP, and its
// caller's frame pointer in the word below, which is where its own points.

// inCrosscall leaves crosscall2, through which C calls Go, and which keeps no frame pointer. Its 192 bytes
// end in C's frame record. SP is 40 bytes short, as the walk has come by the record of runtime.cgocallback.
var inCrosscall = unwind.Rule{Kind: unwind.Call, Base: unwind.SP, Offset: 40 + 192, Return: unwind.FramePointer.Return, BP: unwind.FramePointer.BP, Record: true}

// hasCalledC reports whether a frame of Go's is that of asmcgocall, whose frame pointer is not its own.
func (w *walk) hasCalledC() bool {
	return arch == unwind.ARM64 && uint64(w.pc()) == w.files.goRuntimeIn(w.space.find(w.pc())).Cgocall
}

func (w *walk) leaveSignalFrameARM64() sampler.WalkEnd {
	// A struct rt_sigframe is at SP. Unless it has grown for wide vectors, it ends at the record that BP points to.
	const usualSize, x29At = 4688, 544
	record, saved := w.Rest.Registers[unwind.BP], w.Rest.Registers[unwind.SP]+x29At
	if w.Rest.LooseSP {
		saved = record - usualSize + x29At
	}
	bp, _ := w.read(saved)
	link, _ := w.read(saved + word)
	sp, _ := w.read(saved + 2*word)
	pc, found := w.read(saved + 3*word)
	recordedBP, _ := w.read(record)
	recordedLink, hasRecord := w.read(record + word)
	switch {
	case !found, w.Rest.LooseSP && !hasRecord:
		return sampler.Truncated
	case w.Rest.LooseSP && (bp != recordedBP || link != recordedLink):
		return sampler.Broken
	}
	w.addLocals()
	w.enter(pc+1, sp, bp, 0) // so that it reads like a return address
	w.Rest.Registers[unwind.LR], w.Rest.LooseSP = link, false
	return walking
}

// bpBelowSP gives the frame pointer that a Go function has saved just before the copy's start. Its caller's
// frame follows its own, unless that one has changed stacks, and the chain shows whether it has.
func (w *walk) bpBelowSP() (bp uint64, found bool) {
	rest, m := w.Rest, w.space.find(w.pc())
	if rest.ChainBP != rest.Registers[unwind.BP] || len(rest.Chain) < 2 {
		return 0, false
	}
	var size int
	_ = w.files.read(m.file, func(symbols *symbol.File) { // else the chain serves
		if size, found = symbols.FrameSize(m.OffsetOf(w.pc())); found && size == 0 && len(w.Stack) == 1 {
			// The frame is that of the function which called the leaf.
			size, found = symbols.FrameSize(m.OffsetOf(w.Link - 1))
		}
	})
	bp = rest.ChainBP + uint64(size)
	next, _ := w.read(bp + word)
	return bp, found && process.Address(next) == rest.Chain[1]
}

// goCallersARM64 is table.callers, for a leaf that has taken so many bytes of the stack.
func goCallersARM64(sample *sampler.Sample, frameSize int) []process.Address {
	// Until Go 1.25, a call to Duff's device made a frame record for it, below its caller's.
	switch walked := sample.Stack[1:]; {
	case sample.BP == sample.SP-3*word, sample.BP == sample.SP-word && frameSize > 0:
		return walked
	case frameSize == 0 && sample.Link == 0: // the program's entry
		return walked
	case frameSize == 0:
		return slices.Insert(walked, 0, sample.Link)
	default:
		return slices.Insert(walked, 0, sample.Top[0])
	}
}
