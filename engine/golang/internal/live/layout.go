package live

import (
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/table"
)

// A layout tells which counters are which function's.
type layout struct {
	functions [][]int
	// owners has each counter's function, or -1.
	owners []int32
	// unitEnds has, for each unit, the number of functions up to its end.
	unitEnds []int
}

func (s *slabs) functionLayout() (_ *layout, err error) {
	if s.layout == nil {
		s.layout, err = readLayout(s.table)
	}
	return s.layout, err
}

func readLayout(program *image.Table) (*layout, error) {
	var resolver table.Resolver // one for all, so that it bounds their size together
	l := &layout{owners: slices.Repeat([]int32{-1}, program.CounterCount)}
	for _, unit := range program.Units {
		resolver.Counts = branch.Counts{}
		links, err := resolver.Link(unit.Encoded)
		if err != nil {
			return nil, err
		}
		for _, counters := range links.Functions {
			own := make([]int, len(counters))
			for i, counter := range counters {
				if own[i] = unit.FirstCounter + int(counter); own[i] >= len(l.owners) || l.owners[own[i]] >= 0 {
					return nil, image.ErrDamaged
				}
				l.owners[own[i]] = int32(len(l.functions))
			}
			l.functions = append(l.functions, own)
		}
		l.unitEnds = append(l.unitEnds, len(l.functions))
	}
	return l, nil
}

// derives reports whether the program has derived counts. One without a thread table does not say.
func (s *slabs) derives() bool {
	if s.threadTable == nil && !s.lookedForDerived {
		s.lookedForDerived = true
		for _, unit := range s.table.Units {
			if links, err := new(table.Resolver).Link(unit.Encoded); err != nil || links.Derives {
				s.traits |= image.Derives
				break
			}
		}
	}
	return s.traits&image.Derives != 0
}
