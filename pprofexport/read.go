package pprofexport

import (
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
	if !a.take(parseCost(data) - stackRoom(data)) {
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
			p.Samples.Branches, p.Samples.Unsampled = branch.Branches{}, 0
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
