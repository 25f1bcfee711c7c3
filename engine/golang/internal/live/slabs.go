package live

import (
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/burst"
	"github.com/branchd/branchd/engine/internal/table"
)

// slabs reads the counters out of a region. It needs nothing of the process, which may be gone.
type slabs struct {
	file  *os.File
	head  image.RegionHead // as it was when opened; only its layout is used
	table *image.Table
	// threadTable is nil if the program has none.
	threadTable      *image.ThreadTable
	traits           image.Traits
	lookedForDerived bool
	// layout is nil until it is needed.
	layout *layout
}

// prepare checks the head against the table, and maps the thread table.
func (s *slabs) prepare() error {
	if uint64(s.table.CounterCount)*8 > s.head.SlabSize {
		return image.ErrDamaged
	}
	return s.mapThreadTable()
}

// counts resolves the difference of two readings. It uses up the second.
func (s *slabs) counts(from, to *reading, whole bool) (branch.Counts, error) {
	caveats := burst.Caveats{
		UnplacedPanics: to.head.UnplacedPanics - min(from.head.UnplacedPanics, to.head.UnplacedPanics),
		Switched:       !whole,
		Shared:         from.head.Sharing > 0 || to.head.EverShared != from.head.EverShared,
	}
	for i, before := range from.values {
		if to.values[i] < before { // the region was cleared in between
			caveats.Switched = true
			continue
		}
		to.values[i] -= before
	}
	resolver := s.newResolver(caveats)
	resolver.From, resolver.To = from.end, to.end
	if s.head.ValueSites > 0 {
		if resolver.Values = s.valuesBetween(from.tables, to.tables); to.head.WithoutValues > 0 {
			resolver.Counts.Notes = append(resolver.Counts.Notes, branch.ValuesPartial.Notef("values are those of the first %d threads only", s.head.ValueThreads).Fix("count less code with --include or --exclude"))
		}
	}
	for _, unit := range s.table.Units {
		if err := resolver.Add(unit.Encoded, to.values[unit.FirstCounter:]); err != nil {
			return branch.Counts{}, err
		}
	}
	return resolver.Counts, nil
}

func (s *slabs) newResolver(caveats burst.Caveats) *table.Resolver {
	resolver := &table.Resolver{Evidence: branch.Exact, To: table.End{InFlight: caveats.InFlight}, UnplacedPanics: caveats.UnplacedPanics}
	if caveats.Shared {
		resolver.Counts.Notes = append(resolver.Counts.Notes, branch.CountsPartial.Notef("the process had more threads than the %d that get counters of their own, so counts are lower bounds", s.head.Slabs-1).Fix("count less code with --include or --exclude"))
	}
	if caveats.Shared || caveats.Switched {
		resolver.Evidence = branch.Partial
	}
	return resolver
}
