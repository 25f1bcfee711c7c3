package e2e

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/daemon/watch"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/pprofexport"
	"github.com/branchd/branchd/sampler"
)

// The program is single-stepped once. Each command then records a run of its own, with real
// samples and real counters, and with that trace as the branch records of one sample.
func TestAttachServeAndRunRecordAlike(t *testing.T) {
	testenv.NeedRoot(t)
	dir := newModule(t, map[string]string{
		"shapes.go": readFile(t, "testdata/programs/stepped/shapes.go"), "marks.go": readFile(t, "testdata/programs/stepped/marks.go"),
	})
	check(t, os.CopyFS(dir, os.DirFS("testdata/programs/alike")))
	run := stepThrough(t, dir)

	var first findings
	for _, c := range []struct {
		name   string
		record func(t *testing.T, program string, o record.Options) []byte
	}{{"attach", recordByAttach}, {"serve", recordByServe}, {"run", recordByRun}} {
		t.Run(c.name, func(t *testing.T) {
			p, err := pprofexport.Read(bytes.NewReader(c.record(t, run.program, record.Options{Observe: run.replayOnce()})))
			check(t, err)
			got := findingsOf(t, p)
			wantText(t, strings.Join(got.decisions, "\n"), "main.burn:19 if exact [10000000 30000000]")
			if len(got.joins) < 20 {
				t.Errorf("only these decisions have branch records: %q", got.joins)
			}
			wantText(t, strings.Join(got.frames, "\n"), "main.burn main.inlined@main.go:14 main.main@main.go:11 runtime.main@proc.go")
			if first.decisions == nil {
				first = got
			}
			for what, lists := range map[string][2][]string{
				"decisions": {got.decisions, first.decisions}, "joins": {got.joins, first.joins}, "frames": {got.frames, first.frames},
			} {
				if !slices.Equal(lists[0], lists[1]) {
					t.Errorf("the %s are\n%q\nand were\n%q\nnotes: %q", what, lists[0], lists[1], p.Notes)
				}
			}
			t.Logf("%d decisions, %d joins, frames %q", len(got.decisions), len(got.joins), got.frames)
		})
	}
}

// replayOnce gives the trace to the first sample that falls in the program.
func (run stepped) replayOnce() func(*stacks.Sample) {
	replayed := false
	return func(s *stacks.Sample) {
		if replayed || s.Leaf == nil || s.Leaf.Path != run.program {
			return
		}
		replayed = true
		for _, b := range slices.Backward(run.trace) {
			s.Branches = append(s.Branches, sampler.BranchRecord{
				From: process.Address(b.From), To: process.Address(b.To), Predicted: b.Flags == flagPredicted, Mispredicted: b.Flags == flagMispredicted,
			})
		}
	}
}

// findings are what a profile says of the code that runs wholly within every kind of window.
type findings struct{ decisions, joins, frames []string }

func findingsOf(t *testing.T, p *branch.Profile) (f findings) {
	eachDecision(p.Files, func(at branch.Step, function string, d branch.Decision, counts []uint64) {
		if path.Base(at.File) != "shapes.go" && function != "main.burn" {
			return
		}
		name := fmt.Sprintf("%s:%d %s", function, d.Line, d.Kind)
		f.decisions = append(f.decisions, fmt.Sprint(name, " ", d.Evidence, " ", counts))
		for _, o := range d.Observed {
			f.joins = append(f.joins, fmt.Sprint(name, " ", o.Evidence, " ", o.Counts, o.Mispredicts))
			if !slices.Equal(o.Counts, counts) {
				t.Errorf("%s: the records show %v, and the counters %v", name, o.Counts, counts)
			}
		}
	})
	for _, stack := range p.Samples.Stacks {
		if leaf := stack.Locations[0].Frames; len(leaf) == 0 || leaf[0].Function != "main.burn" {
			continue
		}
		chain := "main.burn"
		for _, caller := range stack.Locations[1:] {
			for _, frame := range caller.Frames {
				chain += fmt.Sprintf(" %s@%s:%d", frame.Function, path.Base(frame.File), frame.Line)
			}
		}
		f.frames = append(f.frames, chain)
	}
	slices.Sort(f.frames)
	f.frames = slices.Compact(f.frames)
	return f
}

const alikeFrequency = 999

// whileItRuns starts the program, and lets it run to its end once a window holds its counters.
func whileItRuns(t *testing.T, program string, window func(*process.Process) error) {
	s := startService(t, exec.Command(program))
	p, err := process.Open(s.cmd.Process.Pid)
	check(t, err)
	defer p.Close()
	var recording sync.WaitGroup
	recording.Go(func() { err = window(p) })
	eventually(t, "the lease", func() bool { return strings.Contains(s.counters("status"), "leased") })
	fmt.Fprint(s.input, "\n\n")
	recording.Wait()
	check(t, err)
}

func stored(t *testing.T, p *branch.Profile) []byte {
	var data bytes.Buffer
	check(t, pprofexport.Write(&data, p))
	return data.Bytes()
}

func recordByAttach(t *testing.T, program string, o record.Options) []byte {
	var w record.Window
	whileItRuns(t, program, func(p *process.Process) (err error) {
		w, err = record.Attach(t.Context(), []*process.Process{p}, record.AttachOptions{Options: o, Settings: record.Settings{Frequency: alikeFrequency, NoHardware: true}, Duration: time.Minute})
		return err
	})
	return stored(t, w.Profile)
}

func recordByServe(t *testing.T, program string, o record.Options) []byte {
	journal, err := watch.OpenJournal(t.TempDir())
	check(t, err)
	settings := &config.Config{Window: time.Minute, Frequency: alikeFrequency, NoHardware: true, MaxTargets: 1, MaxCPU: 10}
	windows := make(chan export.Profile, 1)
	fleet := watch.NewFleet(settings, o, journal, metrics.New(), slog.New(slog.NewTextHandler(t.Output(), nil)), func(p export.Profile) { windows <- p })
	defer fleet.Stop()
	var data []byte
	whileItRuns(t, program, func(p *process.Process) error {
		id, err := discover.Identify(p)
		if err == nil {
			fleet.Select([]*discover.Selected{{ID: id, Executable: discover.Executable(p)}})
			data = (<-windows).Data.Pack()
		}
		return err
	})
	return data
}

func recordByRun(t *testing.T, program string, o record.Options) []byte {
	cmd := exec.Command(program)
	cmd.Stdin = strings.NewReader("\n\n")
	p, err := record.Run(cmd, record.RunOptions{Options: o, Frequency: alikeFrequency, NoHardware: true})
	check(t, err)
	return stored(t, p)
}
