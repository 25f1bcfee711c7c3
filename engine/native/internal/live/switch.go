package live

import (
	"bytes"
	"errors"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/process"
)

// A text is a module's code as the process has it in a pause.
type text struct {
	*image.Module
	// bytes is nil for a module that is to be left alone.
	bytes []byte
}

// newTexts takes the faults of its buffers before the pause.
func (t *target) newTexts() (all []text) {
	for i := range t.in.Modules {
		all = append(all, text{&t.in.Modules[i], bytes.Repeat([]byte{0xff}, int(t.in.Modules[i].Text.Count))})
	}
	return all
}

var errChanged = errors.New("its code differs from its file, as under a breakpoint, a uprobe or a live patch")

// switchOn returns the reading from which the counters go on.
func (t *target) switchOn() (*reading, error) {
	from, err := t.readAsIs()
	if err != nil {
		return nil, err
	}
	texts := t.newTexts()
	err = t.paused(func(pause *process.Pause) error {
		positions, err := t.settled(pause)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(pause.Threads, func(t process.Thread) bool { return t.GSBase != 0 }) {
			return errUsesGS
		}
		if err := t.verify(texts, pause); err != nil {
			return err
		}
		return inOrder(
			func() error { return t.setState(image.Switching) },
			func() error { return t.hook(image.Cloning, texts) },
			func() error { return t.in.assign(pause.Threads) },
			func() error { return t.hook(image.Leaving, texts) },
			func() error { return t.hook(image.Entering, texts) },
			func() error { return t.moveIn(positions, texts) },
			func() error { return t.writePads(texts, pause, putPads) },
			func() error { return t.setState(image.On) },
		)
	})
	return from, err
}

