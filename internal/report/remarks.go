package report

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/branchd/branchd/branch"
)

// holds reports whether any count in the profile has such evidence.
func (v *view) holds(such func(branch.Evidence) bool) bool {
	return slices.ContainsFunc(v.p.Files, func(file branch.File) bool { return holds(&file, such) })
}

func largestBound(p *branch.Profile) (bound uint64) {
	for _, file := range p.Files {
		bound = max(bound, file.Bound)
	}
	return bound
}

// remarks returns what the user should know about the figures, the gravest first.
func (v *view) remarks() []string {
	var notes []string
	if v.p.Altered != "" {
		notes = append(notes, "this file was "+v.p.Altered+", so its counts are left out: report on the original files instead")
	}
	if v.holds(mayBeShort) {
		notes = append(notes, "counts marked ≥ may be short, so a zero among them proves nothing")
	}
	if v.holds(estimated) {
		notes = append(notes, "counts marked ~ are estimates from bursts, and their zeros prove nothing")
	}
	if largestBound(v.p) > 0 {
		notes = append(notes, "counts marked ± are derived, and may be off by the calls in flight")
	}
	if slices.ContainsFunc(v.hottest, func(d located) bool { return derivedDefault(d.Decision) }) {
		notes = append(notes, `a default's "unused" that is marked ≥ is derived: it misses the times when the rest of its pattern threw`)
	}
	notes = append(notes, v.p.Notes.Lines()...)
	if lost := v.p.Samples.Lost; lost > 0 {
		notes = append(notes, fmt.Sprintf("%s of %s samples were lost, so CPU times are too low: try a lower -F", grouped(lost), grouped(lost+v.samples)))
	}
	if v.p.Samples.Event != "" && v.samples == 0 && v.cpu+v.p.Samples.Unsampled == 0 && !v.p.Whole && !v.p.Notes.Has(branch.SamplesLeftOut) {
		notes = append(notes, "the target used too little CPU to sample: load it, or use a longer -d")
	}
	return notes
}

func (v *view) notes(notes []string) {
	for _, note := range notes {
		v.paragraph(warning, "Note: "+note)
	}
}

func (v *view) adviseCounters() {
	if runtime.GOARCH != "amd64" {
		v.paragraph(plain, "No counters here. On "+runtime.GOARCH+" only Node has them, with `branchd exec`.")
		return
	}
	v.paragraph(plain, "No counters here. For branch counts, use `branchd go build` or `branchd exec`.")
	if v.p.Whole {
		v.paragraph(plain, "For those of any native program, with no rebuild, run it with --exact.")
	} else {
		v.paragraph(plain, "For those of any native program, with no rebuild, attach with --exact.")
	}
}
