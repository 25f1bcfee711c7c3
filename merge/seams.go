package merge

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// mostSeams is how many open seams a file keeps in a sum. Past that the oldest go, which
// leaves a bound generous but true.
const mostSeams = 1024

// addSeams takes the seams of a part whose counts and bounds total already holds.
func addSeams(total *branch.File, seams []branch.Seam) {
	for _, seam := range seams {
		i := slices.IndexFunc(total.Seams, func(open branch.Seam) bool { return open.ID == seam.ID && open.Ends != seam.Ends })
		if i < 0 {
			total.Seams = append(total.Seams, seam)
			continue
		}
		closeSeam(total, total.Seams[i], seam)
		total.Seams = slices.Delete(total.Seams, i, i+1)
	}
	total.Seams = slices.Delete(total.Seams, 0, max(len(total.Seams)-mostSeams, 0))
}

// closeSeam takes a reading's part off the bounds, once for each of its two sides. Should
// the sides disagree, only what both state is sure to cancel.
func closeSeam(total *branch.File, a, b branch.Seam) {
	ofA, ofB := byFunction(a), byFunction(b)
	for i := range total.Functions {
		f := &total.Functions[i]
		at := [2]int{f.Lines.First, f.Column}
		part := min(ofA[at], ofB[at], f.Bound/2)
		if part == 0 {
			continue
		}
		if f.Bound -= 2 * part; f.Bound == 0 {
			makeExact(f)
		}
	}
}

func byFunction(seam branch.Seam) map[[2]int]uint64 {
	bounds := make(map[[2]int]uint64, len(seam.Bounds))
	for _, b := range seam.Bounds {
		bounds[[2]int{b.Line, b.Column}] = b.Bound
	}
	return bounds
}

// makeExact is for a function whose derived counts have no bound left.
func makeExact(f *branch.Function) {
	if f.Evidence == branch.Derived {
		f.Evidence = branch.Exact
	}
	for i := range f.Decisions {
		if d := &f.Decisions[i]; d.Evidence == branch.Derived {
			d.Evidence = branch.Exact
		}
	}
}

func highestBound(functions []branch.Function) (bound uint64) {
	for i := range functions {
		bound = max(bound, functions[i].Bound)
	}
	return bound
}
