package golang

import (
	"debug/buildinfo"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/branchd/branchd/branch"
)

// CountsHere says whether Go programs can have counters on this machine.
const CountsHere = runtime.GOARCH == "amd64"

// A plainRun is a command where they cannot. Its go commands build as ever, and it is only sampled.
type plainRun struct{ ranGo atomic.Bool }

func (r *plainRun) Started(_ int, _ string, program *os.File) {
	if program == nil {
		return
	}
	if _, err := buildinfo.Read(program); err == nil {
		r.ranGo.Store(true)
	}
}

func (*plainRun) Generates(int) {}
func (*plainRun) Finish(bool)   {}

func (r *plainRun) Uncounted([]branch.File) (short []*branch.File, notes branch.Notes) {
	if r.ranGo.Load() {
		notes.Add(branch.NoCounts.Notef("Go code was only sampled, as it has no counters on %s", runtime.GOARCH).Fix("for counts, run it on linux/amd64"))
	}
	return nil, notes
}
