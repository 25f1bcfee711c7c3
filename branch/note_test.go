package branch

import (
	"errors"
	"fmt"
	"testing"
)

func TestANoteTakesTheRemedyOfTheErrorThatEndsIt(t *testing.T) {
	denied := errors.New("denied")
	err := fmt.Errorf("cannot open: %w", WithRemedy(denied, "use sudo: it has the right"))
	if !errors.Is(err, denied) {
		t.Errorf("%v has lost its cause", err)
	}
	for got, want := range map[Note]Note{
		NoSamples.Notef("no samples: %v", err):        {NoSamples, "no samples: cannot open: denied", "use sudo: it has the right"},
		NoSamples.Notef("no samples (%v)", err):       {NoSamples, "no samples (cannot open: denied: use sudo: it has the right)", ""},
		NoCounts.Notef("no counts: %v %d", denied, 1): {NoCounts, "no counts: denied 1", ""},
	} {
		if got != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}
