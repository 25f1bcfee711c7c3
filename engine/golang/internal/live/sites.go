package live

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/burst"
	"github.com/branchd/branchd/engine/internal/patch"
	"github.com/branchd/branchd/internal/process"
)

// A switch writes once to each page. No site's switched bytes cross a page edge,
// so a killed branchd leaves every site whole, some on and some off.

// eachSpan visits every span with the code of its sites, which starts at the first of them.
func (t *target) eachSpan(visit func(index int, span image.Span, code []byte) error) error {
	return t.someSpans(nil, visit)
}

// someSpans is eachSpan for the spans that only accepts, or for all if that is nil.
func (t *target) someSpans(only func(index int) bool, visit func(index int, span image.Span, code []byte) error) error {
	buffer := make([]byte, image.PageSize+2*image.SiteSize)
	for index, span := range t.table.Spans() {
		if only != nil && !only(index) {
			continue
		}
		first := span.Sites[0]
		code := buffer[:span.Sites[len(span.Sites)-1]+image.SiteSize-first]
		if err := t.readMemory(code, uint64(first)+t.bias); err != nil {
			return err
		}
		for _, site := range span.Sites {
			if !t.table.Inspect(site, code[site-first:]).Intact {
				return branch.WithRemedy(fmt.Errorf("the code at %#x is not what was built, so something else has patched it", uint64(site)+t.bias), "restart the program")
			}
		}
		if err := visit(index, span, code); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) State() (engine.State, error) {
	if t.threadTable != nil {
		// The caller has the turn, so whoever left it shut is dead. Older kernels can fail to open it after an OOM kill.
		atomic.StoreUint32(&t.threadTable.Gate, 0)
	}
	on, trapped := 0, false
	err := t.eachSpan(func(_ int, span image.Span, code []byte) error {
		for _, site := range span.Sites {
			state := t.table.Inspect(site, code[site-span.Sites[0]:])
			if trapped = trapped || state.Trapped; state.On {
				on++
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return engine.Mixed, err
	case on == len(t.table.Sites) && !trapped:
		return engine.On, nil
	case on == 0:
		return engine.Off, nil
	}
	return engine.Mixed, nil
}

// Switch keeps the reading out of the pause: counters stand still before their sites go on, and after they go off.
func (t *target) Switch(on bool) (time.Duration, engine.Reading, error) {
	want := burst.WantOff
	if on {
		want = burst.WantOn
	}
	p, err := t.plan(nil, func(int) burst.Want { return want })
	var r *reading
	if err == nil && on {
		r, err = t.read()
	}
	if err != nil {
		return 0, nil, err
	}
	at, held, err := t.atOneInstant(func(paused *pause) error { return t.apply(p, paused) })
	if err == nil && !on {
		r, err = t.read()
	}
	if err != nil {
		return held.Wall, nil, err
	}
	return held.Wall, at.mark(r), nil
}

// A plan is a switch that is ready to be made.
type plan struct {
	patch patch.Patch
	// wasOff marks each counter in question that has a site that does not count now.
	wasOff []bool
	// These say what becomes of the sites in question.
	someStart, someStop, someGoOn bool
}

func (t *target) apply(p *plan, paused *pause) error {
	if p.someStart && paused.foreignGS != 0 {
		return foreignGSError(paused.foreignGS)
	}
	return p.patch.Apply(paused.Pause)
}

func (t *target) plan(only func(index int) bool, want func(counter int) burst.Want) (*plan, error) {
	const mostBytes, mostWrites = 512 << 20, 1 << 18
	p, planned := &plan{wasOff: make([]bool, t.table.CounterCount)}, 0
	var changed []image.Address
	var before, allOff []byte
	var changes []patch.Change
	err := t.someSpans(only, func(index int, span image.Span, code []byte) error {
		if planned += span.Size; planned > mostBytes || len(changes) > mostWrites {
			return image.ErrDamaged
		}
		first := span.Sites[0]
		add := func(start image.Address, size int) {
			changes = append(changes, patch.Change{
				Address: process.Address(uint64(start) + t.bias), First: before[start-first], New: slices.Clone(code[start-first:][:size]),
			})
		}
		changed, before, allOff = changed[:0], append(before[:0], code...), append(allOff[:0], code...)
		for _, site := range span.Sites {
			setForm(allOff[site-first:], site, false)
			if change, err := t.planSite(p, site, code[site-first:], want); err != nil {
				return err
			} else if change {
				changed = append(changed, site)
			}
		}
		if len(changed) == 0 {
			return nil
		}
		if crc32.ChecksumIEEE(allOff[span.Start-first:][:span.Size]) == t.table.Checksums[index] {
			start, last := image.Switched(changed[0]), image.Switched(changed[len(changed)-1])
			add(start, int(last-start)+image.SwitchedSize)
			return nil
		}
		// Someone's breakpoint lies between the sites. Writing it back just after they
		// removed it would kill the process, so only the sites' own bytes are written.
		for _, site := range changed {
			add(image.Switched(site), image.SwitchedSize)
		}
		return nil
	})
	if err == nil && p.someStart {
		err = t.surveySegments()
	}
	if err == nil {
		p.patch, err = t.memory.Prepare(changes)
	}
	return p, err
}

// planSite gives a copy of a site's code the form that is wanted, and reports whether that changed it.
func (t *target) planSite(p *plan, site image.Address, code []byte, want func(counter int) burst.Want) (changed bool, err error) {
	counter := t.table.CounterAt(site, code)
	if want(counter) == burst.Leave {
		return false, nil
	}
	state, on := t.table.Inspect(site, code), want(counter) == burst.WantOn
	if on && state.Trapped {
		return false, branch.WithRemedy(fmt.Errorf("a debugger or a uprobe has a breakpoint on the site at %#x, which would not count", uint64(site)+t.bias), "remove it and try again")
	}
	p.wasOff[counter] = p.wasOff[counter] || !state.On || state.Trapped
	p.someStart = p.someStart || on && !state.On
	p.someStop = p.someStop || !on && state.On
	p.someGoOn = p.someGoOn || on && state.On
	setForm(code, site, on)
	return on != state.On, nil
}

func setForm(code []byte, site image.Address, on bool) {
	form := image.Form(site, on)
	copy(code[1:], form[1:]) // not over a breakpoint
}

// surveySegments makes sure, once, that no site would write outside the region. A pause
// checks the threads that it stops, but with a thread table those are few.
func (t *target) surveySegments() error {
	if t.surveyed || t.threadTable == nil {
		return nil
	}
	// Any other thread gets its GS base as it first comes into Go.
	var ids []int
	for slab := 1; slab < t.threadsUsed(); slab++ {
		if id := t.threadID(slab); id != 0 {
			ids = append(ids, id)
		}
	}
	threads, err := t.process.Survey(ids)
	for _, thread := range threads {
		if _, ours := t.slabOf(thread); !ours {
			return foreignGSError(thread.ID)
		}
	}
	t.surveyed = err == nil
	return err
}

func foreignGSError(thread int) error {
	return branch.WithRemedy(fmt.Errorf("thread %d uses the GS register for itself, and counters need it", thread), "build this program with plain `go`")
}
