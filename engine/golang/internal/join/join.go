// Package join works out which outcomes the conditional jumps of a prepared program
// decide. The compiler inverts, copies and threads conditions, so neither a jump's line
// nor its sense says that. The sites do: each stands at the start of an outcome.
//
// A decision is joined only if, in all the functions that were observed, each execution
// of it passes exactly one labelled way of a jump. Anything less would skew its bias.
package join

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/flowgraph"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
)

// maxTime bounds the work that one file can cause. A sound one takes a small part of it.
const maxTime = 20 * time.Second

// Jumps sets the Leads and Implies of a program's jumps.
func Jumps(file *os.File, jumps []branch.Jump) {
	if len(jumps) == 0 {
		return
	}
	p := openProgram(file)
	if p == nil {
		return
	}
	sorted := make([]*branch.Jump, len(jumps))
	for i := range jumps {
		sorted[i] = &jumps[i]
	}
	slices.SortFunc(sorted, func(a, b *branch.Jump) int { return compareAddress(a, b.At.Address) })
	reader := p.symbols.CodeReader()
	found := map[*branch.Jump][2][]label{}
	for start := time.Now(); len(sorted) > 0; {
		if time.Since(start) > maxTime {
			return
		}
		offset, _ := p.symbols.OffsetOf(object.Address(sorted[0].At.Address))
		code, err := reader.FunctionAt(offset)
		n, _ := slices.BinarySearchFunc(sorted, uint64(code.Address)+uint64(len(code.Bytes)), compareAddress)
		if err == nil {
			p.labelFunction(code, sorted[:n], found)
		}
		sorted = sorted[max(n, 1):]
	}
	for j, sides := range found {
		for side, labels := range sides {
			for _, label := range labels {
				switch {
				case label.uncertain:
				case !label.implied && j.Leads[side] == branch.Step{}:
					j.Leads[side] = label.step()
				case j.Observed.Evidence == branch.LBR:
					j.Implies[side] = append(j.Implies[side], label.step())
				}
			}
		}
	}
}

func compareAddress(j *branch.Jump, address uint64) int { return cmp.Compare(j.At.Address, address) }

func (p *program) labelFunction(code symbol.Code, jumps []*branch.Jump, found map[*branch.Jump][2][]label) {
	first, _ := slices.BinarySearch(p.table.Sites, code.Address)
	end, _ := slices.BinarySearch(p.table.Sites, code.Address+image.Address(len(code.Bytes)))
	if first == end {
		return
	}
	decoded, err := x86.Decode(code.Bytes, code.Address)
	if err != nil {
		return
	}
	g := p.newGraph(decoded, p.table.Sites[first:end])
	l := labels{}
	g.labelHeads(p, l)
	g.labelBySites(l)

	for _, j := range jumps {
		i, ok := decoded.Index(object.Address(j.At.Address))
		// Probes watch each jump for a time of its own, so those of two jumps do not add up.
		if ok && (j.Observed.Evidence == branch.LBR || l.decidesAlone(i, p)) {
			found[j] = [2][]label{l[way{From: i, Side: 0}], l[way{From: i, Side: 1}]}
		}
	}
}

// A way is an edge out of a conditional jump.
type way = flowgraph.Edge

// A label says that an outcome follows each time that a way is gone.
type label struct {
	outcome
	// implied is set if another outcome's site comes first.
	implied bool
}

// labels are those of one function.
type labels map[way][]label

// decidesAlone reports whether a jump stands for all executions of a decision in the program.
func (l labels) decidesAlone(jump int, p *program) bool {
	taken, passed := l[way{From: jump, Side: 0}], l[way{From: jump, Side: 1}]
	if len(taken) == 0 || len(passed) == 0 || taken[0].decision != passed[0].decision || p.isCopied(taken[0].decision) {
		return false
	}
	for w, others := range l {
		if w.From != jump && slices.ContainsFunc(others, func(other label) bool { return other.decision == taken[0].decision }) {
			return false
		}
	}
	return true
}
