package live

import (
	"maps"
	"math/rand/v2"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/region"
	"github.com/branchd/branchd/engine/internal/table"
)

// A reading is every counter's sum over the threads.
type reading struct {
	values []uint64
	tables valueTables
	head   image.RegionHead
	end    table.End
}

// Keep returns a copy that outlasts the counts, which use up the reading itself.
func (r *reading) Keep() engine.Reading {
	r.end.Seam = &table.Seam{ID: rand.Uint64()}
	kept := *r
	kept.values = slices.Clone(r.values)
	return &kept
}

// newReading is apart from read, so that a paused process need not wait for the allocator.
func (s *slabs) newReading() *reading { return &reading{values: make([]uint64, s.head.SlabSize/8)} }

// scan visits the written parts of some slabs, as words and the index of the first in its slab.
func (s *slabs) scan(first, end int, visit func(at int, words []uint64)) error {
	size := int64(s.head.SlabSize)
	return region.Scan(s.file, image.PageSize+int64(first)*size, image.PageSize+int64(end)*size, func(offset int64, words []uint64) {
		for at := int((offset - image.PageSize) % size / 8); len(words) > 0; at = 0 {
			n := min(len(words), int(size/8)-at)
			visit(at, words[:n])
			words = words[n:]
		}
	})
}

func (r *reading) add(at int, words []uint64) {
	sums := r.values[at:][:len(words)]
	for i, word := range words {
		sums[i] += word
	}
}

// read is for counters that stand still, or need not.
func (s *slabs) read() (*reading, error) {
	r := s.newReading()
	if err := s.scan(0, int(s.head.Slabs), r.add); err != nil {
		return nil, err
	}
	return r, s.readRest(r)
}

func (s *slabs) readRest(r *reading) (err error) {
	if r.tables, err = s.readValues(); err == nil {
		r.head, err = image.ReadRegionHead(s.file)
	}
	return err
}

// readEnded is for a program that has ended.
func (s *slabs) readEnded() (*reading, error) {
	r, err := s.read()
	if err == nil {
		r.end.InFlight.Anywhere = s.goroutinesAtEnd(r.head)
	}
	return r, err
}

// readRunning reads without a pause. Counters only grow, so at an instant just after,
// each was no higher than a second reading finds it. The difference widens its function's bound.
func (s *slabs) readRunning() (*reading, error) {
	r, err := s.read()
	if err != nil || !s.derives() {
		return r, err
	}
	later, err := s.read()
	if err != nil {
		return nil, err
	}
	l, err := s.functionLayout()
	if err != nil {
		return nil, err
	}
	r.end.InFlight = table.InFlight{Anywhere: later.head.Goroutines, In: map[int]uint64{}}
	for counter, function := range l.owners {
		if moved := later.values[counter] - min(r.values[counter], later.values[counter]); moved > 0 && function >= 0 {
			r.end.InFlight.In[int(function)] += moved
		}
	}
	return r, nil
}

// touched is how many bytes of the region have been written.
func (s *slabs) touched() int64 {
	var stat unix.Stat_t
	_ = unix.Fstat(int(s.file.Fd()), &stat) // it cannot fail for an open memfd
	return stat.Blocks * 512
}

// A snapshot is a reading at one instant, in the making. A slab stands still while its
// thread rests, so most can be read before the pause, which then reads only those that woke.
type snapshot struct {
	*slabs
	reading *reading
	early   map[int]earlySlab
}

type earlySlab struct {
	sequence uint64
	parts    []slabPart
}

type slabPart struct {
	at    int
	words []uint64
}

func (s *slabs) beginSnapshot() (*snapshot, error) {
	const worthIt, mostCopied = 1 << 20, 64 << 20
	shot := &snapshot{s, s.newReading(), map[int]earlySlab{}}
	if s.threadTable == nil || s.traits&image.RunsAtRest != 0 || s.touched() < worthIt {
		return shot, nil
	}
	for slab, copied := 1, 0; slab < s.threadsUsed() && copied < mostCopied; slab++ {
		early := earlySlab{sequence: s.sequence(slab)}
		if isAwake(early.sequence) {
			continue
		}
		err := s.scan(slab, slab+1, func(at int, words []uint64) {
			early.parts, copied = append(early.parts, slabPart{at, slices.Clone(words)}), copied+8*len(words)
		})
		if err != nil {
			return nil, err
		}
		shot.early[slab] = early
	}
	return shot, nil
}

// take is the part that needs the pause.
func (s *snapshot) take(p *pause) error {
	add := func(at int, words []uint64) {
		s.reading.add(at, words)
		p.Progress()
	}
	first := 0
	for _, slab := range slices.Sorted(maps.Keys(s.early)) {
		if s.sequence(slab) != s.early[slab].sequence {
			delete(s.early, slab)
			continue
		}
		if err := s.scan(first, slab, add); err != nil {
			return err
		}
		first = slab + 1
	}
	return s.scan(first, int(s.head.Slabs), add)
}

func (s *snapshot) finish() (*reading, error) {
	for _, early := range s.early {
		for _, part := range early.parts {
			s.reading.add(part.at, part.words)
		}
	}
	return s.reading, s.readRest(s.reading)
}
