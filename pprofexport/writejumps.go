package pprofexport

import (
	"fmt"
	"path"

	"github.com/branchd/branchd/branch"
)

// A jumpWriter writes the samples of machine code.
type jumpWriter struct {
	*stream
	mappingIDs  map[*branch.Mapping]uint64
	locationIDs map[*branch.Location]uint64
}

func writeBranches(s *stream, b *branch.Branches, mappingIDs map[*branch.Mapping]uint64) {
	w := jumpWriter{s, mappingIDs, map[*branch.Location]uint64{}}
	for _, j := range b.Jumps {
		for side, name := range [...]string{"taken", "not taken"} {
			w.outcome(j.At, "jump", name, observedValues(j.Observed, side), j.Observed.Evidence)
		}
	}
	for _, c := range b.Calls {
		for _, t := range c.Targets {
			w.outcome(c.At, "indirect", targetName(t.To), values{typeBranchSamples: t.Count, typeMispredicts: t.Mispredicts}, branch.LBR)
		}
	}
	for _, r := range b.Ranges {
		kind := "taken"
		if r.FallThrough {
			kind = "fall-through"
		}
		w.sample([]uint64{w.at(r.To), w.at(r.From)}, values{typeRanges: r.Count}, w.label("evidence", string(branch.LBR)), w.label("kind", kind))
	}
	for _, m := range b.Misses {
		w.sample([]uint64{w.at(m.At)}, values{typeMispredicts: m.Count}, w.label("kind", "branch-misses"))
	}
}

// at returns the id of an instruction's location, and writes that if it is new.
func (w *jumpWriter) at(i branch.Instruction) uint64 {
	if w.locationIDs[i.Location] == 0 {
		w.locationIDs[i.Location] = w.plainLocation(i.Location, w.mappingIDs[i.Location.Mapping])
	}
	return w.locationIDs[i.Location]
}

// outcome writes a sample whose leaf reads like "[jump taken] sort.c:31 app:0x4011a0".
func (w *jumpWriter) outcome(at branch.Instruction, kind, name string, v values, evidence branch.Evidence) {
	if v == (values{}) {
		return
	}
	var frame branch.Frame
	if len(at.Location.Frames) > 0 {
		frame = at.Location.Frames[0]
	}
	place := addressName(at)
	if frame.File != "" {
		place = fmt.Sprintf("%s:%d %s", path.Base(frame.File), frame.Line, place)
	}
	leaf := w.leaf("["+kind+" "+name+"] "+place, w.intern(frame.File), frame.Line)
	w.sample([]uint64{leaf, w.at(at)}, v, w.label("evidence", string(evidence)), w.label("kind", kind))
}

// writeJump writes the frame of a counted jump's outcome, and returns its location.
func writeJump(s *stream, file *branch.File, d *branch.Decision, outcome string, filename uint64) uint64 {
	var source string
	if file.Binary == nil {
		source = fmt.Sprintf("%s:%d ", path.Base(file.Name), d.Line)
	}
	return s.leaf(jumpName(outcome, source, file.Build.Path, d.Address), filename, d.Line)
}

func jumpName(outcome, source, binary string, address uint64) string {
	return fmt.Sprintf("[jump %s] %s%s:%#x", outcome, source, path.Base(binary), address)
}

func (s *stream) leaf(name string, filename uint64, number int) uint64 {
	return s.location(0, 0, line{s.function(s.once(name), 0, filename, 0), number})
}

// addressName is the same in every run of a build, wherever that was loaded.
func addressName(at branch.Instruction) string {
	if m := at.Location.Mapping; m != nil && m.File != "" {
		return fmt.Sprintf("%s:%#x", path.Base(m.File), at.Address)
	}
	return fmt.Sprintf("%#x", at.Address)
}

func targetName(to branch.Instruction) string {
	if frames := to.Location.Frames; len(frames) > 0 {
		return frames[len(frames)-1].Function
	}
	return addressName(to)
}

// observedValues returns the sample of one outcome.
func observedValues(o branch.Observations, outcome int) (v values) {
	if outcome < len(o.Counts) {
		v[typeBranchSamples] = o.Counts[outcome]
	}
	if outcome < len(o.Mispredicts) {
		v[typeMispredicts] = o.Mispredicts[outcome]
	}
	return v
}
