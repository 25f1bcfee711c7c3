package table

import (
	"fmt"
	"testing"

	"github.com/branchd/branchd/branch"
)

// Bursts switch a function's counters together, so a counter of no function would stay at zero.
func TestACounterThatOnlyALineNeedsBelongsToItsFunction(t *testing.T) {
	file := &File{Functions: []*Function{
		{Name: "outer", Lines: branch.LineRange{First: 1, Last: 9}, Entry: 0},
		{Name: "closure", Lines: branch.LineRange{First: 3, Last: 5}, Entry: 2},
	}}
	file.MarkLine(3, Counter(1).Flow())
	file.MarkLine(4, Counter(3).Flow())
	file.MarkLine(7, Counter(4).Flow().Leak())
	links, err := new(Resolver).Link((&Unit{Counters: 5, Files: []*File{file}}).Encode())
	if got, want := fmt.Sprint(links.Functions), "[[0 1 4] [2 3]]"; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
