// Package autofdo writes one binary's branch records as the unsymbolized profile
// that llvm-profgen reads. It knows nothing of sources or of counters.
//
// The text has two lists, each after its length: the fall-through ranges as
// "first-last:count", and the taken branches as "from->to:count". Addresses are in
// hex, and count from the page on which the binary's first executable segment begins.
package autofdo

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/branchd/branchd/branch"
)

// outside is the ELF address that llvm-profgen gives all code in other files. A
// call from there still counts as an entry of the function that it reaches.
const outside = 1

// A pair is the two ends of a range or of a branch, as ELF addresses.
type pair struct{ from, to uint64 }

// Write writes the records of one mapped file. binary is its path or base name in the
// profile, its build id, or the path of a copy; empty means the one with most records.
func Write(w io.Writer, p *branch.Profile, binary string) error {
	chosen, err := choose(p, binary)
	if err != nil {
		return err
	}
	ranges, branches := map[pair]uint64{}, map[pair]uint64{}
	for _, r := range p.Samples.Branches.Ranges {
		switch from := chosen.holds(r.From); {
		case !chosen.holds(r.To):
		case from && r.FallThrough:
			ranges[pair{r.From.Address, r.To.Address}] += r.Count
		case from:
			branches[pair{r.From.Address, r.To.Address}] += r.Count
		case !r.FallThrough:
			branches[pair{outside, r.To.Address}] += r.Count
		}
	}
	out := bufio.NewWriter(w)
	writeList(out, ranges, "-", chosen.base)
	writeList(out, branches, "->", chosen.base)
	return out.Flush()
}

func writeList(out *bufio.Writer, counts map[pair]uint64, separator string, base uint64) {
	fmt.Fprintln(out, len(counts))
	for _, p := range slices.SortedFunc(maps.Keys(counts), func(a, b pair) int {
		return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	}) {
		// For outside this wraps around, and wraps back when the reader adds the base.
		fmt.Fprintf(out, "%x%s%x:%d\n", p.from-base, separator, p.to-base, counts[p])
	}
}
