package routine

import (
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/x86"
)

// Encloses returns, for the ways of conditional jumps, the ELF addresses that are reached only
// through each. It gives none for a routine in which they would take far more room than the code.
func (r *Routine) Encloses() map[Way][]branch.LineRange {
	t := r.dominators()
	// The innermost way that encloses each instruction, as the instruction that it leads to.
	inner, ways := make([]int, len(r.Code)), map[int]Way{}
	for _, i := range t.order {
		if inner[i] = -1; i == r.Entry {
			continue
		}
		from := t.parent[i]
		side := slices.Index(r.To[from][:], i)
		if inner[i] = inner[from]; r.Code[from].Kind == x86.Conditional && !r.Check[from] && side >= 0 && t.enteredOnce(i) {
			inner[i], ways[i] = i, Way{from, side}
		}
	}
	ranges, room := map[Way][]branch.LineRange{}, 16*len(r.Code)
	for first := 0; first < len(r.Code); {
		end := first + 1
		if t.rank[first] < 0 {
			first = end
			continue
		}
		// What is not reached, such as padding, goes with the code before it.
		for end < len(r.Code) && r.Code[end].Address == r.Code[end-1].Next() && (t.rank[end] < 0 || inner[end] == inner[first]) {
			end++
		}
		span := branch.LineRange{First: int(r.Code[first].Address), Last: int(r.Code[end-1].Next()) - 1}
		for at := inner[first]; at >= 0; at = inner[t.parent[at]] {
			if have := ranges[ways[at]]; len(have) > 0 && have[len(have)-1].Last+1 == span.First {
				have[len(have)-1].Last = span.Last
			} else if ranges[ways[at]], room = append(have, span), room-1; room < 0 {
				return nil
			}
		}
		first = end
	}
	return ranges
}

// A dominatorTree has the instructions that are reached in reverse postorder. rank is -1 for the others.
type dominatorTree struct {
	order, rank, parent []int
	from                [][]int
}

// dominators is the algorithm of Cooper, Harvey and Kennedy.
func (r *Routine) dominators() *dominatorTree {
	t := r.postorder()
	slices.Reverse(t.order)
	for rank, i := range t.order {
		t.rank[i] = rank
	}
	t.parent[r.Entry] = r.Entry
	for changed := true; changed; {
		changed = false
		for _, i := range t.order[1:] {
			parent := -1
			for _, from := range t.from[i] {
				if t.parent[from] >= 0 {
					parent = t.common(parent, from)
				}
			}
			changed, t.parent[i] = changed || t.parent[i] != parent, parent
		}
	}
	return t
}

func (r *Routine) postorder() *dominatorTree {
	n := len(r.Code)
	t := &dominatorTree{rank: slices.Repeat([]int{-1}, n), parent: slices.Repeat([]int{-1}, n), from: make([][]int, n)}
	// Of many tables, two are enough to show that no one of them leads to an orphan.
	tables := 0
	var visit func(int)
	visit = func(i int) {
		t.rank[i] = 0
		successors := r.To[i][:]
		if r.Code[i].Kind == x86.IndirectJump && tables < 2 {
			successors, tables = r.orphans, tables+1
		}
		for _, next := range successors {
			if next < 0 {
				continue
			}
			if t.from[next] = append(t.from[next], i); t.rank[next] < 0 {
				visit(next)
			}
		}
		t.order = append(t.order, i)
	}
	visit(r.Entry)
	return t
}

// common returns the nearest dominator of two instructions, or b if a is -1.
func (t *dominatorTree) common(a, b int) int {
	for a >= 0 && a != b {
		if t.rank[a] > t.rank[b] {
			a = t.parent[a]
		} else {
			b = t.parent[b]
		}
	}
	return b
}

// enteredOnce reports whether all ways to an instruction but one come from what it dominates.
func (t *dominatorTree) enteredOnce(i int) bool {
	entries := 0
	for _, from := range t.from[i] {
		if t.common(i, from) != i {
			entries++
		}
	}
	return entries == 1
}