// switchOff takes any state, and returns the reading at which the counters stopped.
func (t *target) switchOff() (*reading, error) {
	texts, doubled := t.newTexts(), false
	err := t.paused(func(pause *process.Pause) error {
		positions, err := t.settled(pause)
		if err != nil {
			return err
		}
		t.lookForMissing()
		doubled = t.in.doubled(pause.Threads)
		for i := range texts {
			if pause.Progress(); t.memory.Read(texts[i].bytes, texts[i].Text.At) != nil {
				texts[i].bytes = nil // it was unloaded
			}
		}
		return inOrder(
			func() error { return t.setState(image.Switching) },
			func() error { return t.leaveSlots(positions, texts) },
			func() error { return t.writePads(texts, pause, takePads) },
			func() error { return t.moveOut(positions) },
			func() error { return t.unhook(image.Entering) },
			func() error { return t.unhook(image.Leaving) },
			func() error { return t.clearGS(pause.Threads) },
			func() error { return t.unhook(image.Cloning) },
			func() error { return t.setState(image.Off) },
		)
	})
	if err != nil || t.in.file == nil {
		return nil, err
	}
	r, err := t.readAsIs()
	if err == nil {
		r.doubt.Threads = r.doubt.Threads || doubled
	}
	return r, err
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// verify reads the code, and passes over a library that is not as it was planned for.
func (t *target) verify(texts []text, pause *process.Pause) error {
	for i := range texts {
		x := &texts[i]
		if pause.Progress(); t.memory.Read(x.bytes, x.Text.At) == nil && image.Checksum(x.bytes) == x.Checksum {
			continue
		} else if x.Main {
			return errChanged
		}
		x.bytes, t.in.missing[i] = nil, true
	}
	if slices.ContainsFunc(t.in.Hooks, func(h image.Hook) bool { return !t.holds(h.At, h.Old) }) {
		return errChanged
	}
	return nil
}

func (t *target) holds(at process.Address, want []byte) bool {
	found := make([]byte, len(want))
	return t.memory.Read(found, at) == nil && bytes.Equal(found, want)
}

// lookForMissing is for a pause while the counters are on.
func (t *target) lookForMissing() {
	for i := range t.in.Modules {
		m := &t.in.Modules[i]
		far := m.Pads[max(slices.IndexFunc(m.Pads, func(p plan.Patch) bool { return len(p.New) == code.JumpSize }), 0)]
		t.in.missing[i] = t.in.missing[i] || !t.holds(m.Address(far.At), far.New)
	}
}

func (t *target) hook(stage image.Stage, texts []text) error {
	for _, h := range t.in.Hooks {
		if h.Stage != stage {
			continue
		}
		for _, x := range texts {
			if x.bytes != nil && x.Code().Holds(h.At) {
				copy(x.bytes[h.At-x.Text.At:], h.New)
			}
		}
		if _, err := t.memory.WriteAt(h.New, int64(h.At)); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) unhook(stage image.Stage) error {
	for _, h := range t.in.Hooks {
		if h.Stage != stage || !t.holds(h.At+1, h.New[1:]) {
			continue
		}
		skip := 0
		if !t.holds(h.At, h.New[:1]) { // a breakpoint, whose owner knows the original
			skip = 1
		}
		if _, err := t.memory.WriteAt(h.Old[skip:], int64(h.At)+int64(skip)); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) clearGS(threads []process.Thread) error {
	for i := range threads {
		if base := process.Address(threads[i].GSBase); t.in.Slabs.Holds(base) || t.in.Scratch.Holds(base) {
			if err := threads[i].SetGSBase(0); err != nil {
				return err
			}
		}
	}
	return nil
}

// moveIn leaves the frames of signals to the hooks, since it cannot tell which are spent.
func (t *target) moveIn(positions []position, texts []text) error {
	for _, p := range positions {
		i := slices.IndexFunc(texts, func(x text) bool { return x.bytes != nil && x.Code().Holds(p.pc) })
		if i < 0 || p.saved != 0 || p.thread.Call >= 0 {
			continue
		}
		m := texts[i].Module
		place := m.Table.Inward.Find(code.Offset(p.pc - m.Text.At))
		if place.Kind == plan.Nowhere || place.Kind == plan.Entering && t.starting { // whose entry is yet to be counted
			continue
		}
		if err := t.move(&p, m.Copy.At+process.Address(place.At)); err != nil {
			return err
		}
		if t.in.counts(p.thread.GSBase) {
			t.in.add(addition{m.FirstCell + m.Table.Counters + int(place.Node), 1})
		}
	}
	return nil
}

func (t *target) moveOut(positions []position) error {
	for _, p := range positions {
		if m, place := t.in.outOf(p.pc); place.Kind < plan.Busy {
			t.in.add(t.leaving(p)...)
			if err := t.move(&p, m.Address(place.At)); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveSlots takes a thread that has passed a short pad back to it, since its slot is about to be other code.
func (t *target) leaveSlots(positions []position, texts []text) error {
	for i := range positions {
		p := &positions[i]
		n := slices.IndexFunc(texts, func(x text) bool { return x.bytes != nil && x.Code().Holds(p.pc) })
		if n < 0 || !p.live {
			continue
		}
		x, at := texts[n], code.Offset(p.pc-texts[n].Text.At)
		const reach = 132
		first, _ := slices.BinarySearchFunc(x.Pads, at-reach, func(pad plan.Patch, at code.Offset) int { return int(pad.At - at) })
		for _, pad := range x.Pads[first:] {
			if pad.At > at+reach {
				break
			}
			if len(pad.New) == 2 && pad.At+2+code.Offset(int8(pad.New[1])) == at && bytes.HasPrefix(x.bytes[pad.At:], pad.New) {
				if err := t.move(p, x.Address(pad.At)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func putPads(text []byte, pads []plan.Patch) (changed bool) {
	for _, pad := range pads {
		copy(text[pad.At:], pad.New)
	}
	return true
}

// takePads leaves a page alone that has no jump into the copy, as it may be another library's by now.
func takePads(text []byte, pads []plan.Patch) (changed bool) {
	if !slices.ContainsFunc(pads, func(pad plan.Patch) bool {
		return len(pad.New) == code.JumpSize && bytes.HasPrefix(text[pad.At:], pad.New)
	}) {
		return false
	}
	for _, pad := range pads {
		if found := text[pad.At:][:len(pad.New)]; bytes.Equal(found, pad.New) {
			copy(found, pad.Old)
		} else if bytes.Equal(found[1:], pad.New[1:]) { // under a breakpoint, whose owner knows the original
			copy(found[1:], pad.Old[1:])
		}
	}
	return true
}

// writePads has change go through the pads of each page, and writes the pages that it has changed.
func (t *target) writePads(texts []text, pause *process.Pause, change func(text []byte, pads []plan.Patch) bool) error {
	for _, x := range texts {
		for pads := x.Pads; len(pads) > 0 && x.bytes != nil; pause.Progress() {
			page := x.Address(pads[0].At) / pageSize * pageSize
			n := 1
			for n < len(pads) && x.Address(pads[n].At)-page < pageSize && pads[n].At > pads[n-1].At {
				n++
			}
			// One write within one page is made whole or not at all.
			from, to := pads[0].At, pads[n-1].At+code.Offset(len(pads[n-1].New))
			if change(x.bytes, pads[:n]) {
				if _, err := t.memory.WriteAt(x.bytes[from:to], int64(x.Address(from))); err != nil {
					return err
				}
			}
			pads = pads[n:]
		}
	}
	return nil
}
