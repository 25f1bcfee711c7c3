package uprobe

import (
	"bufio"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/sampler"
)

func buildTarget(t *testing.T) string {
	needProbes(t)
	program := filepath.Join(t.TempDir(), "target")
	run(t, "gcc", "-O2", "-g", "-pthread", "-o", program, "testdata/target.c")
	return program
}

func startTarget(t *testing.T, program string, args ...string) (*exec.Cmd, *bufio.Scanner) {
	cmd := exec.Command(program, args...)
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	testenv.Start(t, cmd)
	if !lines.Scan() {
		t.Fatal("the target did not start")
	}
	return cmd, lines
}

// wantUnharmed ends a target, whose status says whether its results ever changed.
func wantUnharmed(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v: %v", cmd.Args[1:], err)
	}
}

func byFunction(samples branch.Samples) map[string]branch.Jump {
	found := map[string]branch.Jump{}
	for _, j := range samples.Branches.Jumps {
		if frames := j.At.Location.Frames; len(frames) > 0 {
			found[frames[0].Function] = j
		}
	}
	return found
}

// watchEnough probes for longer and longer, as a loaded machine leaves most windows empty.
func watchEnough(t *testing.T, cmd *exec.Cmd) (samples branch.Samples) {
	t.Helper()
	for d := time.Second; d <= 16*time.Second; d *= 2 {
		samples = watch(t, cmd.Process.Pid, 0.2, after(d))
		found := byFunction(samples)
		enough := func(name string) bool {
			o := found[name].Observed
			return o.Counts != nil && o.Counts[0]+o.Counts[1] >= 400
		}
		if enough("often") && enough("seldom") && found["never"].Text != "" {
			return samples
		}
		t.Logf("after %v: %q", d, samples.Notes)
	}
	t.Fatalf("too little was seen: %+v, %q", samples.Branches.Jumps, samples.Notes)
	return samples
}

func wantBias(t *testing.T, samples branch.Samples) {
	t.Helper()
	for name, want := range map[string]float64{"often": 0.9, "seldom": 0.25, "never": 0} {
		o := byFunction(samples)[name].Observed
		share, _, _ := interval(o)
		if o.Evidence != branch.Probe || math.Abs(share-want) > 0.25*math.Sqrt(want*(1-want)) {
			t.Errorf("%s: got %+v, want a share of %v", name, o, want)
		}
	}
}

func TestManyThreads(t *testing.T) {
	cmd, _ := startTarget(t, buildTarget(t), "32", "none")
	samples := watchEnough(t, cmd)
	wantUnharmed(t, cmd)
	wantBias(t, samples)

	found := byFunction(samples)
	often := found["often"]
	if frames := often.At.Location.Frames; len(frames) != 2 || frames[1].Function != "decide" || frames[1].Line != 55 || !strings.HasPrefix(often.Text, "jb 0x") {
		t.Errorf("got %q at %+v, want a jb inlined at line 55 of decide", often.Text, frames)
	}
	if !slices.ContainsFunc(samples.Stacks, func(s branch.Stack) bool { return s.Locations[0].Mapping == often.At.Location.Mapping }) {
		t.Error("the jump does not share the stacks' mapping")
	}
	if !slices.ContainsFunc(samples.Branches.Paths, func(p branch.JumpPath) bool {
		return slices.Contains(p.Steps, branch.JumpStep{Address: often.At.Address, Taken: true}) &&
			slices.Contains(p.Steps, branch.JumpStep{Address: found["seldom"].At.Address})
	}) || samples.Branches.Source != "uprobes" {
		t.Errorf("no path from %q goes the likely way: %+v", samples.Branches.Source, samples.Branches.Paths)
	}
	for _, name := range []string{"hinted", "unclean", "patched"} {
		if j, ok := found[name]; ok {
			t.Errorf("%q in %s was probed", j.Text, name)
		}
	}
	for _, want := range []string{"probes saw", "do not decode cleanly", "differ from their file"} {
		if !strings.Contains(samples.Notes.String(), want) {
			t.Errorf("no note has %q: %q", want, samples.Notes)
		}
	}
}

// In the other processes, the same jumps go the other way.
func TestOnlyTheOneProcess(t *testing.T) {
	program := buildTarget(t)
	bystander, _ := startTarget(t, program, "1", "refuse")
	cmd, lines := startTarget(t, program, "2", "fork")
	forked := make(chan bool, 1)
	go func() { forked <- lines.Scan() }()
	samples := watchEnough(t, cmd)
	for try := 0; try < 30 && len(forked) == 0; try++ {
		samples = watchEnough(t, cmd)
	}
	wantUnharmed(t, bystander)
	wantUnharmed(t, cmd)
	if !<-forked {
		t.Error("no child was forked inside a window")
	}
	wantBias(t, samples)
}

func TestTargetExits(t *testing.T) {
	cmd, _ := startTarget(t, buildTarget(t), "1", "none")
	watch(t, cmd.Process.Pid, 0.2, func(s *Session) {
		time.Sleep(500 * time.Millisecond)
		wantUnharmed(t, cmd)
		select {
		case <-s.done:
		case <-time.After(30 * time.Second):
			t.Error("probing outlives the process")
		}
	})
}

func TestHardwareRecordsMakeProbesNeedless(t *testing.T) {
	needProbes(t)
	cmd := exec.Command(testenv.NeedProgram(t, "sleep"), "60")
	testenv.Start(t, cmd)
	p := must(process.Open(cmd.Process.Pid))
	defer p.Close()
	s := must(Start(p, 0.01))
	s.See(&stacks.Sample{Sample: sampler.Sample{Branches: make([]sampler.BranchRecord, 1)}})
	<-s.done
	samples := branch.Samples{Branches: branch.Branches{Source: "Intel LBR", Records: 32}}
	s.Finish(&samples)
	if samples.Branches.Source != "Intel LBR" || len(samples.Notes) != 1 || !strings.Contains(samples.Notes[0].String(), "not needed: Intel LBR") {
		t.Errorf("got %+v", samples)
	}
}
