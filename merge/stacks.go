package merge

import (
	"encoding/binary"
	"fmt"

	"github.com/branchd/branchd/branch"
)

// A stackSet adds up equal stacks of different profiles. The zero set is empty.
type stackSet struct {
	byAddress   bool
	stacks      []branch.Stack
	stackIDs    map[string]int
	locations   []*branch.Location
	locationIDs map[string]int
	kernelIDs   map[string]uint64
	tasks       taskSet
}

func (s *stackSet) add(stacks []branch.Stack) {
	if s.stackIDs == nil {
		s.stackIDs, s.locationIDs, s.kernelIDs = map[string]int{}, map[string]int{}, map[string]uint64{}
	}
	ids := map[*branch.Location]int{}
	tasks := s.tasks.admit(stacks)
	var key []byte
	for _, stack := range stacks {
		task := tasks[stack.Task]
		stack.Task = task.Task
		key = binary.AppendUvarint(binary.AppendUvarint(key[:0], task.id), uint64(len(stack.Kernel)))
		for _, name := range stack.Kernel {
			key = binary.AppendUvarint(key, s.kernelID(name))
		}
		for i, location := range stack.Locations {
			id, known := ids[location]
			if !known {
				id = s.locationID(location)
				ids[location] = id
			}
			stack.Locations[i] = s.locations[id]
			key = binary.AppendUvarint(key, uint64(id))
		}
		if id, known := s.stackIDs[string(key)]; known {
			s.stacks[id].Count = addCounts(s.stacks[id].Count, stack.Count)
			s.stacks[id].CPU += stack.CPU
			continue
		}
		s.stackIDs[string(key)] = len(s.stacks)
		s.stacks = append(s.stacks, stack)
	}
}

func (s *stackSet) kernelID(name string) uint64 {
	if s.kernelIDs[name] == 0 {
		s.kernelIDs[name] = uint64(len(s.kernelIDs) + 1)
	}
	return s.kernelIDs[name]
}

func (s *stackSet) locationID(l *branch.Location) int {
	// Runtime addresses differ between processes, and file offsets do not.
	m := branch.Mapping{}
	if l.Mapping != nil {
		m = *l.Mapping
	}
	key := fmt.Appendf(nil, "%q %q", m.File, m.BuildID)
	// Stacks that differ only within a line are one. Else each profile would bring new
	// ones without end: a line has many addresses, and compiled JavaScript moves.
	if l.Unnamed() || s.byAddress && m.File != "" {
		key = fmt.Appendf(key, " %x", l.Address-m.Start+m.Offset)
	}
	for _, f := range l.Frames {
		key = fmt.Appendf(key, " %q %q %q %d %d", f.Function, f.Symbol, f.File, f.Line, f.StartLine)
	}
	id, known := s.locationIDs[string(key)]
	if !known {
		id = len(s.locations)
		s.locationIDs[string(key)] = id
		s.locations = append(s.locations, l)
	}
	return id
}
