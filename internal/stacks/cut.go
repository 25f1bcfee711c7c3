package stacks

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/stacks/lbr"
)

// maxKeptPlaces bounds the named places that are carried from window to window.
const maxKeptPlaces = 1 << 12

// cut symbolizes all that was counted, adds it to what the sampler said, and begins the next window.
func (t *tracker) cut(result branch.Samples) branch.Samples {
	// Jumps come first, as they add places.
	for _, f := range t.files.all() {
		t.files.closeCode(f)
	}
	t.tally.Export(&result)
	t.finishProbes(&result)

	result.Notes = append(result.Notes, t.nameGenerated()...)
	result.Notes = append(result.Notes, t.files.resolveAll()...)
	result.Notes = append(result.Notes, t.caller.notes()...)
	t.table.export(&result)
	t.beginWindow()
	return result
}

// beginWindow forgets what was counted, and whatever would otherwise grow without end.
func (t *tracker) beginWindow() {
	for pid, s := range t.spaces {
		if t.roots[pid] == nil && s.threads != 0 && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			t.ended = append(t.ended, s) // its threads were not counted
		}
	}
	t.sweep()
	for _, f := range t.files.all() {
		if f.rules != nil {
			f.rules.known = nil
			f.symbols.Trim()
		}
	}
	t.jitQuota.Renew()
	t.tally = lbr.NewTally()

	kept := t.table.places
	t.table = newTable(t.files, t.hooks)
	for _, p := range kept {
		if len(t.table.places) == maxKeptPlaces {
			break
		}
		if p.lasts() {
			t.table.keep(p)
		}
	}
}

// lasts reports whether a place's frames will hold for later samples too. One that has
// none is tried again, so that each window has the note that says why.
func (p *place) lasts() bool {
	if p.generated != nil {
		return p.spot.Code != nil && p.generated.space.generated == p.generated
	}
	m := p.mapping
	return m != nil && m.file != nil && m.file.symbols != nil && p.frames != nil && m.file.undelivered == nil
}
