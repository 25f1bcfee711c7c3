package feedback

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/report/feedback/internal/flow"
)

// AutoFDO writes the unsymbolized profile that llvm-profgen reads, and returns remarks for the user.
//
// The text has two lists, each after its length: the fall-through ranges as
// "first-last:count", and the taken branches as "from->to:count". Addresses are in
// hex, and count from the page on which the binary's first executable segment begins.
func AutoFDO(w io.Writer, p *branch.Profile, o Options) (notes []string, err error) {
	b, err := choose(p, o.Binary)
	if err != nil {
		return nil, err
	}
	ranges, taken := b.records(p)
	notes = b.notes("branch records")
	// Records need no copy, though its headers know the base even if none fell in its first executable mapping.
	found, err := b.open(o)
	if err == nil {
		defer found.close()
		b.base = found.base()
	}
	if len(b.files) > 0 {
		if err != nil {
			return nil, err
		}
		var f *flow.Flow
		if f, notes, err = b.flow(p, found); err != nil {
			return nil, err
		}
		ranges, taken = f.Ranges(), f.Taken
		maps.DeleteFunc(taken, func(e flow.Edge, _ uint64) bool { return f.LoopsToStart(e) }) // it would be taken for a call
	}
	// A call from outside still counts as an entry of the function that it reaches.
	maps.DeleteFunc(taken, func(e flow.Edge, _ uint64) bool { return e.To == flow.Outside })
	out := bufio.NewWriter(w)
	writeList(out, ranges, "-", b.base)
	writeList(out, taken, "->", b.base)
	return notes, out.Flush()
}

func writeList(out *bufio.Writer, counts map[flow.Edge]uint64, separator string, base object.Address) {
	fmt.Fprintln(out, len(counts))
	for _, e := range sorted(counts) {
		// For flow.Outside this wraps around, and wraps back to the address that llvm-profgen gives other files.
		fmt.Fprintf(out, "%x%s%x:%d\n", uint64(e.From-base), separator, uint64(e.To-base), counts[e])
	}
}

func sorted(counts map[flow.Edge]uint64) []flow.Edge {
	return slices.SortedFunc(maps.Keys(counts), func(a, b flow.Edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
}
