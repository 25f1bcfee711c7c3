package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

// attachInBursts returns once the window has begun.
func (s spinner) attachInBursts(share string) *window {
	w := &window{t: s.t, profile: filepath.Join(openDir(s.t), "out.pb.gz")}
	w.cmd = command("", branchd, "attach", s.pid, "--burst="+share, "-d", "5m", "-o", w.profile)
	w.wait = begin(s.t, w.cmd)
	counters := s.open()
	eventually(s.t, "the lease", func() bool {
		status, err := counters.Status()
		return err == nil && status.Leased
	})
	return w
}

func TestAttachInBursts(t *testing.T) {
	s := newSpinner(t)
	w := s.attachInBursts("10%")
	s.do("spin 0")
	s.awaitHotOff()
	s.work(300 * time.Millisecond)
	want := s.stop()
	report := w.interrupt()
	d := markedIn(t, report)
	if ratio := float64(d.Outcomes[0].Count) / float64(want.trues); d.Evidence != "burst" || ratio < 0.5 || ratio > 2 {
		t.Errorf("got %s %v, want burst of about %d %d", d.Evidence, d, want.trues, want.falses)
	}
	wantText(t, strings.Join(report.Notes, "\n"), "hot functions were counted in")
	wantText(t, s.counters("status"), "are off")
}

func TestBurstsKilledAtRandomMoments(t *testing.T) {
	s := watchService(t, newService(t))
	s.do("load")
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 4 {
		w := s.attachInBursts("20%")
		s.do("threads 1 20000000")
		fmt.Fprintln(s.input, "threads 1 20000000") // so that bursts go on
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		for deadline := time.Now().Add(100 * time.Millisecond); round%2 == 0 && time.Now().Before(deadline); {
			if s.paused() {
				break
			}
		}
		check(t, w.cmd.Process.Kill())
		w.wait()
		s.expect("ok")
		s.awaitOff()
	}
	s.do("verify")
	w := s.attach()
	s.do("threads 2 400")
	wantMarked(t, w.interrupt(), 800)
}

func TestJavaScriptGetsAFullLeaseForBursts(t *testing.T) {
	s := watchService(t, newScriptService(t, testenv.JavaScript(t, "node-26")))
	w := s.attachInBursts("1%")
	s.do("work 400")
	report := w.interrupt()
	wantMarked(t, report, 400)
	wantText(t, strings.Join(report.Notes, "\n"), "JavaScript cannot count in bursts")
}

func TestBurstsInABinaryOfFormat1(t *testing.T) {
	packed, err := gzip.NewReader(strings.NewReader(readFile(t, "testdata/binaries/format1.gz")))
	check(t, err)
	program, err := io.ReadAll(packed)
	check(t, err)
	dir := openDir(t)
	check(t, os.WriteFile(filepath.Join(dir, "sample"), program, 0o755))
	s := watchService(t, startService(t, command(dir, "./sample")))

	// So small a share makes even this program's functions hot, once they have run often enough.
	lease, calls := s.burst(1e-6), uint64(0)
	counters := s.open()
	eventually(t, "hot functions to go off", func() bool {
		const requests = 10_000
		_, err := io.WriteString(s.input, strings.Repeat("\n", requests))
		check(t, err)
		for range requests {
			s.expect("ok")
			calls += 40
		}
		status, err := counters.Status()
		return err == nil && (status.Mixed || !status.On)
	})
	if f := functionIn(t, endLease(t, lease), "marked"); f.Evidence != branch.Burst || max(f.Calls, calls)-min(f.Calls, calls) > 2*f.Margin {
		t.Errorf("got %s %d ± %d calls, want burst of about %d", f.Evidence, f.Calls, f.Margin, calls)
	}
	wantText(t, s.counters("status"), "are off")
}
