package live

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/internal/process"
)

// mapThreadTable leaves s.threadTable nil if the program has none.
func (s *slabs) mapThreadTable() error {
	if s.head.ThreadTable == 0 {
		return nil
	}
	// The region is sealed against shrinking, so no access can raise SIGBUS.
	if info, err := s.file.Stat(); err != nil || uint64(info.Size()) < s.head.ThreadTable+uint64(image.ThreadTableSize) {
		return image.ErrDamaged
	}
	mapped, err := unix.MmapPtr(int(s.file.Fd()), int64(s.head.ThreadTable), nil, uintptr(image.ThreadTableSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	s.threadTable = (*image.ThreadTable)(mapped)
	s.traits = s.threadTable.Traits
	return nil
}

func (s *slabs) unmapThreadTable() {
	if s.threadTable != nil {
		_ = unix.MunmapPtr(unsafe.Pointer(s.threadTable), uintptr(image.ThreadTableSize)) // it fails only for a bad address
		s.threadTable = nil
	}
}

// threadsUsed is the number of slabs that ever had an owner, the shared one included.
func (s *slabs) threadsUsed() int {
	return int(min(atomic.LoadUint32(&s.threadTable.ThreadsUsed), s.head.Slabs))
}

func (s *slabs) sequence(slab int) uint64 {
	return atomic.LoadUint64(&s.threadTable.Threads[slab].Sequence)
}

func (s *slabs) threadID(slab int) int {
	return int(int32(atomic.LoadUint64(&s.threadTable.Threads[slab].ID)))
}

func isAwake(sequence uint64) bool { return sequence%2 == 1 }

// A pause is the process at one instant.
type pause struct {
	*process.Pause
	// head is the region's, and owners has the stopped threads by their slabs, if it is gated.
	head   image.RegionHead
	owners map[int]process.Thread
	// foreignGS is a stopped thread whose GS base is not branchd's, or 0.
	foreignGS int
}

var errMissedThread = errors.New("a thread that is awake was not stopped")

// whilePaused calls work while no site can run. With a thread table it stops only the threads that are awake.
func (t *target) whilePaused(work func(*pause) error) (process.Held, error) {
	var gate *process.Gate
	awake := map[int]uint64{} // the sequence number of each one's slab
	if t.threadTable != nil {
		gate = &process.Gate{Word: &t.threadTable.Gate, Awake: func() ([]int, bool) { return t.listAwake(awake) }}
	}
	look := func(stopped *process.Pause) (err error) {
		p := t.newPause(stopped)
		if p.head, err = image.ReadRegionHead(t.file); err != nil {
			return err
		}
		for slab, sequence := range awake {
			// One that has rested since cannot pass the gate.
			if _, found := p.owners[slab]; p.Gated && !found && t.sequence(slab) == sequence {
				return errMissedThread
			}
		}
		return work(p)
	}
	held, err := t.process.WhilePaused(gate, look)
	if errors.Is(err, errMissedThread) {
		again, err := t.process.WhilePaused(nil, look)
		return held.Plus(again), err
	}
	return held, err
}

func (t *target) listAwake(awake map[int]uint64) (ids []int, known bool) {
	clear(awake)
	if head, err := image.ReadRegionHead(t.file); err != nil || head.Sharing > 0 {
		return nil, false
	}
	for slab := 1; slab < t.threadsUsed(); slab++ {
		sequence, id := t.sequence(slab), t.threadID(slab)
		if isAwake(sequence) {
			awake[slab] = sequence
		}
		if id != 0 && (isAwake(sequence) || t.traits&image.RunsAtRest != 0) {
			ids = append(ids, id)
		}
	}
	return ids, true
}

func (t *target) newPause(stopped *process.Pause) *pause {
	p := &pause{Pause: stopped, owners: make(map[int]process.Thread, len(stopped.Threads))}
	for _, thread := range stopped.Threads {
		if slab, ours := t.slabOf(thread); !ours {
			p.foreignGS = thread.ID
		} else if stopped.Gated { // only then is it no thread that has merely inherited the base
			p.owners[slab] = thread
		}
	}
	return p
}

// slabOf returns the slab that a thread's sites write to, or -1 before it has one. It
// gives false if the program has set the GS base itself, so that they would write anywhere.
func (t *target) slabOf(thread process.Thread) (slab int, ours bool) {
	if thread.GSBase == 0 {
		return -1, true
	}
	offset := thread.GSBase + uint64(t.table.Counters) + t.bias - (t.head.Self + image.PageSize)
	return int(offset / t.head.SlabSize), offset%t.head.SlabSize == 0 && offset/t.head.SlabSize < uint64(t.head.Slabs)
}
