package merge

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// A place is where a sampled frame lies among the counted code. It is zero outside.
type place struct {
	// accounts are the CPU fields of the function and of the enclosing outcomes.
	accounts []*time.Duration
	steps    []branch.Step
}

// A placer finds the places of frames. It indexes only the files and functions
// that were sampled, which in a large program are few.
type placer struct {
	files     *fileSet
	paths     map[string][]version
	aliases   aliases
	binaries  []*branch.File
	functions map[*branch.File]nest[*branch.Function]
	outcomes  map[*branch.Function]nest[way]
	places    map[branch.Frame]place
	// ambiguous holds the sampled paths that stand for more than one file.
	ambiguous list[string]
}

func newPlacer(files *fileSet, paths map[string][]version) *placer {
	moved := aliases{}
	var binaries []*branch.File
	for _, file := range files.order {
		if moved.add(file); file.Binary != nil {
			binaries = append(binaries, file)
		}
	}
	return &placer{
		binaries:  binaries,
		aliases:   moved,
		files:     files,
		paths:     paths,
		functions: map[*branch.File]nest[*branch.Function]{},
		outcomes:  map[*branch.Function]nest[way]{},
		places:    map[branch.Frame]place{},
	}
}

func (p *placer) of(frame branch.Frame, in *branch.Mapping) place {
	versions := p.paths[frame.File]
	ofOtherBuild := func(v version) bool { return v.build != "" && !p.files.byKey[v].Build.Holds(in) }
	shared := slices.ContainsFunc(versions, ofOtherBuild)
	if shared {
		versions = slices.DeleteFunc(slices.Clone(versions), ofOtherBuild)
	}
	if len(versions) > 1 {
		p.ambiguous.add(frame.File)
	}
	var found place
	switch earlier, known := p.places[frame]; {
	case known && !shared:
		return earlier
	case len(versions) > 1:
		return found
	case len(versions) == 1 && p.files.byKey[versions[0]].Aliases == nil:
		file := p.files.byKey[versions[0]]
		if function := p.function(file, frame); function != nil {
			found = p.within(file, function, frame)
		}
	case len(p.aliases) > 0:
		found = p.ofMoved(frame, p.aliases[path.Base(frame.File)])
	}
	if len(found.accounts) > 0 {
		p.places[frame] = found
	}
	return found
}

// within returns the place of a frame in a function's own body.
func (p *placer) within(file *branch.File, function *branch.Function, frame branch.Frame) (found place) {
	if p.outcomes[function] == nil {
		p.outcomes[function] = nestOutcomes(function)
	}
	// A frame that starts in mid-function is a block that the compiler moved out,
	// such as a loop's body. What encloses that block shows above its caller already.
	moved := !function.TopLevel && frame.StartLine > function.Lines.First
	found.accounts = append(found.accounts, &function.CPU)
	for _, s := range p.outcomes[function].around(frame.Line) {
		found.accounts = append(found.accounts, &s.item.outcome.CPU)
		if !moved || !holds(s.lines, frame.StartLine) {
			found.steps = append(found.steps, s.item.step(file))
		}
	}
	return found
}

// function returns the function whose own body a frame is in, or nil.
func (p *placer) function(file *branch.File, frame branch.Frame) *branch.Function {
	if p.functions[file] == nil {
		p.functions[file] = nestFunctions(file)
	}
	var best *branch.Function
	for _, s := range p.functions[file].around(frame.Line) {
		f := s.item
		switch {
		case f.TopLevel:
			best = cmp.Or(best, f)
		case frame.StartLine != 0 && !holds(f.Lines, frame.StartLine):
			// The frame began before f did: it only shares a line with f.
		case best == nil || best.TopLevel && frame.StartLine != 0:
			best = f
		case f.Lines.First == frame.StartLine && best.Lines.First != frame.StartLine:
			best = f
		case f.Lines.First < frame.Line && frame.Line < f.Lines.Last:
			best = f
		case f.Name == frame.Function:
			// Only the name tells whose code on f's first or last line this is.
			best = f
		case frame.StartLine > f.Lines.First && frame.StartLine < f.Lines.Last:
			best = f
		}
	}
	return best
}

// enclosing returns what branch.Profile.Enclosing holds.
func (p *placer) enclosing() map[branch.Frame][]branch.Step {
	if len(p.places) == 0 {
		return nil
	}
	steps := make(map[branch.Frame][]branch.Step, len(p.places))
	for frame, found := range p.places {
		steps[frame] = found.steps
	}
	return steps
}
