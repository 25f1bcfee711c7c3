package merge

import (
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestASumKeepsEveryKindOfNote(t *testing.T) {
	var sum Sum
	for i := range 100 {
		sum.Add(&branch.Profile{Notes: branch.Notes{branch.EndedEarly.Notef("process %d exited", i)}})
	}
	sum.Add(&branch.Profile{Notes: branch.Notes{branch.CountersLeftOn.Notef("counters are still on")}})
	if notes := sum.Profile().Notes; len(notes) != mostNotes+2 || !notes.Has(branch.CountersLeftOn) || !notes.Has(branch.MoreNotes) {
		t.Errorf("got %q", notes)
	}
}
