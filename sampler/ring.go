package sampler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/elastic/go-perf"
	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/perfrecord"
)

// A ring is a perf ring buffer. The kernel maps inherited events only CPU by CPU,
// so there is one for each, shared by all threads. It belongs to an idle event on
// branchd itself, and so outlives any thread of the target.
type ring struct {
	owner   *perf.Event
	fd, cpu int
	kind    ringKind
	layout  perfrecord.Layout // which all its events share
	raw     perf.RawRecord
	// stackCopy is how many bytes of the stack a sample carries, to be unwound.
	stackCopy uint32
}

type ringKind struct {
	pages            int  // of 4 KiB, whatever the machine's are
	samples, changes bool // what it carries
	urgent           bool // wakes the reader for each record, not only when half full
}

// size is in bytes.
func (k ringKind) size() int { return max(k.pages*(4<<10), os.Getpagesize()) }

// Rings of these sizes fit together in the 516 KiB a CPU that any user may lock.
const samplePages, changePages, branchPages = 64, 32, 16

// Where more may be locked, a ring of samples grows, up to a size for each and one for all.
const maxSamplePages, maxPagesInAll = 1024, 8192

// changeRingPages is the size of a ring that carries only changes. Each process has one for
// each CPU, so those that last get less as CPUs grow many. A full one only causes a Gap.
func (s *Sampler) changeRingPages() int {
	const fewest, inAll = 4, 256
	pages := changePages
	for s.Continuous && pages > fewest && pages*len(s.cpus.list) > inAll {
		pages /= 2
	}
	return pages
}

// openRings adds a ring for each CPU, as large as the limit on locked memory allows.
func (s *Sampler) openRings(kind ringKind) error {
	rings, err := s.newRings(kind)
	s.rings = append(s.rings, rings...)
	return err
}

func (s *Sampler) newRings(kind ringKind) ([]*ring, error) {
	cpus := s.cpus.list
	for kind.pages >= samplePages && kind.pages < maxSamplePages && 2*kind.pages*len(cpus) <= maxPagesInAll {
		kind.pages *= 2
	}
	for {
		rings, err := openRingsOn(cpus, kind)
		for _, r := range rings {
			// As much as lets the ring hold a second of samples, or a quarter of that if it can wake its reader.
			share := kind.size() / int(time.Second/s.clock.interval)
			if !s.Continuous {
				share *= 4
			}
			r.stackCopy = uint32(min(max(share-ordinarySample, topBytes), maxStackCopy) &^ 7)
		}
		if !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOMEM) {
			return rings, err
		}
		if kind.pages /= 2; kind.pages < 2 {
			return nil, branch.WithRemedy(fmt.Errorf("no memory can be locked for a perf ring (%w)", err), "raise `ulimit -l`, or end this user's other profilers")
		}
	}
}

func openRingsOn(cpus []int, kind ringKind) ([]*ring, error) {
	var rings []*ring
	for _, cpu := range cpus {
		r, err := openRing(cpu, kind)
		if err != nil {
			for _, r := range rings {
				r.close()
			}
			return nil, err
		}
		rings = append(rings, r)
	}
	return rings, nil
}

func openRing(cpu int, kind ringKind) (*ring, error) {
	attr := &perf.Attr{
		Label:   "ring",
		Type:    perf.SoftwareEvent,
		Config:  unix.PERF_COUNT_SW_DUMMY,
		ClockID: unix.CLOCK_MONOTONIC,
		Options: perf.Options{Disabled: true, ExcludeKernel: true, ExcludeHypervisor: true, UseClockID: true},
	}
	if kind.urgent {
		attr.SetWakeupWatermark(1)
	}
	owner, err := perf.Open(attr, os.Getpid(), cpu, nil)
	if err != nil {
		return nil, err
	}
	r := &ring{owner: owner, cpu: cpu, kind: kind}
	if r.fd, err = owner.FD(); err == nil {
		err = owner.MapRingNumPages(kind.size() / os.Getpagesize())
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// drain visits the queued records without waiting. A body is valid during its visit.
func (r *ring) drain(visit func(kind uint32, misc uint16, body []byte)) {
	if !r.owner.HasRecord() {
		return
	}
	expired, cancel := context.WithDeadline(context.Background(), time.Time{})
	defer cancel()
	// One ringful at most, so that a busy writer cannot keep the reader here.
	for left := r.kind.size(); left > 0 && r.owner.ReadRawRecord(expired, &r.raw) == nil; {
		left -= int(r.raw.Header.Size)
		visit(uint32(r.raw.Header.Type), r.raw.Header.Misc, r.raw.Data)
	}
}

func (r *ring) close() { r.owner.Close() }
