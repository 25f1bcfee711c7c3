//go:build amd64

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

type hexAddress uint64

func (a *hexAddress) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 0, 64)
	*a = hexAddress(n)
	return err
}

// A machineFunction is one that a report says was counted. It lists only the jumps that ran.
type machineFunction struct {
	Binary, Function, Evidence string
	Address                    hexAddress
	Size, Calls, Bound         uint64
	Jumps                      []struct {
		Address  hexAddress
		Taken    uint64
		NotTaken uint64 `json:"not_taken"`
	}
}

// checksGoStack reports the jump to morestack, which is also how a goroutine is asked to yield.
func (b *watchedBinary) checksGoStack(jump uint64) bool {
	before := string(b.codeAt(jump - 4)[:min(4, len(b.codeAt(jump-4)))])
	return b.isGo && (before == "\x49\x3b\x66\x10" || before == "\x4d\x3b\x66\x10") // cmp 0x10(%r14),%rsp or %r12
}

// An agreement sums up a comparison. Its numbers are of functions and jumps that ran.
type agreement struct {
	functions, jumps  int
	executions, bound uint64
	differences       []string
}

func (a *agreement) compare(f machineFunction, what string, got, want [2]uint64) {
	near := func(a, b uint64) bool { return max(a, b)-min(a, b) <= f.Bound }
	if a.bound = max(a.bound, f.Bound); !near(got[0], want[0]) || !near(got[1], want[1]) {
		a.differences = append(a.differences, fmt.Sprintf("%s at %#x of %s, %s: got %v±%d, stepped %v",
			f.Function, f.Address, filepath.Base(f.Binary), what, got, f.Bound, want))
	}
}

func (a *agreement) compareEntries(b *watchedBinary, f machineFunction, want stepTally) {
	var entries uint64
	for by, n := range want.arrivals[codePlace{b.name, uint64(f.Address)}] {
		if by-uint64(f.Address) >= f.Size { // or else it is a loop
			entries += n
		}
	}
	if f.Evidence == "partial" {
		entries = min(entries, f.Calls)
	}
	a.compare(f, "entries", [2]uint64{f.Calls}, [2]uint64{entries})
	a.functions += int(min(entries, 1))
}

// compareJumps goes through all that either side has, and takes them out of the oracle's.
func (a *agreement) compareJumps(b *watchedBinary, f machineFunction, stepped map[codePlace][2]uint64) {
	counted := map[uint64][2]uint64{}
	for _, jump := range f.Jumps {
		counted[uint64(jump.Address)] = [2]uint64{jump.Taken, jump.NotTaken}
	}
	for address := uint64(f.Address); address < uint64(f.Address)+f.Size; address++ {
		at := codePlace{b.name, address}
		got, want := counted[address], stepped[at]
		if got == [2]uint64{} && want == got {
			continue
		}
		if delete(stepped, at); !b.checksGoStack(address) {
			a.compare(f, fmt.Sprintf("jump at %#x", address), got, want)
			a.jumps, a.executions = a.jumps+1, a.executions+want[0]+want[1]
		}
	}
}

// wantStepped holds a profile to the oracle, and wants at least a share of the jumps that ran to have been counted.
func wantStepped(t *testing.T, profile string, watched []*watchedBinary, want stepTally, share float64) (a agreement) {
	t.Helper()
	var report struct {
		Functions []machineFunction                            `json:"machine_functions"`
		LeftOut   []struct{ Address, Function, Reason string } `json:"left_out"`
		Notes     []string
	}
	check(t, json.Unmarshal([]byte(succeed(t, command("", branchd, "report", "--format", "json", profile))), &report))
	uncounted := maps.Clone(want.jumps)
	for _, b := range watched {
		for _, f := range report.Functions {
			if filepath.Base(f.Binary) == b.name && b.codeAt(uint64(f.Address)) != nil {
				a.compareEntries(b, f, want)
				a.compareJumps(b, f, uncounted)
			}
		}
	}
	t.Logf("compared %d functions and %d jumps, which ran %d times; the bound is %d; %d more jumps ran uncounted", a.functions, a.jumps, a.executions, a.bound, len(uncounted))
	if len(a.differences) > 0 {
		t.Errorf("%d counts differ:\n%s", len(a.differences), strings.Join(a.differences[:min(len(a.differences), 12)], "\n"))
	}
	const unbounded = 6 // in each binary, the jumps of start-up code that no table bounds
	if a.jumps == 0 || float64(a.jumps) < share*float64(a.jumps+len(uncounted)-unbounded*len(watched)) {
		t.Errorf("too few jumps were counted; left out: %+v; notes: %q", report.LeftOut[:min(len(report.LeftOut), 12)], report.Notes)
	}
	return a
}
