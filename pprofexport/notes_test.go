package pprofexport

import (
	"bytes"
	"slices"
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestNotesKeepTheirCodeCauseAndRemedy(t *testing.T) {
	want := branch.Notes{
		branch.NoEBPF.Notef("eBPF is: denied").Fix("use sudo: or grant CAP_BPF"),
		branch.EndedEarly.Notef("it exited: early"),
	}
	var stored bytes.Buffer
	if err := Write(&stored, &branch.Profile{Notes: want}); err != nil {
		t.Fatal(err)
	}
	if p, err := Read(&stored); err != nil || !slices.Equal(p.Notes, want) {
		t.Errorf("got %#v, %v", p, err)
	}
}
