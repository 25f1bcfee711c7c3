package stacks

import (
	"os"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/jit"
	"github.com/branchd/branchd/sampler"
)

// generated is the code that one process has made at run time. It is that process's jit.Host.
type generated struct {
	tracker *tracker
	space   *space
	root    *process.Root // may be nil
	names   *jit.Process
	// places are sampled and not yet resolved. The times are those of their first samples.
	places map[*place]jit.Time
	// unnamed counts the samples that had generated code while there was no source of names.
	unnamed uint64
	// missed counts samples by their innermost place that had no name yet.
	missed map[*place]uint64
	// trampolines are the mappings that hold Python's.
	trampolines map[*Mapping]bool
}

// generatedIn begins to follow a process's generated code, if that has not begun.
func (t *tracker) generatedIn(s *space) *generated {
	if s.generated == nil {
		g := &generated{tracker: t, space: s, places: map[*place]jit.Time{}, missed: map[*place]uint64{}, trampolines: map[*Mapping]bool{}}
		g.WithProcess(func(p *process.Process) { g.root = t.files.rootOrOwn(p) })
		g.names = jit.New(g, &t.jitQuota)
		s.generated = g
	}
	return s.generated
}

func (g *generated) WithProcess(use func(*process.Process)) { g.tracker.withProcess(g.space.pid, use) }

func (g *generated) Open(path string) (*os.File, error) {
	if g.root == nil {
		return nil, os.ErrNotExist
	}
	return g.root.Open(path)
}

func (g *generated) TakeLog(id process.FileID) *os.File { return g.tracker.hooks.TakeCodeLog(id) }

func (g *generated) BytecodeSizes() []byte {
	m := g.space.find(g.names.V8Address())
	if m == nil || m.file == nil {
		return nil
	}
	if f := m.file; f.bytecodeSizes == nil {
		f.bytecodeSizes = []byte{}
		if shared := g.tracker.files.share(f); shared != nil {
			f.bytecodeSizes = append(f.bytecodeSizes, shared.Variable(jit.BytecodeSizesSymbol)...)
		} else {
			_ = g.tracker.files.read(f, func(symbols *symbol.File) {
				f.bytecodeSizes = append(f.bytecodeSizes, symbols.Variable(jit.BytecodeSizesSymbol)...)
			})
		}
	}
	return m.file.bytecodeSizes
}

// find returns the generated code or the builtin at an address.
func (g *generated) find(address process.Address) jit.Spot {
	m := g.space.find(address)
	if m == nil {
		return jit.Spot{}
	}
	spot := g.names.Find(address)
	if m.file == nil {
		return spot
	}
	// V8 maps its builtins a second time, near the generated code. Node 20 reports only the first.
	if v8 := g.space.find(g.names.V8Address()); spot.Code == nil && v8 != nil && v8 != m && v8.file == m.file {
		spot = g.names.Find(v8.Start + process.Address(m.OffsetOf(address)-v8.Offset))
	}
	return spot
}

// A frame is one step of a walk through generated code.
type frame struct {
	address process.Address // of the instruction, or inside the call
	spot    jit.Spot
}

// walk returns a sample's frames, leaf first.
func (g *generated) walk(sample sampler.Sample) []frame {
	g.names.Advance(jit.Time(sample.Time))
	frames := make([]frame, 0, len(sample.Stack)+1)
	leaf := g.find(sample.Stack[0])
	// The register is live only in a handler. Whatever a handler calls, it first saves the offset.
	var liveOffset uint64
	if plays(leaf, jit.Handler) {
		liveOffset = sample.R9
	}
	add := func(address process.Address, spot jit.Spot, depth int) {
		if plays(spot, jit.Interpreter) {
			if function := g.names.Interpreted(interpreterFrame(sample, depth), liveOffset); function.Code != nil {
				spot = function
			}
			liveOffset = 0
		}
		frames = append(frames, frame{address, spot})
	}
	add(sample.Stack[0], leaf, 0)
	if plays(leaf, jit.Stub) || plays(leaf, jit.Handler) {
		if caller := g.skippedCaller(sample, leaf); caller.spot.Code != nil {
			add(caller.address, caller.spot, 0)
		} else if function := g.names.Interpreted(interpreterFrame(sample, 0), liveOffset); function.Code != nil {
			// It has pushed arguments, but the frame is still that of its caller.
			frames, liveOffset = append(frames, frame{sample.Stack[0], function}), 0
		}
	}
	for i, returnAddress := range sample.Stack[1:] {
		add(returnAddress-1, g.find(returnAddress-1), i+1)
	}
	return frames
}

func interpreterFrame(sample sampler.Sample, depth int) jit.InterpreterFrame {
	if depth >= len(sample.Locals) {
		return jit.InterpreterFrame{}
	}
	return jit.InterpreterFrame{SavedOffset: sample.Locals[depth][0], Bytecode: sample.Locals[depth][1]}
}

func plays(spot jit.Spot, role jit.Role) bool { return spot.Code != nil && spot.Code.Role == role }

