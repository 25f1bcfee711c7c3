package describe

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
	"github.com/branchd/branchd/internal/object"
)

// A Description is all that can be known of a Binary before its counts.
type Description struct {
	build  branch.Build
	binary branch.Binary
	notes  branch.Notes
	// functions and jumps are in the order of a Tally.
	functions []machineFunction
	jumps     []jump
	files     []*sourceFile
	// idle, unless nil, marks the functions that are known not to have run.
	idle []bool
}

type machineFunction struct {
	Function
	name string
	// firstJump is the index of its first among all jumps.
	firstJump int
	inSource  bool
}

type jump struct {
	address object.Address
	text    string
	// function is an index of the machine functions.
	function int
	encloses [2][]branch.LineRange
}

type sourceFile struct {
	path, hash string
	functions  []*sourceFunction
	// outline is nil unless the source is at hand.
	outline *outline.File
	// differs says that it does not fit: a function or a line of code is not where the tables have it.
	differs bool
}

// A sourceFunction stands for all copies of a function.
type sourceFunction struct {
	name  string
	lines branch.LineRange
	// entries are the machine functions whose calls are its own, and hosts those that it is inlined in.
	entries, hosts []int
	// callsUnknown says that it may have been entered in yet other ways.
	callsUnknown bool
	// decisions are in the order of their positions.
	decisions []decision
	// copies counts its copies, and joins has what they showed. These two serve only New.
	copies int
	joins  map[*outline.Decision]*joint
}

// A decision is one of the source, or else a jump.
type decision struct {
	line  int
	jump  int
	joint *joint
}

// A joint is a decision of the source, with the jumps that make it up in some copies.
type joint struct {
	*outline.Decision
	copies int
	// uncounted says that one of them has no counts.
	uncounted bool
	// ways has, for each outcome, twice the index of each jump, plus 1 for not taken.
	ways  [][]int
	jumps []int
}

// New does the slow work.
func New(b Binary) *Description {
	d := &Description{functions: make([]machineFunction, len(b.Functions))}
	for i, f := range b.Functions {
		d.functions[i] = machineFunction{Function: f, name: branch.StandIn(b.Mapping.Path, uint64(f.Start)).Function, firstJump: len(d.jumps)}
		for _, address := range f.Jumps {
			d.jumps = append(d.jumps, jump{address: address, function: i})
		}
	}
	d.build = branch.Build{Path: b.Mapping.Path, Key: b.Mapping.Path}
	if err := d.survey(b); err != nil {
		d.notes.Add(branch.NamesMissing.Notef("the counts of %q lack names or lines: %v", b.Mapping.Path, err))
	}
	for _, f := range d.functions {
		if f.Unchosen {
			d.binary.Unchosen++
		} else if f.LeftOut != "" {
			d.binary.LeftOut = append(d.binary.LeftOut, branch.LeftOut{Name: f.name, Reason: f.LeftOut, Address: uint64(f.Start), Jumps: f.Uncounted})
		}
	}
	return d
}

func (f *Function) counted() bool { return f.LeftOut == "" && !f.Unchosen }
