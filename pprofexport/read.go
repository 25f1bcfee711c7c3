package pprofexport

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
)

// Read reads a profile that [Write] wrote, or any other pprof CPU profile, which then
// has samples alone. If another tool has filtered or merged the file, the result has
// its samples, no counts, and the cause in Altered. It refuses a profile that is over
// 1 GiB unpacked, or that would take far more memory than a real one of its size.
func Read(r io.Reader) (*branch.Profile, error) {
	return read(r, sizeLimit)
}

func read(r io.Reader, limit int64) (*branch.Profile, error) {
	data, a, err := load(r, limit)
	if err != nil {
		return nil, err
	}
	data, totals, err := sift(data, a)
	if err != nil {
		return nil, err
	}
	if !a.take(parseCost(data)) {
		return nil, a.spent
	}
	stored, err := profile.ParseUncompressed(data)
	if err != nil {
		return nil, errForeign
	}
	if err := stored.CheckValid(); err != nil {
		return nil, damaged(err)
	}
	p, err := readTable(stored, totals, a)
	if err != nil {
		return nil, err
	}
	if !a.take(spreadCost(stored, p.Enclosing)) {
		return nil, a.spent
	}
	if stored.TimeNanos != 0 {
		p.Start = time.Unix(0, stored.TimeNanos)
	}
	p.Duration = time.Duration(stored.DurationNanos)
	p.Samples.Period = time.Duration(stored.Period)
	if p.Samples.Stacks, err = readStacks(stored); err != nil {
		return nil, err
	}
	if p.Samples.Event == "" && len(p.Samples.Stacks) > 0 {
		p.Samples.Event = "cpu"
	}
	return p, nil
}

// readTable returns what the table holds, as far as it still describes the samples.
// pprof keeps comments whatever it does to samples, and keeps one copy of equal ones.
func readTable(stored *profile.Profile, totals map[string]uint64, a *allowance) (*branch.Profile, error) {
	var comments []string
	for _, c := range stored.Comments {
		if strings.HasPrefix(c, tablePrefix) {
			comments = append(comments, c)
		}
	}
	switch {
	case len(comments) > 1:
		return &branch.Profile{Altered: "merged by pprof"}, nil
	case len(comments) == 0 && valueIndex(stored, typeBranches) >= 0:
		return &branch.Profile{Altered: "stripped of its table of decisions"}, nil
	case len(comments) == 0:
		return &branch.Profile{}, nil
	}
	t, err := unpackTable(comments[0], a)
	if err != nil {
		return nil, err
	}
	p := t.profile
	for _, written := range t.totals {
		if totals[written.sampleType] != written.sum {
			p.Files, p.Enclosing, p.Altered = nil, nil, "filtered, scaled or merged by pprof"
			p.Samples.Branches = branch.Branches{}
		}
	}
	return p, nil
}

// valueIndex returns where a sample type is among a sample's values, or -1.
func valueIndex(stored *profile.Profile, sampleType int) int {
	want := sampleTypes[sampleType]
	return slices.IndexFunc(stored.SampleType, func(t *profile.ValueType) bool {
		return t.Type == want.name && t.Unit == want.unit
	})
}

func readStacks(stored *profile.Profile) ([]branch.Stack, error) {
	count, cpu := valueIndex(stored, typeSamples), valueIndex(stored, typeCPU)
	if cpu < 0 {
		return nil, fmt.Errorf("the profile holds %.40q, not CPU time: read it with `go tool pprof`", stored.SampleType[0].Type)
	}
	var stacks []branch.Stack
	locations := map[*profile.Location]*branch.Location{}
	mappings := map[*profile.Mapping]*branch.Mapping{nil: nil}
	for _, m := range stored.Mapping {
		mappings[m] = &branch.Mapping{Start: m.Start, Limit: m.Limit, Offset: m.Offset, File: m.File, BuildID: m.BuildID}
	}
	for _, s := range stored.Sample {
		stack := branch.Stack{CPU: time.Duration(s.Value[cpu])}
		if count >= 0 {
			stack.Count = uint64(s.Value[count])
		}
		stack.Locations = make([]*branch.Location, len(s.Location))
		for i, l := range s.Location {
			if locations[l] == nil {
				locations[l] = &branch.Location{Mapping: mappings[l.Mapping], Address: l.Address, Frames: readFrames(l)}
			}
			stack.Locations[i] = locations[l]
		}
		stacks = append(stacks, stack)
	}
	return stacks, nil
}

func readFrames(l *profile.Location) []branch.Frame {
	var frames []branch.Frame
	for _, line := range l.Line {
		frames = append(frames, frameOf(line))
	}
	return frames
}

func frameOf(line profile.Line) branch.Frame {
	f := line.Function
	frame := branch.Frame{Function: f.Name, File: f.Filename, Line: int(line.Line), StartLine: int(f.StartLine)}
	if f.SystemName != f.Name {
		frame.Symbol = f.SystemName
	}
	return frame
}
