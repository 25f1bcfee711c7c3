package e2e

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// treeAndValues go together in the tests, since each set of options builds the library anew.
var treeAndValues = []string{"--placement=tree", "--values"}

func newInFlight(t *testing.T) *service {
	dir := newModule(t, nil)
	check(t, os.CopyFS(dir, os.DirFS("testdata/programs/inflight")))
	succeed(t, command(dir, branchd, "go", treeAndValues[0], treeAndValues[1], "build", "-o", "inflight", "."))
	return startService(t, exec.Command(filepath.Join(dir, "inflight")))
}

func TestDerivedCountsStayWithinTheirBoundUnderLiveSwitching(t *testing.T) {
	s := newInFlight(t)
	s.do("spin 4")
	bounded := 0
	for round := range 8 {
		if round == 4 { // from here on, the counters move while a window begins and ends
			s.counters("on")
		}
		w := s.attach()
		time.Sleep(20 * time.Millisecond)
		report := w.interrupt()
		calls := map[string]uint64{}
		for _, function := range report.Functions {
			calls[strings.TrimPrefix(function.Function, "main.")] = function.Calls
		}
		witnesses := []string{"small", "large", "even", "odd", "natural", "negative"}
		for _, d := range report.Decisions {
			if d.Function != "main.busy" || d.Kind != "if" {
				continue
			}
			if d.Bound > 2*4 || (d.Evidence == "derived") != (d.Bound > 0) {
				t.Errorf("round %d: line %d is %s with a bound of %d, from four goroutines", round, d.Line, d.Evidence, d.Bound)
			} else if d.Bound > 0 {
				bounded++
			}
			for i, o := range d.Outcomes {
				// A witness is itself a step behind its outcome, in each of the four goroutines.
				if witness := calls[witnesses[i]]; max(o.Count, witness)-min(o.Count, witness) > max(d.Bound, 4) {
					t.Errorf("round %d: line %d has %s %d, bound %d, and its witness %d", round, d.Line, d.Evidence, o.Count, d.Bound, witness)
				}
			}
			witnesses = witnesses[2:]
		}
		if len(witnesses) > 0 || calls["small"] < 100 {
			t.Fatalf("round %d: %d calls; notes: %q", round, calls["busy"], report.Notes)
		}
	}
	if bounded == 0 {
		t.Error("no call was ever in flight")
	}
}

func TestCallsThatNeverReturnDeriveNothing(t *testing.T) {
	s := newInFlight(t)
	w := s.attach()
	s.do("stall 1000")
	time.Sleep(50 * time.Millisecond)
	found := 0
	for _, d := range w.interrupt().Decisions {
		if d.Function == "main.blocked" || d.Function == "main.quits" {
			if found++; d.String() != "if 0 0" || d.Evidence != "exact" {
				t.Errorf("%s: got %s %v", d.Function, d.Evidence, d)
			}
		}
	}
	if found != 2 {
		t.Errorf("found %d of 2 decisions", found)
	}
}

func TestValuesFindTheTopValueAndItsShare(t *testing.T) {
	const each = 100_000
	s := newInFlight(t)
	s.do("values 1000") // off, so not recorded
	for round := range 3 {
		if round == 1 { // the counters stay on between the next two
			s.counters("on")
			s.do("crowd 3000000")
		}
		w := s.attach()
		s.do(fmt.Sprint("values ", each))
		if round == 2 { // the names of types outlive the process
			check(t, s.cmd.Process.Kill())
			wantValues(t, w.finish(), 4*each)
		} else {
			wantValues(t, w.interrupt(), 4*each)
		}
	}
}

func TestValuesOfTheDaemonsEarlierWindowsKeepNoSlot(t *testing.T) {
	const each = 100_000
	s := newInFlight(t)
	d := newDaemon(t, "--pid", s.pid, "--window=1s")
	d.awaitTargets(true, s)
	s.do("crowd 3000000")
	d.awaitMore("branchd_windows_total", 2)
	s.do(fmt.Sprint("values ", each))
	d.stop()
	files := d.files("inflight")
	for len(files) > 0 && !strings.Contains(fmt.Sprint(sumOfFiles(t, files[:1]).Values), "main.of[") {
		files = files[1:]
	}
	wantValues(t, sumOfFiles(t, files), 4*each)
}

var wantedValue = regexp.MustCompile(`// (\S+) (\d+)$`)

func wantValues(t *testing.T, report jsonReport, total uint64) {
	t.Helper()
	lines, found := strings.Split(readFile(t, "testdata/programs/inflight/values.go"), "\n"), 0
	for _, site := range report.Values {
		if !strings.HasSuffix(site.File, "values.go") {
			continue
		}
		if want := wantedValue.FindStringSubmatch(lines[site.Line-1]); want != nil {
			found++
			percent, _ := strconv.ParseFloat(want[2], 64)
			if top := site.Values[0]; site.Count != total || top.Value != want[1] || math.Abs(top.Share*100-percent) > 2 {
				t.Errorf("line %d: got %+v of %d, want %s at %v%% of %d", site.Line, site.Values, site.Count, want[1], percent, total)
			}
		}
	}
	if found != 6 {
		t.Errorf("found %d of 6 sites; notes: %q", found, report.Notes)
	}
}
