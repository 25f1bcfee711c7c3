package describe

import (
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
)

// Only returns a description for tallies in which nothing ran that did not in this one. Its
// counts leave out decisions of functions that did not run, which in a large program are most.
func (d *Description) Only(t Tally) *Description {
	narrow := *d
	narrow.idle = make([]bool, len(d.functions))
	for i, ran := range d.ran(t) {
		narrow.idle[i] = !ran
	}
	return &narrow
}

// mostListed is the number of jumps up to which source files list every decision, as lcov wants.
const mostListed = 50_000

func (d *Description) ran(t Tally) []bool {
	ran := make([]bool, len(d.functions))
	for i, f := range d.functions {
		ran[i] = t.Calls[i] > 0 || slices.ContainsFunc(t.Jumps[f.firstJump:][:len(f.Jumps)], func(n [2]uint64) bool { return n != [2]uint64{} })
	}
	return ran
}

// Counts gives the same files, functions and decisions in the same order for any tally, and shares no memory that a caller may change.
// The first file is the binary itself, with the Functions that were counted.
func (d *Description) Counts(t Tally) branch.Counts {
	c := counter{d, t, d.ran(t)}
	binary := d.binary
	binary.LeftOut = slices.Clone(binary.LeftOut)
	files := []branch.File{{Name: d.build.Path, Path: d.build.Path, Build: d.build, Binary: &binary}}
	for i := range d.functions {
		if d.functions[i].counted() {
			add(&files[0], c.machineFunction(i))
		}
	}
	for _, source := range d.files {
		file := branch.File{Name: source.path, Path: source.path, Hash: source.hash, Build: d.build}
		for _, f := range source.functions {
			add(&file, c.sourceFunction(f))
		}
		files = append(files, file)
	}
	return branch.Counts{Files: files, Notes: slices.Clone(d.notes)}
}

func add(file *branch.File, f branch.Function) {
	if f.Evidence == branch.Derived && f.Bound == 0 {
		f.Evidence = branch.Exact
	}
	for i := range f.Decisions {
		f.Decisions[i].Evidence = f.Evidence
	}
	file.Functions, file.Bound = append(file.Functions, f), max(file.Bound, f.Bound)
}

// A counter applies one tally.
type counter struct {
	*Description
	tally  Tally
	hasRun []bool
}

func (c counter) machineFunction(i int) branch.Function {
	m := &c.functions[i]
	f := branch.Function{
		Name: m.name, Lines: branch.LineRange{First: int(m.Start), Last: int(m.Start) + int(m.Size) - 1}, InSource: m.inSource,
		Calls: c.tally.Calls[i], CallsUnknown: m.CallsUnknown, Evidence: c.tally.Evidence, Bound: c.tally.Bound,
	}
	if c.idle != nil && c.idle[i] {
		f.Unlisted = 2 * len(m.Jumps)
		return f
	}
	f.Decisions = make([]branch.Decision, len(m.Jumps))
	for n, address := range m.Jumps {
		f.Decisions[n] = c.jump(m.firstJump+n, int(address))
		for side, ranges := range c.jumps[m.firstJump+n].encloses {
			f.Decisions[n].Outcomes[side].Encloses = slices.Clone(ranges)
		}
	}
	return f
}

func (c counter) jump(n, line int) branch.Decision {
	j, counts := &c.jumps[n], c.tally.Jumps[n]
	return branch.Decision{
		Line: line, Kind: branch.JumpKind, Address: uint64(j.address), Text: j.text,
		Outcomes: []branch.Outcome{{Name: "taken", Count: counts[0]}, {Name: "not taken", Count: counts[1]}},
	}
}

func (c counter) sourceFunction(s *sourceFunction) branch.Function {
	f := branch.Function{Name: s.name, Lines: s.lines, CallsUnknown: s.callsUnknown, Evidence: c.tally.Evidence}
	idle := c.idle != nil && len(c.jumps) > mostListed && len(s.entries)+len(s.hosts) > 0
	for _, i := range s.entries {
		m := &c.functions[i]
		if f.CallsUnknown = f.CallsUnknown || m.CallsUnknown || !m.counted(); m.counted() {
			f.Calls, f.Bound, idle = f.Calls+c.tally.Calls[i], f.Bound+c.tally.Bound, idle && c.idle[i]
		}
	}
	for _, i := range s.hosts {
		m := &c.functions[i]
		f.CallsUnknown, idle = f.CallsUnknown || c.hasRun[i] || m.CallsUnknown || !m.counted(), idle && c.idle[i]
	}
	for _, d := range s.decisions {
		switch {
		case idle && d.joint != nil:
			f.Unlisted += len(d.joint.ways)
		case idle:
			f.Unlisted += 2
		case d.joint != nil:
			f.Decisions = append(f.Decisions, c.joint(d.joint, &f.Bound))
		default:
			f.Decisions, f.Bound = append(f.Decisions, c.jump(d.jump, d.line)), max(f.Bound, c.tally.Bound)
		}
	}
	return f
}

func decisionOf(source *outline.Decision) branch.Decision {
	d := branch.Decision{Line: source.At.Line, Column: source.At.Column, Kind: source.Kind, Text: source.Text, Outcomes: make([]branch.Outcome, len(source.Arms))}
	for i, arm := range source.Arms {
		d.Outcomes[i] = branch.Outcome{Name: arm.Name, Text: arm.Text, Encloses: slices.Clone(arm.Encloses)}
	}
	return d
}

// joint raises a function's bound to that of each of its sums.
func (c counter) joint(j *joint, bound *uint64) branch.Decision {
	d := decisionOf(j.Decision)
	for i := range d.Outcomes {
		var off uint64
		for _, way := range j.ways[i] {
			d.Outcomes[i].Count += c.tally.Jumps[way/2][way%2]
			off += c.tally.Bound
		}
		*bound = max(*bound, off)
	}
	return d
}
