package pprofexport

import (
	"bytes"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
)

func TestPprofMayNameOnlyStrippedFiles(t *testing.T) {
	standIn, exported, withLine := branch.StandIn("x", 0x1040), branch.Frame{Function: "f"}, branch.Frame{Function: "g", File: "g.go", Line: 3}
	for _, c := range []struct {
		file, id string
		frames   [][]branch.Frame
		closed   bool
	}{
		{"/stripped", "", [][]branch.Frame{{standIn}, {exported}}, false},
		{"/absent", "abcd", [][]branch.Frame{nil}, false},
		{"/symbols", "abcd", [][]branch.Frame{{exported}}, true},
		{"/cgo", "abcd", [][]branch.Frame{{standIn}, {withLine}}, true},
		{"/unknown", "", [][]branch.Frame{nil}, true},
	} {
		mapping, stack := &branch.Mapping{Start: 0x1000, Limit: 0x2000, File: c.file, BuildID: c.id}, branch.Stack{Count: 1, CPU: 1}
		for i, frames := range c.frames {
			stack.Locations = append(stack.Locations, &branch.Location{Mapping: mapping, Address: 0x1040 + uint64(i), Frames: frames})
		}
		var stored bytes.Buffer
		if err := Write(&stored, &branch.Profile{Samples: branch.Samples{Stacks: []branch.Stack{stack}}}); err != nil {
			t.Fatal(err)
		}
		p, err := profile.Parse(&stored)
		if err != nil {
			t.Fatal(err)
		}
		if m := p.Mapping[0]; m.HasFunctions != c.closed || m.HasFilenames != c.closed || m.HasLineNumbers != c.closed {
			t.Errorf("%q: %+v", c.file, m)
		}
	}
}