// skippedCaller finds the caller of a stub that has no frame, whose return address is
// then on top of the stack. No table says which stubs those are.
func (g *generated) skippedCaller(sample sampler.Sample, leaf jit.Spot) frame {
	if arch == unwind.ARM64 {
		return g.linkedCaller(sample, leaf)
	}
	top := sample.Top
	if len(top) < 2 || sample.BP <= sample.SP {
		return frame{}
	}
	// V8's stubs begin a frame with a small even number, where a function has a pointer.
	if i := (sample.BP-sample.SP)/word - 1; i < process.Address(len(top)) && top[i] != 0 && top[i] < 256 && top[i]%2 == 0 {
		return frame{}
	}
	if top[0] == sample.BP { // pushed, but not yet replaced
		top = top[1:]
	}
	caller := frame{top[0] - 1, g.find(top[0] - 1)}
	// All interpreted functions return to one address. Any other that the walk has too is a leftover.
	if len(sample.Stack) > 1 && sample.Stack[1] == top[0] && !plays(caller.spot, jit.Interpreter) {
		return frame{}
	}
	return caller
}

// linkedCaller is skippedCaller by the link register. A stub with a frame has there the return address
// that the walk has too, or one of its own. Whether the interpreter has called it shows in the frame.
func (g *generated) linkedCaller(sample sampler.Sample, leaf jit.Spot) frame {
	caller := frame{sample.Link - 1, g.find(sample.Link - 1)}
	if caller.spot.Code == leaf.Code || len(sample.Stack) > 1 && sample.Stack[1] == sample.Link {
		return frame{}
	}
	return caller
}

// placesOf returns the places of a sample, leaf first, and how that list ends.
func (g *generated) placesOf(s *table, sample *sampler.Sample) (places []*place, end sampler.WalkEnd) {
	anonymous, missed, end := false, false, sample.End
	for i, f := range g.walk(*sample) {
		key := placeKey{mapping: g.space.find(f.address), address: f.address}
		if key.mapping == nil && i > 0 {
			end = broken(sample)
			break
		}
		if f.spot.Code != nil || key.mapping != nil && isGenerated(key.mapping.Mapping) {
			key.generated, key.spot = g, f.spot
			g.noteTrampoline(key.mapping, f.spot)
			anonymous = anonymous || isGenerated(key.mapping.Mapping)
		}
		p := s.place(key)
		if p == nil {
			return places, s.shorten()
		}
		if _, known := g.places[p]; !known && key.generated != nil {
			g.places[p] = jit.Time(sample.Time)
		}
		if key.generated != nil && f.spot.Code == nil && !missed {
			g.missed[p], missed = g.missed[p]+1, true
		}
		places = append(places, p)
	}
	if anonymous && !g.names.HasNames() {
		g.unnamed++
	}
	return places, end
}

// isGenerated reports whether no file backs a mapping.
func isGenerated(m process.Mapping) bool {
	// A runtime may give its memory a name, as in "[anon:JSJITCode]".
	return m.File.Inode == 0 && (m.Path == "" || strings.HasPrefix(m.Path, "[anon:"))
}

// endGenerated names the places in a process's generated code, at its exit or its exec.
func (t *tracker) endGenerated(s *space) {
	g := s.generated
	if g == nil {
		return
	}
	s.generated = nil
	for p := range g.flush() {
		delete(t.table.byKey, p.placeKey)
		p.generated, p.spot = nil, jit.Spot{} // which would keep the index alive
	}
	g.names.Close()
}

// flush names the places sampled since it was last called, and returns them.
func (g *generated) flush() map[*place]jit.Time {
	g.namePlaces()
	t, notes := g.tracker, g.names.Notes()
	if g.space.isJVM() {
		t.unnamedJava += g.stillUnnamed()
	} else if !g.names.HasNames() && len(notes) == 0 {
		t.unnamed += g.unnamed
	}
	if g.names.Unread() {
		notes.Add(branch.JITNamesMissing.Notef("some JIT code is unnamed, as the log of its names could not be opened, or was gone with its process"))
	}
	for _, note := range notes {
		if !slices.Contains(t.notes, note) {
			t.notes = append(t.notes, note)
		}
	}
	named := g.places
	g.places, g.unnamed = map[*place]jit.Time{}, 0
	clear(g.missed)
	return named
}

// nameGenerated names the window's generated code, and returns notes on what it could not.
func (t *tracker) nameGenerated() branch.Notes {
	for _, s := range t.spaces {
		if g := s.generated; g != nil {
			g.flush()
			t.exhausted = t.exhausted || g.names.Exhausted()
		}
	}
	notes := t.notes
	// A few samples always come before the names do.
	if t.unnamed > max(t.table.count/4, 5) {
		notes.Add(branch.JITNamesMissing.Notef("JIT code has no names").Fix("start Node or Bun with `branchd exec` and attach with counters, or have the runtime write /tmp/perf-PID.map (`node --perf-basic-prof --interpreted-frames-native-stack`)"))
	}
	if t.unnamedJava > max(t.table.count/20, 5) {
		notes.Add(javaNote)
	}
	t.notes, t.unnamed, t.unnamedJava = nil, 0, 0
	return notes
}

// namePlaces gives frames to the places that have none.
func (g *generated) namePlaces() {
	caughtUp := false
	for p, then := range g.places {
		if p.frames != nil {
			continue
		}
		spot := p.spot
		if spot.Code == nil {
			if !caughtUp {
				g.names.CatchUp()
				caughtUp = true
			}
			spot = g.names.FindLate(p.address, then)
		}
		frames := g.names.Frames(spot)
		if len(frames) == 0 {
			frames = []branch.Frame{{Function: jit.Unnamed}}
		}
		for _, frame := range frames {
			p.frames = append(p.frames, symbol.Frame{Frame: frame})
		}
	}
}
