package pprofexport

import (
	"os"
	"reflect"
	"testing"

	"github.com/branchd/branchd/branch"
)

// boundedExample has what version 3 added. testdata/version3.pb.gz holds it, so it must not change.
func boundedExample() *branch.Profile {
	p := sampledExample()
	file := &p.Files[0]
	main := &file.Functions[1]
	main.Bound, main.Decisions[1].Outcomes[0].Text = 2, "io.EOF, nil"
	file.Lines[1].AtMost = true
	part := []branch.SeamBound{{Line: main.Lines.First, Column: main.Column, Bound: 1}}
	file.Seams = []branch.Seam{{ID: 1 << 63, Bounds: part}, {ID: 7, Ends: true, Bounds: part}}
	return p
}

func TestVersion3OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/version3.pb.gz")
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{stored, encode(t, boundedExample())} {
		if got := decode(t, data); !reflect.DeepEqual(got, boundedExample()) {
			t.Errorf("got %+v", got)
		}
	}
}
