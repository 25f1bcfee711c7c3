package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/process"
)

// Mapping and unmapping, which only the process itself can do.

const (
	forCode, forData = unix.PROT_READ | unix.PROT_EXEC, unix.PROT_READ | unix.PROT_WRITE
	private, shared  = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS, unix.MAP_SHARED | unix.MAP_ANONYMOUS
)

func onSpan(number uint64, s image.Span, more ...uint64) process.Call {
	c := process.Call{Number: number, Args: [6]uint64{uint64(s.Start), s.Size()}}
	copy(c.Args[2:], more)
	return c
}

func mmap(s image.Span, rights, kind uint64) process.Call {
	return onSpan(unix.SYS_MMAP, s, rights, kind|unix.MAP_FIXED_NOREPLACE|unix.MAP_NORESERVE, ^uint64(0))
}

// A step is done once, with a borrowed thread.
type step func(*process.Borrowed) error

func calling(c process.Call) step {
	return func(b *process.Borrowed) error {
		_, err := b.Do(c)
		return err
	}
}

// borrowing takes steps, in as few short pauses as it can. Each pause begins with check, before any write.
func (t *target) borrowing(check func(*process.Pause, *process.Borrowed) error, steps ...step) error {
	const longest = 2 * time.Millisecond
	for first := true; first || len(steps) > 0; first = false {
		err := t.paused(func(pause *process.Pause) error {
			stub := image.Span{Start: t.stub, Limit: t.stub + process.StubSize}
			if slices.ContainsFunc(t.positions(pause), func(p position) bool { return p.live && stub.Holds(p.pc) }) {
				return process.ErrBusy
			}
			b, err := pause.Borrow(t.stub, t.starting)
			if err == nil && check != nil {
				err = check(pause, b)
			}
			if err != nil {
				return err
			}
			return b.While(t.memory, func() error {
				for start := time.Now(); len(steps) > 0 && time.Since(start) < longest; steps = steps[1:] {
					if err := steps[0](b); err != nil {
						return err
					}
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// admits refuses a process that could not make some calls.
func admits(calls ...process.Call) func(*process.Pause, *process.Borrowed) error {
	return func(pause *process.Pause, b *process.Borrowed) error {
		if slices.ContainsFunc(pause.Threads, func(t process.Thread) bool { return t.GSBase != 0 }) {
			return errUsesGS
		}
		for _, c := range calls {
			if err := b.Allows(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// callsFor lists those that put an image in and take it out.
func callsFor(i *image.Image) []process.Call {
	first, rest := splitControl(i.Control)
	calls := []process.Call{mmap(i.Scratch, forData, private), mmap(i.Slabs, forData, shared)}
	for _, s := range append([]image.Span{first, rest}, i.Arenas...) {
		calls = append(calls, mmap(s, forCode, private))
	}
	for _, s := range i.Mappings() {
		calls = append(calls, onSpan(unix.SYS_MUNMAP, s))
	}
	return calls
}

// splitControl sets the header's page apart. That is mapped first, and shows whether the rest would be locked into memory.
func splitControl(control image.Span) (first, rest image.Span) {
	return image.Span{Start: control.Start, Limit: control.Start + pageSize}, image.Span{Start: control.Start + pageSize, Limit: control.Limit}
}

// foresee finds most reasons for a refusal before the slow work of planning. It writes nothing.
func (t *target) foresee(some process.Region) error {
	if file, err := t.process.OpenFile(fmt.Sprintf("map_files/%x-%x", some.Start, some.Limit), unix.O_PATH); err == nil {
		file.Close()
	} else if errors.Is(err, os.ErrPermission) && !t.starting {
		return errNoRight
	}
	if err := t.alone(); err != nil {
		return err
	}
	return untilUntraced(func() error {
		return t.paused(func(pause *process.Pause) error {
			b, err := pause.Borrow(t.stub, t.starting)
			if err == nil {
				err = admits(mmap(image.Span{Start: some.Start, Limit: some.Limit}, forCode, private))(pause, b)
			}
			if errors.Is(err, errUsesGS) {
				if regions, _ := t.process.Regions(); hasTraces(regions) { // another branchd has come first
					return nil
				}
			}
			return err
		})
	})
}

// untilUntraced is for pauses that are taken without a turn, and so may meet another branchd's.
func untilUntraced(pause func() error) error {
	for try := 0; ; try++ {
		if err := pause(); !errors.Is(err, process.ErrTraced) || try == 20 {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

var errUsesGS = errors.New("it uses the GS register, which counters need")

// sharing maps memory that branchd can open too.
func (t *target) sharing(span image.Span, rights uint64, file **os.File) step {
	if !t.starting {
		return func(b *process.Borrowed) (err error) {
			if _, err = b.Do(mmap(span, rights, shared)); err == nil {
				*file, err = t.openShared(span)
			}
			return err
		}
	}
	// An ordinary user can open only what has a descriptor.
	return func(b *process.Borrowed) error {
		fd, err := b.Do(process.Call{Number: unix.SYS_MEMFD_CREATE, Args: [6]uint64{b.Name(), unix.MFD_CLOEXEC}})
		if err != nil {
			return err
		}
		if *file, err = t.process.OpenFile(fmt.Sprint("fd/", fd), os.O_RDWR); err == nil {
			err = (*file).Truncate(int64(span.Size()))
		}
		if c := mmap(span, rights, unix.MAP_SHARED); err == nil {
			c.Args[4] = fd
			_, err = b.Do(c)
		}
		_, closeErr := b.Do(process.Call{Number: unix.SYS_CLOSE, Args: [6]uint64{fd}})
		return errors.Join(err, closeErr)
	}
}

// dropAnchor makes the first change to a process, and so first looks for all that would stop the rest.
func (t *target) dropAnchor(i *image.Image) error {
	status, err := t.process.Status()
	if err != nil {
		return err
	}
	regions, err := t.process.Regions()
	if err != nil {
		return err
	}
	span, found := image.NewSpace(regions, status.Heap).Anywhere(pageSize)
	if !found {
		return errors.New("it has no free addresses for counters")
	}
	// It looks like an anchor only once no fork can inherit it.
	keep, finish := onSpan(unix.SYS_MADVISE, span, unix.MADV_DONTFORK), onSpan(unix.SYS_MPROTECT, span, unix.PROT_NONE)
	admitted := admits(append(callsFor(i), mmap(span, unix.PROT_READ, shared), keep, finish)...)
	errRace := errors.New("another branchd came first")
	steps := []step{t.sharing(span, unix.PROT_READ, &t.anchor), calling(keep), calling(finish)}
	// Only one branchd can pause a process at a time, and so there is only ever one anchor.
	err = untilUntraced(func() error {
		if t.anchor != nil {
			steps = steps[len(steps)-2:]
		}
		return t.borrowing(func(pause *process.Pause, b *process.Borrowed) error {
			if regions, _ = t.process.Regions(); slices.ContainsFunc(regions, isAnchor) { // an exit shows below
				return errRace
			}
			return admitted(pause, b)
		}, steps...)
	})
	if errors.Is(err, errRace) {
		t.close()
		t.anchor = nil
		return t.open(regions)
	}
	return err
}

// install leaves an image in the process, switched off.
func (t *target) install(i *image.Image) error {
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) // this clock always exists
	h := i.Header(rand.Uint64(), uint64(sinceBoot.Nano()/1e7))
	before, err := t.process.Status()
	if err != nil {
		return err
	}
	if _, err := t.anchor.WriteAt(image.Bytes(i.Control), controlField); err != nil {
		return err
	}
	t.control = i.Control.Start
	var slabs *os.File
	first, rest := splitControl(i.Control)
	steps := []step{
		calling(mmap(first, forCode, private)),
		func(*process.Borrowed) error {
			if now, _ := t.process.Status(); now.Locked > before.Locked { // an exit shows below
				return errors.New("it locks all its memory, and would lock all that counters only reserve")
			}
			_, err := t.memory.WriteAt(image.Bytes(h), int64(t.control))
			return err
		},
		calling(mmap(rest, forCode, private)),
		t.sharing(i.Slabs, forData, &slabs), calling(mmap(i.Scratch, forData, private)),
	}
	for _, arena := range i.Arenas {
		steps = append(steps, calling(mmap(arena, forCode, private)))
	}
	if i.Derives && !i.Go { // whose hook sees every signal
		steps = append(steps, t.seeingHandlers(i, before.Caught)...)
	}
	err = t.borrowing(admits(callsFor(i)...), steps...)
	if errno := unix.Errno(0); errors.As(err, &errno) && errno != unix.EIO {
		err = branch.WithRemedy(fmt.Errorf("it may not map memory for counters (%w)", err), "see whether SELinux, or a limit on its memory, forbids that")
	}
	for _, piece := range i.Pieces {
		if err == nil {
			err = t.memory.Fill(piece.Bytes, piece.At)
		}
	}
	if err == nil {
		err = t.memory.Fill(image.Bytes(image.Off), t.control+image.StateAt)
	}
	if err != nil && slabs != nil {
		slabs.Close()
	} else if err == nil {
		t.adopt(i.Record, h, slabs)
	}
	return err
}

var errUnseenHandler = errors.New("a signal's handler is not counted")

// seeingHandlers fails unless each handler takes its thread out of the copy. Any other could
// leave by longjmp, and what is derived would then be wrong.
func (t *target) seeingHandlers(i *image.Image, caught uint64) (steps []step) {
	const ofLibc, setSize = 3 << 31, 8 // for cancellation and setuid
	for signal := range uint64(64) {
		if caught&^ofLibc>>signal&1 == 0 {
			continue
		}
		steps = append(steps, func(b *process.Borrowed) error {
			handler := make([]byte, 8)
			_, err := b.Do(process.Call{Number: unix.SYS_RT_SIGACTION, Args: [6]uint64{signal + 1, 0, uint64(i.Scratch.Start), setSize}})
			if err == nil {
				err = t.memory.Read(handler, i.Scratch.Start)
			}
			// 0 and 1 are no handler, as when it has just been removed.
			if at := process.Address(binary.LittleEndian.Uint64(handler)); errors.Is(err, process.ErrFiltered) || at > 1 && !i.SeesSignals(at) {
				return errUnseenHandler
			}
			return err
		})
	}
	return steps
}

// remove takes out an image that is off or unfinished, and a stub that was left.
func (t *target) remove() error {
	h, err := t.refresh()
	if err != nil || h != nil && h.State != image.Off && h.State != image.Unfinished {
		return err
	}
	regions, err := t.process.Regions()
	if err != nil {
		return err
	}
	control := t.intended()
	spans := []image.Span{{Start: control.Start, Limit: control.Start + pageSize}}
	var steps []step
	if h != nil {
		spans = append(h.Mappings[:], image.Span{Start: t.control, Limit: t.control + pageSize})
		if h.State == image.Off {
			steps = append(t.givingBackPages(regions), func(*process.Borrowed) error { return t.setState(image.Unfinished) })
		}
	}
	// The header goes last. An address that could not be had is the process's own.
	slices.Reverse(spans)
	for _, s := range spans {
		if slices.ContainsFunc(regions, func(r process.Region) bool { return r.Start == s.Start && r.Limit == s.Limit }) {
			steps = append(steps, calling(onSpan(unix.SYS_MUNMAP, s)))
		}
	}
	stub := make([]byte, process.StubSize)
	if err := t.memory.Read(stub, t.stub); err != nil || len(steps) == 0 && !process.IsStub(stub) {
		return err
	}
	if err = t.borrowing(nil, steps...); err == nil && t.anchor != nil {
		_, err = t.anchor.WriteAt(image.Bytes(image.Span{}), controlField)
	}
	return err
}

// givingBackPages has the process share its code with the file again, where that is the same.
func (t *target) givingBackPages(regions []process.Region) (steps []step) {
	for i := range t.in.Modules {
		m := &t.in.Modules[i]
		pages := image.Span{Start: (m.Code().Start + pageSize - 1) / pageSize * pageSize, Limit: m.Code().Limit / pageSize * pageSize}
		if pages.Start >= pages.Limit || !slices.Contains(regions, process.Region{Mapping: m.Mapping, Rights: "r-xp"}) {
			continue
		}
		text := make([]byte, m.Text.Count)
		clear(text) // which takes its faults out of the pause
		steps = append(steps, func(b *process.Borrowed) error {
			if t.memory.Read(text, m.Text.At) != nil || image.Checksum(text) != m.Checksum {
				return nil
			}
			if _, err := b.Do(onSpan(unix.SYS_MADVISE, pages, unix.MADV_DONTNEED)); errors.Is(err, process.ErrBusy) {
				return err
			}
			return nil // pages that are locked, or a call that is filtered, cost only memory
		})
	}
	return steps
}

// undo is for a process whose counters nobody holds.
func (t *target) undo() error {
	h, err := t.refresh()
	if h != nil && (h.State == image.On || h.State == image.Switching) {
		_, err = t.switchOff()
	}
	if err != nil {
		return err
	}
	return t.remove()
}
