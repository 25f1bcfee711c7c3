package feedback

import (
	"bufio"
	"fmt"
	"io"
	"sort"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/report/feedback/internal/flow"
)

// BOLT writes the fdata that `llvm-bolt -data` reads, and returns remarks for the user.
//
// Each line is a call, a jump or a fall-through between two basic blocks: its two ends, its mispredictions and its count.
// An end is "1 FUNCTION OFFSET", with the offset in hex. BOLT drops a function's whole profile if one edge is not in its graph.
func BOLT(w io.Writer, p *branch.Profile, o Options) (notes []string, err error) {
	b, err := choose(p, o.Binary)
	if err != nil {
		return nil, err
	}
	found, err := b.open(o)
	if err != nil {
		return nil, err
	}
	defer found.close()
	functions := found.functions
	if len(functions) == 0 {
		return nil, fmt.Errorf("%q is stripped, and BOLT needs its symbols: give --binary the file as it was linked", found.path)
	}
	f, notes, err := b.flow(p, found)
	if err != nil {
		return nil, err
	}
	edges, mispredicted := f.FallThroughs(), b.mispredicted(p, f)
	for e, count := range f.Taken {
		edges[e] += count
	}
	out, written := bufio.NewWriter(w), false
	for _, e := range sorted(edges) {
		if from, to := boltPlace(functions, e.From), boltPlace(functions, e.To); from != unknownPlace || to != unknownPlace {
			fmt.Fprintln(out, from, to, min(mispredicted[e], edges[e]), edges[e])
			written = true
		}
	}
	if !written {
		return nil, fmt.Errorf("no function of %v ran: profile it under load", b)
	}
	if found.headers.SectionHeader(".rela.text").Size == 0 {
		notes = append(notes, "the binary has no relocations, so BOLT cannot move its functions: link it with -Wl,--emit-relocs")
	}
	return notes, out.Flush()
}

const unknownPlace = "0 [unknown] 0"

var boltEscaper = strings.NewReplacer(`\`, `\\`, " ", `\ `, "\n", "\\\n")

func boltPlace(functions []symbol, at object.Address) string {
	i := sort.Search(len(functions), func(i int) bool { return functions[i].End > at })
	if i == len(functions) || at < functions[i].Start {
		return unknownPlace
	}
	return fmt.Sprintf("1 %s %x", boltEscaper.Replace(functions[i].name), uint64(at-functions[i].Start))
}

// mispredicted is empty unless the flow is from branch records.
func (b *build) mispredicted(p *branch.Profile, f *flow.Flow) map[flow.Edge]uint64 {
	missed, ofJumps := map[flow.Edge]uint64{}, map[object.Address]uint64{}
	if len(b.files) > 0 {
		return missed
	}
	for _, jump := range p.Samples.Branches.Jumps {
		if len(jump.Observed.Mispredicts) > 0 {
			ofJumps[b.place(jump.At)] += jump.Observed.Mispredicts[0]
		}
	}
	for e := range f.Taken {
		if e.From != flow.Outside {
			missed[e] = ofJumps[e.From]
		}
	}
	for _, call := range p.Samples.Branches.Calls {
		for _, target := range call.Targets {
			missed[flow.Edge{From: b.place(call.At), To: b.place(target.To)}] += target.Mispredicts
		}
	}
	return missed
}
