package live

import (
	"fmt"
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/driver"
	"github.com/branchd/branchd/engine/internal/region"
	"github.com/branchd/branchd/engine/internal/table"
)

// slabs reads the counters out of a region. It needs nothing of the process, which may be gone.
type slabs struct {
	file  *os.File
	head  image.RegionHead // as it was when opened; only its layout is used
	table *image.Table
}

// A reading is every counter's sum over the threads.
type reading struct {
	values []uint64
	tables valueTables
	head   image.RegionHead
	// skewed says that they moved while they were read.
	skewed bool
}

func (s *slabs) check() error {
	if uint64(s.table.CounterCount)*8 > s.head.SlabSize {
		return image.ErrDamaged
	}
	return nil
}

// newReading is apart from read, so that a paused process need not wait for the allocator.
func (s *slabs) newReading() *reading { return &reading{values: make([]uint64, s.head.SlabSize/8)} }

func (s *slabs) read(r *reading) (err error) {
	clear(r.values)
	err = region.Scan(s.file, image.PageSize, s.head.SlabsEnd(), func(offset int64, words []uint64) {
		for at := int(offset-image.PageSize) / 8 % len(r.values); len(words) > 0; at = 0 {
			sums := r.values[at:min(at+len(words), len(r.values))]
			for i := range sums {
				sums[i] += words[i]
			}
			words = words[len(sums):]
		}
	})
	if err == nil {
		r.tables, err = s.readValues()
	}
	if err == nil {
		r.head, err = image.ReadRegionHead(s.file)
	}
	return err
}

// readRunning reads without a pause, and finds out whether that mattered. Counters only
// grow, so if their total is the same a second time, all stood still in between.
func (s *slabs) readRunning(r *reading) error {
	if err := s.read(r); err != nil {
		return err
	}
	var difference uint64
	for _, value := range r.values {
		difference += value
	}
	err := region.Scan(s.file, image.PageSize, s.head.SlabsEnd(), func(_ int64, words []uint64) {
		for _, word := range words {
			difference -= word
		}
	})
	r.skewed = difference != 0
	return err
}

// counts resolves the difference of two readings. It uses up the second.
func (s *slabs) counts(from, to *reading, whole bool) (branch.Counts, error) {
	doubts := driver.Doubts{
		InFlight: to.head.InFlightSince(from.head),
		Skewed:   from.skewed || to.skewed,
		Switched: !whole,
		Crowded:  from.head.Sharing > 0 || to.head.EverShared != from.head.EverShared,
	}
	for i, before := range from.values {
		if to.values[i] < before { // the region was cleared in between
			doubts.Switched = true
			continue
		}
		to.values[i] -= before
	}
	resolver := s.newResolver(doubts)
	if s.head.ValueSites > 0 {
		if resolver.Values = s.valuesBetween(from.tables, to.tables); to.head.WithoutValues > 0 {
			resolver.Counts.Notes = append(resolver.Counts.Notes, fmt.Sprintf(
				"values are those of the first %d threads only: count less code with --include or --exclude", s.head.ValueThreads))
		}
	}
	for _, unit := range s.table.Units {
		if err := resolver.Add(unit.Encoded, to.values[unit.FirstCounter:]); err != nil {
			return branch.Counts{}, err
		}
	}
	return resolver.Counts, nil
}

func (s *slabs) newResolver(doubts driver.Doubts) *table.Resolver {
	resolver := &table.Resolver{Evidence: branch.Exact, InFlight: doubts.InFlight, Skewed: doubts.Skewed}
	if doubts.Crowded {
		resolver.Counts.Notes = append(resolver.Counts.Notes, fmt.Sprintf(
			"the process had more threads than the %d that get counters of their own, so counts are lower bounds: count less code with --include or --exclude", s.head.Slabs-1))
	}
	if doubts.Crowded || doubts.Switched {
		resolver.Evidence = branch.Partial
	}
	return resolver
}
