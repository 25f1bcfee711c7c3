package report

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// A located decision knows where it is. It may stand for a jump in machine code.
type located struct {
	*branch.Decision
	// file has, for a jump, only the Name that its frame gives.
	file     *branch.File
	function string
	// in is, for a jump, empty.
	in      *branch.Function
	decided uint64
	// versioned is set if the profile has other versions of the file.
	versioned bool
	jump      *branch.Jump
}

func (d located) times() reading { return timesOf(d.in, d.Decision) }

func (d located) count(o branch.Outcome) reading { return countOf(d.in, d.Decision, o) }

// likeliest returns the outcome with the highest count.
func (d located) likeliest() branch.Outcome {
	return slices.MaxFunc(d.Outcomes, func(a, b branch.Outcome) int { return cmp.Compare(a.Count, b.Count) })
}

// eachDecision yields the decisions of the i-th file.
func eachDecision(p *branch.Profile, i int) iter.Seq[located] {
	return func(yield func(located) bool) {
		file, versioned := &p.Files[i], hasVersions(p.Files, i)
		for k := range file.Functions {
			f := &file.Functions[k]
			for j := range f.Decisions {
				d := &f.Decisions[j]
				if !yield(located{Decision: d, file: file, function: f.Name, in: f, decided: decided(d), versioned: versioned}) {
					return
				}
			}
		}
	}
}

// hottestDecisions returns those that were decided, most often first.
func hottestDecisions(p *branch.Profile) (hottest []located) {
	for i := range p.Files {
		for d := range eachDecision(p, i) {
			if d.decided > 0 {
				hottest = append(hottest, d)
			}
		}
	}
	slices.SortFunc(hottest, func(a, b located) int {
		if a.decided != b.decided {
			return cmp.Compare(b.decided, a.decided)
		}
		return cmp.Or(cmp.Compare(a.file.Name, b.file.Name), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return hottest
}

// A codeAddress is an instruction's identity, wherever its file was loaded.
type codeAddress struct {
	// build is the build id, or else the file.
	build   string
	address uint64
}

func addressOf(at branch.Instruction) codeAddress {
	a := codeAddress{address: at.Address}
	if m := at.Location.Mapping; m != nil {
		a.build = cmp.Or(m.BuildID, m.File)
	}
	return a
}

// innermost returns the frame that an instruction was written in, or a stand-in.
func innermost(at branch.Instruction) branch.Frame { return frames(at.Location)[0] }

// outermost returns the frame of the function whose machine code holds an instruction.
func outermost(at branch.Instruction) branch.Frame {
	all := frames(at.Location)
	return all[len(all)-1]
}

var jumpOutcomes = [2]string{"taken", "not taken"}

// hottestJumps returns each jump as a decision, once. Where both branch records and
// probes saw it, the former give its counts.
func hottestJumps(p *branch.Profile) (jumps []located) {
	index := map[codeAddress]int{}
	for i := range p.Samples.Branches.Jumps {
		j := &p.Samples.Branches.Jumps[i]
		if len(j.Observed.Counts) != 2 || totalOf(j.Observed.Counts) == 0 {
			continue
		}
		n, known := index[addressOf(j.At)]
		if !known {
			frame := innermost(j.At)
			n, index[addressOf(j.At)] = len(jumps), len(jumps)
			jumps = append(jumps, located{
				Decision: &branch.Decision{Line: frame.Line, Kind: "jump", Text: j.Text},
				file:     &branch.File{Name: frame.File}, function: frame.Function, in: &branch.Function{},
			})
		}
		d := &jumps[n]
		if d.Observed = append(d.Observed, j.Observed); !known || j.Observed.Evidence == branch.LBR {
			d.jump, d.Evidence, d.decided = j, j.Observed.Evidence, totalOf(j.Observed.Counts)
			d.Outcomes = []branch.Outcome{{Name: jumpOutcomes[0], Count: j.Observed.Counts[0]}, {Name: jumpOutcomes[1], Count: j.Observed.Counts[1]}}
		}
	}
	if len(jumps) == 0 {
		return nil
	}
	// A probe's observations say how long it was armed, more than how hot its jump is.
	self := machineTime(p)
	slices.SortStableFunc(jumps, func(a, b located) int {
		c := cmp.Compare(a.Evidence, b.Evidence) // branch records first
		if c == 0 && a.Evidence == branch.Probe {
			c = cmp.Compare(self[outermost(b.jump.At).Function], self[outermost(a.jump.At).Function])
		}
		return cmp.Or(c, cmp.Compare(b.decided, a.decided), cmp.Compare(a.jump.At.Address, b.jump.At.Address))
	})
	return jumps
}

// machineTime returns the time sampled in each function's own machine code, by its name.
func machineTime(p *branch.Profile) map[string]time.Duration {
	self := map[string]time.Duration{}
	for _, stack := range p.Samples.Stacks {
		if len(stack.Locations) > 0 && !stack.InKernel() {
			self[outermost(branch.Instruction{Location: stack.Locations[0]}).Function] += stack.CPU
		}
	}
	return self
}

// jumpsByAddress indexes what hottestJumps returns.
func jumpsByAddress(jumps []located) map[codeAddress]located {
	index := make(map[codeAddress]located, len(jumps))
	for _, d := range jumps {
		index[addressOf(d.jump.At)] = d
	}
	return index
}

// A locatedFunction knows its file.
type locatedFunction struct {
	*branch.Function
	file      *branch.File
	versioned bool
}

func eachFunction(p *branch.Profile) iter.Seq[locatedFunction] {
	return func(yield func(locatedFunction) bool) {
		for i := range p.Files {
			file, versioned := &p.Files[i], hasVersions(p.Files, i)
			for j := range file.Functions {
				if !yield(locatedFunction{&file.Functions[j], file, versioned}) {
					return
				}
			}
		}
	}
}

// hasVersions reports whether another of the sorted files has the name of the i-th.
func hasVersions(files []branch.File, i int) bool {
	return i > 0 && files[i-1].Name == files[i].Name || i+1 < len(files) && files[i+1].Name == files[i].Name
}
