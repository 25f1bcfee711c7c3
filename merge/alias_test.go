package merge

import (
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

func TestFramesUnderLineDirectivesChargeTheirOutcomes(t *testing.T) {
	lines := func(first, last int) branch.LineRange { return branch.LineRange{First: first, Last: last} }
	for name, test := range map[string]struct {
		frame branch.Frame
		want  [3]time.Duration // of the function, and of its two outcomes
	}{
		"as the directive has it":   {branch.Frame{Function: "x.io/p.parse", File: "g.y", Line: 50}, [3]time.Duration{1, 1, 0}},
		"resolved":                  {branch.Frame{Function: "x.io/p.parse", File: "/p/g.y", Line: 53}, [3]time.Duration{1, 0, 1}},
		"a line of both outcomes":   {branch.Frame{Function: "x.io/p.parse", File: "g.y", Line: 52}, [3]time.Duration{1, 0, 0}},
		"before any directive":      {branch.Frame{Function: "x.io/p.parse", File: "/p/y.go", Line: 2}, [3]time.Duration{1, 0, 0}},
		"another package's grammar": {branch.Frame{Function: "x.io/q.parse", File: "g.y", Line: 50}, [3]time.Duration{}},
	} {
		file := branch.File{
			Name: "x.io/p/y.go", Path: "/p/y.go",
			Aliases: []branch.Alias{{Lines: lines(1, 3), Path: "/p/y.go", First: 1}, {Lines: lines(5, 7), Path: "g.y", First: 50}, {Lines: lines(10, 12), Path: "g.y", First: 52}},
			Functions: []branch.Function{{Name: "x.io/p.parse", Lines: lines(1, 20), Decisions: []branch.Decision{{Line: 3, Kind: "if", Outcomes: []branch.Outcome{
				{Name: "true", Encloses: []branch.LineRange{lines(4, 7)}}, {Name: "false", Encloses: []branch.LineRange{lines(9, 12)}},
			}}}}},
		}
		samples := branch.Samples{Stacks: []branch.Stack{{Count: 1, CPU: 1, Locations: []*branch.Location{{Frames: []branch.Frame{test.frame}}}}}}
		f := Join(samples, []branch.Counts{{Files: []branch.File{file}}}).Files[0].Functions[0]
		if got := [3]time.Duration{f.CPU, f.Decisions[0].Outcomes[0].CPU, f.Decisions[0].Outcomes[1].CPU}; got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
