package merge

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
)

// inBinary returns the counted function of machine code at a location, and the ELF address.
func (p *placer) inBinary(l *branch.Location) (*branch.File, *branch.Function, int) {
	for _, file := range p.binaries {
		if m := l.Mapping; file.Build.Holds(m) {
			address := l.Address - m.Start + m.Offset + file.Binary.Bias
			return file, file.FunctionAt(address), int(address)
		}
	}
	return nil, nil, 0
}

// addressFrames gives the frames of counted code without line tables their addresses for
// lines. From then on they are placed among the outcomes as any others are.
func (p *placer) addressFrames(stacks []branch.Stack) {
	if len(p.binaries) == 0 {
		return
	}
	copies := map[*branch.Location]*branch.Location{}
	for i := range stacks {
		locations := slices.Clone(stacks[i].Locations)
		for j, l := range locations {
			if copies[l] == nil {
				copies[l] = p.addressed(l)
			}
			locations[j] = copies[l]
		}
		stacks[i].Locations = locations
	}
}

func (p *placer) addressed(l *branch.Location) *branch.Location {
	file, f, address := p.inBinary(l)
	if f == nil || f.InSource || len(l.Frames) != 1 || l.Frames[0].File != "" {
		return l
	}
	frame := l.Frames[0]
	frame.File, frame.Line, frame.StartLine = file.Path, address, f.Lines.First
	return &branch.Location{Mapping: l.Mapping, Address: l.Address, Frames: []branch.Frame{frame}}
}

// behindSource returns the place in machine code of a location whose frames are those of the source.
func (p *placer) behindSource(l *branch.Location) place {
	file, f, address := p.inBinary(l)
	if f == nil || !f.InSource {
		return place{}
	}
	return p.within(file, f, branch.Frame{Line: address})
}

// timeJumps gives the jumps in source files their time, which only addresses can tell.
func (p *placer) timeJumps() {
	for _, binary := range p.binaries {
		for _, file := range p.files.order {
			if file.Binary == nil && file.Build.Key == binary.Build.Key {
				copyTimes(file, binary)
			}
		}
		// The ranges have served, and would be much of a stored profile.
		for _, f := range binary.Functions {
			for i := 0; f.InSource && i < len(f.Decisions); i++ {
				for j := range f.Decisions[i].Outcomes {
					f.Decisions[i].Outcomes[j].Encloses = nil
				}
			}
		}
	}
}

func copyTimes(file, binary *branch.File) {
	for _, f := range file.Functions {
		for _, d := range f.Decisions {
			host := binary.FunctionAt(d.Address)
			if host == nil || host.CPU == 0 {
				continue
			}
			i, found := slices.BinarySearchFunc(host.Decisions, d.Address, func(d branch.Decision, at uint64) int { return cmp.Compare(d.Address, at) })
			for j := 0; found && j < min(len(d.Outcomes), len(host.Decisions[i].Outcomes)); j++ {
				d.Outcomes[j].CPU = host.Decisions[i].Outcomes[j].CPU
			}
		}
	}
}

// addBinaries lists what either part left out.
func addBinaries(a, b *branch.Binary) *branch.Binary {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	all := slices.Concat(a.LeftOut, b.LeftOut)
	slices.SortStableFunc(all, func(a, b branch.LeftOut) int { return cmp.Compare(a.Address, b.Address) })
	all = slices.CompactFunc(all, func(a, b branch.LeftOut) bool { return a.Address == b.Address })
	return &branch.Binary{Bias: a.Bias, LeftOut: all, Unchosen: max(a.Unchosen, b.Unchosen)}
}

// unfold gives a function whose decisions are not listed those of another part, as zeros.
func unfold(f, listed *branch.Function) {
	if f.Unlisted == 0 || listed.Unlisted > 0 {
		return
	}
	f.Unlisted, f.Decisions = 0, slices.Clone(listed.Decisions)
	for i := range f.Decisions {
		d := &f.Decisions[i]
		d.Evidence, d.Margin, d.Observed, d.Outcomes = f.Evidence, 0, nil, slices.Clone(d.Outcomes)
		for j := range d.Outcomes {
			d.Outcomes[j].Count, d.Outcomes[j].CPU = 0, 0
		}
	}
}
