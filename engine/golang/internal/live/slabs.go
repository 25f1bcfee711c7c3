package live

import (
	"fmt"
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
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
	head   image.RegionHead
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
		r.head, err = image.ReadRegionHead(s.file)
	}
	return err
}

// counts resolves the difference of two readings. It uses up the second.
func (s *slabs) counts(from, to *reading, whole bool) (branch.Counts, error) {
	resolver := table.Resolver{Evidence: branch.Exact}
	if from.head.Sharing > 0 || to.head.EverShared != from.head.EverShared {
		whole = false
		resolver.Counts.Notes = append(resolver.Counts.Notes, fmt.Sprintf(
			"the process had more threads than the %d that get counters of their own, so counts are lower bounds: count less code with --include or --exclude", s.head.Slabs-1))
	}
	for i, before := range from.values {
		if to.values[i] < before { // the region was cleared in between
			whole = false
			continue
		}
		to.values[i] -= before
	}
	if !whole {
		resolver.Evidence = branch.Partial
	}
	for _, unit := range s.table.Units {
		if err := resolver.Add(unit.Encoded, to.values[unit.FirstCounter:]); err != nil {
			return branch.Counts{}, err
		}
	}
	return resolver.Counts, nil
}
