package arm64

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

// onEach runs a test on some runtimes. Node 22 is an ordinary user's.
func onEach(t *testing.T, runtimes string, test func(s session, runtime string)) {
	for name := range strings.FieldsSeq(runtimes) {
		t.Run(name, func(t *testing.T) {
			u := root
			if name == "node-22" {
				u = nobody
			}
			s := begin(t, u)
			if err := os.CopyFS(s.dir, os.DirFS("testdata")); err != nil {
				t.Fatal(err)
			}
			program, _, _ := strings.Cut(name, "-")
			test(s, filepath.Join("/opt/js", name, "bin", program))
		})
	}
}

// wantRounds checks the counts and the stacks of work.cjs.
func (s session) wantRounds(p *branch.Profile, rounds uint64) {
	s.Helper()
	var got []string
	for _, file := range p.Files {
		for _, f := range file.Functions {
			if f.Name != "classify" && f.Name != "inner" {
				continue
			}
			d := f.Decisions[0]
			got = append(got, fmt.Sprint(f.Name, f.Calls, d.Evidence, d.Outcomes[0].Count, d.Outcomes[1].Count))
		}
	}
	want := []string{
		fmt.Sprint("classify", rounds*6e6, branch.Exact, rounds*2e6, rounds*4e6),
		fmt.Sprint("inner", rounds*2000, branch.Exact, rounds*6e6, rounds*2000),
	}
	if !slices.Equal(got, want) {
		s.Errorf("the counts are %q, want %q; notes %q", got, want, p.Notes)
	}
}

func (s session) wantNodeStacks(p *branch.Profile) {
	s.Helper()
	// While the unwinder is being taught, a sample may find no room for its copy, and then lacks the names of interpreted frames.
	s.wantCallers(p, "inner", `inner outer round .*(node::Start|node::worker::Worker::Run) `, 90)
	s.wantWhole(p, 95)
}

func TestJavaScriptOnBunIsOnlySampled(t *testing.T) {
	onEach(t, "bun", func(s session, runtime string) {
		text := s.run(branchd, "run", "--", runtime, "work.cjs", "worker")
		if s.wantText(text, "Bun has them only on x86-64"); strings.Count(text, "34450000\n") != 2 {
			s.Errorf("it did not do two rounds:\n%s", text)
		}
		// Its names can be had only while it lives.
		x := s.start(branchd, "exec", "--", runtime, "work.cjs", "serve")
		s.await("the addon to keep the jitdump", func() bool {
			maps, _ := os.ReadFile("/proc/" + x.pid + "/maps")
			return strings.Contains(string(maps), "/memfd:branchd-jitdump")
		})
		go func() {
			for range time.Tick(100 * time.Millisecond) {
				if _, err := fmt.Fprintln(x.input); err != nil {
					return
				}
			}
		}()
		s.run(branchd, "attach", x.pid, "-d", "3s")
		p := s.profile("branchd.pb.gz")
		s.wantCallers(p, "", `\b(inner|outer)\b`, 20) // its names lack what was inlined
		s.wantWhole(p, 95)
	})
}

func TestJavaScriptUnderRun(t *testing.T) {
	onEach(t, "node-24", func(s session, runtime string) {
		s.wantText(s.run(branchd, "run", "--", runtime, "work.cjs", "worker"), "34450000\n34450000\n")
		p := s.profile("branchd.pb.gz")
		s.wantRounds(p, 2)
		s.wantNodeStacks(p)
	})
}

func TestJavaScriptIsSwitchedAndCountsOnlyItsWindow(t *testing.T) {
	onEach(t, "node-20 node-22 node-24 node-26", func(s session, runtime string) {
		x := s.start(branchd, "exec", "--", runtime, "work.cjs", "serve")
		round := func() {
			fmt.Fprintln(x.input)
			s.wantText(s.line(x), "34450000\n")
		}
		attach := s.command(branchd, "attach", x.pid, "-d", "20m")
		testenv.Start(s, attach)
		s.await("the switch", func() bool {
			status := s.run(branchd, "counters", "status", x.pid)
			return strings.Contains(status, " on") && !strings.Contains(status, "yet to switch")
		})
		// Long enough to outlast the start, when branchd is busy with Node's tables.
		const rounds = 10
		for range rounds {
			round()
		}
		if err := attach.Process.Signal(os.Interrupt); err != nil || attach.Wait() != nil {
			s.Fatal(err, attach.ProcessState)
		}
		round()
		s.wantText(s.run(branchd, "counters", "status", x.pid), " off")
		p := s.profile("branchd.pb.gz")
		s.wantRounds(p, rounds)
		s.wantNodeStacks(p)
	})
}
