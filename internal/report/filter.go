package report

import (
	"errors"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// A Filter narrows the text report to the functions whose name holds one of Functions, in the
// files whose name or path holds one of Files. An empty list leaves out nothing.
type Filter struct {
	Functions, Files []string
}

var errNoMatch = errors.New("no counted or sampled function matches: give --function or --file a part of a name as the report shows it, without wildcards")

// Active reports whether the filter leaves anything out.
func (f Filter) Active() bool { return len(f.Functions)+len(f.Files) > 0 }

func holdsAny(name string, parts []string) bool {
	return len(parts) == 0 || slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, strings.TrimPrefix(part, "./")) })
}

func (f Filter) takesFile(file *branch.File) bool {
	return holdsAny(file.Name, f.Files) || holdsAny(file.Path, f.Files)
}

// narrow returns the part of p that the filter takes. It shares memory with p, and keeps
// all stacks, since shares are of all CPU time.
func (f Filter) narrow(p *branch.Profile) *branch.Profile {
	if !f.Active() {
		return p
	}
	part := *p
	part.Files = nil
	for i := range p.Files {
		if f.takesFile(&p.Files[i]) {
			if file := f.functionsIn(p.Files[i]); len(file.Functions) > 0 {
				part.Files = append(part.Files, file)
			}
		}
	}
	part.Skipped = only(p.Skipped, func(s branch.SkippedFile) bool { return len(f.Functions) == 0 && holdsAny(s.Name, f.Files) })
	takes := f.frames(&part)
	at := func(at branch.Instruction) bool { return slices.ContainsFunc(frames(at.Location), takes) }
	b := &part.Samples.Branches
	b.Jumps = only(b.Jumps, func(j branch.Jump) bool { return at(j.At) })
	b.Calls = only(b.Calls, func(c branch.IndirectCall) bool { return at(c.At) })
	b.Paths = only(b.Paths, func(path branch.JumpPath) bool { return at(path.Entry) })
	b.Misses = only(b.Misses, func(m branch.Misses) bool { return at(m.At) })
	return &part
}

// frames returns the filter for sampled frames, which know a counted file of the narrowed profile only by its path.
func (f Filter) frames(narrowed *branch.Profile) func(branch.Frame) bool {
	paths := map[string]bool{}
	for _, file := range narrowed.Files {
		paths[file.Path] = file.Path != ""
	}
	return func(frame branch.Frame) bool {
		return holdsAny(frame.Function, f.Functions) && (paths[frame.File] || holdsAny(frame.File, f.Files))
	}
}

// functionsIn keeps the functions that match, those nested in them, and their lines.
func (f Filter) functionsIn(file branch.File) branch.File {
	if len(f.Functions) == 0 {
		return file
	}
	var taken []branch.LineRange
	within := func(r branch.LineRange) bool {
		return slices.ContainsFunc(taken, func(t branch.LineRange) bool { return t.First <= r.First && r.Last <= t.Last })
	}
	file.Functions = only(file.Functions, func(function branch.Function) bool {
		if !function.TopLevel && !within(function.Lines) && holdsAny(function.Name, f.Functions) {
			taken = append(taken, function.Lines)
		}
		return within(function.Lines)
	})
	file.Lines = only(file.Lines, func(l branch.LineCount) bool { return within(branch.LineRange{First: l.Line, Last: l.Line}) })
	if file.Gaps != nil { // only its lines can be told to be in these functions
		file.Gaps = &branch.Gaps{Lines: only(file.Gaps.Lines, func(line int) bool { return within(branch.LineRange{First: line, Last: line}) })}
	}
	return file
}

func only[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
