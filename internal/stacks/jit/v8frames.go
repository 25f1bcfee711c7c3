package jit

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// maxInlining is deeper than V8 inlines.
const maxInlining = 64

// v8Frames returns the frames at a spot in the addon's log, innermost first.
func (p *Process) v8Frames(spot Spot) []branch.Frame {
	code, l := spot.Code, spot.Code.log
	r, ok := l.recordAt(code.record)
	if !ok {
		return nil
	}
	if r.kind == kindBytecode {
		return []branch.Frame{p.bytecodeFrame(code, spot.Offset)}
	}
	var sizes []byte
	if r.kind == kindBaseline {
		sizes = p.host.BytecodeSizes()
	}
	extra, name, table := l.contentAt(code.record, r)
	// Without a script its lines cannot be checked against the file.
	bare := parseName(string(name)).Frame
	bare.StartLine = 0
	if code.function.record == 0 {
		return []branch.Frame{bare}
	}
	if r.kind == kindBaseline {
		if offset, ok := bytecodeOffset(table, extra, sizes, spot.Offset); ok {
			return []branch.Frame{p.bytecodeFrame(code.function, offset)}
		}
		return []branch.Frame{p.frameAt(code.function, 0)}
	}
	at, ok := positionAt(table, spot.Offset, l.v8Version)
	if !ok && len(table) > 0 { // in the prologue
		return []branch.Frame{p.bytecodeFrame(code.function, -1)}
	}
	inlinings := slices.Clone(extra)
	var frames []branch.Frame
	for id := at.inlining(); id >= 0; id = at.inlining() {
		if id >= len(code.inlined) || (id+1)*inliningSize > len(inlinings) || len(frames) == maxInlining {
			// The position is in some other function, so it says nothing of this one.
			return []branch.Frame{p.frameAt(code.function, 0)}
		}
		if inlined := code.inlined[id]; inlined.record != 0 {
			frames = append(frames, p.frameAt(inlined, at))
		}
		at = position(order.Uint64(inlinings[id*inliningSize:]))
	}
	return append(frames, p.frameAt(code.function, at))
}

func (p *Process) bytecodeFrame(function *Code, offset int32) branch.Frame {
	l := function.log
	var at position
	if r, ok := l.recordAt(function.record); ok {
		_, _, table := l.contentAt(function.record, r)
		at, _ = positionAt(table, offset, l.v8Version)
	}
	return p.frameAt(function, at)
}

// frameAt gives a frame no line for the zero position.
func (p *Process) frameAt(function *Code, at position) branch.Frame {
	l := function.log
	r, ok := l.recordAt(function.record)
	if !ok {
		return branch.Frame{Function: Unnamed}
	}
	_, text, _ := l.contentAt(function.record, r)
	name := parseName(string(text))
	s := p.script(l, int64(r.link), name.File)
	if s == nil {
		name.StartLine = 0
		return name.Frame
	}
	name.Line = s.lineAt(at.offset())
	return s.inOriginal(name, at.offset())
}
