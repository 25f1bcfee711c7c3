package e2e

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/merge"
	"github.com/branchd/branchd/pprofexport"
	"github.com/branchd/branchd/sampler"
)

var steppedSeeds = flag.Uint64("stepped", 0, "how many random programs to single-step")

// A stepped run has every branch that a program took, and its exact counts meanwhile.
type stepped struct {
	program  string
	trace    []takenBranch
	mappings []process.Mapping
	counts   branch.Counts
}

func stepThrough(t *testing.T, dir string, flags ...string) stepped {
	succeed(t, command(dir, branchd, slices.Concat([]string{"go"}, flags, []string{"build", "-o", "program", "."})...))
	s := startService(t, withEnv(exec.Command(filepath.Join(dir, "program")), "GOGC=off", "GODEBUG=asyncpreemptoff=1"))
	p, err := process.Open(s.cmd.Process.Pid)
	check(t, err)
	defer p.Close()
	counters, err := record.OpenCounters(p)
	check(t, err)
	defer counters.Close()
	lease, err := counters[0].Lease()
	check(t, err)
	run := stepped{program: s.cmd.Path, trace: singleStep(t, s)}
	lease.End()
	run.counts, err = lease.Counts()
	check(t, err)
	run.mappings, err = p.Mappings()
	check(t, err)
	return run
}

// hardware says how a trace is cut into stacks.
type hardware struct {
	depth, period int
	// flawed adds what real recordings have: bogus duplicates, and returns from the kernel.
	flawed bool
}

// filesHere is a recording of this machine's files.
type filesHere struct{}

func (filesHere) Open(m process.Mapping) (*os.File, error) { return os.Open(m.Path) }
func (filesHere) Symfs() *symfs.Folder                     { return nil }

// record sends the stacks through the decoder of the kernel's records, and symbolizes what comes out.
func (run stepped) record(t *testing.T, h hardware) branch.Samples {
	replay := stacks.NewReplay(filesHere{}, record.Hooks(record.Engines()))
	defer replay.Close()
	for _, m := range run.mappings {
		replay.Map(1, m, "")
	}
	for n := 0; n*h.period < len(run.trace); n++ {
		stack := slices.Clone(run.trace[n*h.period : min(n*h.period+h.depth, len(run.trace))])
		slices.Reverse(stack)
		if h.flawed && n%5 == 0 {
			stack = slices.Insert(stack, 0, stack[0])
		}
		if at := len(stack) / 2; h.flawed && n%7 == 0 {
			stack = slices.Insert(stack, at, takenBranch{From: 0xffffffff81000000, To: stack[at].To})
		}
		const deepest = 32 // of any hardware
		entries, err := binary.Append(nil, binary.NativeEndian, stack[:min(len(stack), deepest)])
		check(t, err)
		replay.Sample(sampler.Sample{PID: 1, Trigger: sampler.ByBranches, Branches: perfrecord.ParseBranches(entries)}, stacks.Weight{})
	}
	samples, err := replay.Cut(nil)
	check(t, err)
	samples.Branches.Source = "single steps"
	return samples
}

// eachDecision visits those that ran, with their place and their exact counts.
func eachDecision(files []branch.File, visit func(at branch.Step, function string, d branch.Decision, counts []uint64)) {
	for _, file := range files {
		for _, function := range file.Functions {
			for _, d := range function.Decisions {
				var counts []uint64
				for _, o := range d.Outcomes {
					counts = append(counts, o.Count)
				}
				if sum(counts) > 0 {
					visit(branch.Step{File: file.Name, Line: d.Line, Column: d.Column, Kind: d.Kind}, function.Name, d, counts)
				}
			}
		}
	}
}

func sum(counts []uint64) (total uint64) {
	for _, n := range counts {
		total += n
	}
	return total
}

// wantEachExecutionOnce cuts the trace so that the stacks meet end to end. The ways that
// lead to an outcome must then add up to its very count. It returns what is not joined.
func (run stepped) wantEachExecutionOnce(t *testing.T) (joined int, unjoined []string) {
	b := run.record(t, hardware{depth: 32, period: 31}).Branches
	if b.Impossible+b.Duplicates+b.Kernel > 0 {
		t.Errorf("of true records, %d are impossible, %d duplicates and %d in the kernel", b.Impossible, b.Duplicates, b.Kernel)
	}
	observed := map[branch.Step]uint64{}
	for _, j := range b.Jumps {
		for side, lead := range j.Leads {
			for _, step := range append(j.Implies[side], lead) {
				observed[step] += j.Observed.Counts[side]
			}
		}
	}
	eachDecision(run.counts.Files, func(at branch.Step, function string, d branch.Decision, counts []uint64) {
		var got []uint64
		for _, o := range d.Outcomes {
			at.Outcome = o.Name
			got = append(got, observed[at])
		}
		name := fmt.Sprintf("%s:%d:%d %s", function, d.Line, d.Column, d.Kind)
		if sum(got) == 0 {
			unjoined = append(unjoined, name)
		} else if joined++; !slices.Equal(got, counts) {
			t.Errorf("%s: the records show %v, and the counters %v", name, got, counts)
		}
	})
	t.Logf("%d records; %d decisions joined, and not %q", len(run.trace), joined, unjoined)
	return joined, unjoined
}

// wantBiasInTheProfile samples the trace as hardware would, and reads the written profile.
func (run stepped) wantBiasInTheProfile(t *testing.T, joined int) {
	samples := run.record(t, hardware{depth: 16, period: 2, flawed: true})
	if b := samples.Branches; b.Duplicates == 0 || b.Kernel == 0 || b.Impossible > 0 || len(b.Calls) == 0 {
		t.Errorf("%d duplicates, %d in the kernel, %d impossible, %d indirect calls", b.Duplicates, b.Kernel, b.Impossible, len(b.Calls))
	}
	file, err := os.Create(filepath.Join(openDir(t), "out.pb.gz"))
	check(t, err)
	defer file.Close()
	check(t, pprofexport.Write(file, merge.Join(samples, []branch.Counts{run.counts})))
	_, err = file.Seek(0, 0)
	check(t, err)
	profile, err := pprofexport.Read(file)
	check(t, err)

	const enough = 100 // executions
	var observed int
	var worst float64
	eachDecision(profile.Files, func(_ branch.Step, function string, d branch.Decision, counts []uint64) {
		if len(d.Observed) == 0 {
			return
		}
		observed++
		o := d.Observed[0]
		for i := range counts {
			off := 100 * math.Abs(float64(o.Counts[i])/float64(sum(o.Counts))-float64(counts[i])/float64(sum(counts)))
			if sum(counts) < enough {
				continue
			}
			if worst = max(worst, off); off > 1 || o.Mispredicts[i] > o.Counts[i] {
				t.Errorf("%s, line %d: the records show %+v, and the counters %v", function, d.Line, o, counts)
			}
		}
		if strings.Contains(function, "joinedPlain") && sum(o.Mispredicts) == 0 {
			t.Errorf("%s, line %d: a random decision has no mispredictions", function, d.Line)
		}
	})
	t.Logf("%d decisions have observations, which are %.2f points off at worst", observed, worst)
	if observed != joined {
		t.Errorf("%d decisions have observations, want %d", observed, joined)
	}
}

// wantProbesJoinedIfAlone takes the recorded jumps for probed ones.
func (run stepped) wantProbesJoinedIfAlone(t *testing.T) {
	jumps := run.record(t, hardware{depth: 32, period: 31}).Branches.Jumps
	for i, j := range jumps {
		jumps[i] = branch.Jump{At: j.At, Observed: branch.Observations{Evidence: branch.Probe}}
	}
	file, err := os.Open(run.program)
	check(t, err)
	defer file.Close()
	record.Engines().JoinJumps(file, jumps)
	got := map[string]int{}
	for _, j := range jumps {
		if j.Leads != [2]branch.Step{} {
			got[j.At.Location.Frames[0].Function]++
		}
	}
	if got["main.joinedPlain"] != 3 || got["main.joinedInline"] != 0 || got["main.joinedSearch"] != 0 {
		t.Errorf("probed jumps are joined in %v, want all of joinedPlain's, and no copy or chain", got)
	}
}

func TestBranchRecordsAgreeWithCounters(t *testing.T) {
	testenv.NeedRoot(t)
	dir := newModule(t, map[string]string{
		"orders.go": readFile(t, "../../examples/shop/orders.go"), "prices.go": readFile(t, "../../examples/shop/prices.go"),
	})
	check(t, os.CopyFS(dir, os.DirFS("testdata/programs/stepped")))
	run := stepThrough(t, dir)
	joined, unjoined := run.wantEachExecutionOnce(t)
	if joined < 25 || strings.Contains(strings.Join(unjoined, " "), "joined") {
		t.Errorf("%d decisions are joined, and these are not: %q", joined, unjoined)
	}
	run.wantBiasInTheProfile(t, joined)
	run.wantProbesJoinedIfAlone(t)

	run = stepThrough(t, dir, "--placement=tree")
	if joined, unjoined = run.wantEachExecutionOnce(t); joined < 10 {
		t.Errorf("with tree placement, %d decisions are joined, and these are not: %q", joined, unjoined)
	}
	run.wantBiasInTheProfile(t, joined)
	stepRandomPrograms(t)
}

func stepRandomPrograms(t *testing.T) {
	support := strings.Replace(readFile(t, "testdata/programs/support.go"), "func main() {",
		"func main() { await(); for range 6 { for _, f := range functions { f() } }; finish() }\nfunc unstepped() {", 1)
	for seed := range *steppedSeeds {
		g := &goGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}
		source, _, _ := unmark(g.program(400).plain)
		dir := newModule(t, map[string]string{"random.go": source, "support.go": support, "marks.go": readFile(t, "testdata/programs/stepped/marks.go")})
		for _, placement := range []string{"direct", "tree"} {
			t.Run(fmt.Sprint(seed, " ", placement), func(t *testing.T) {
				stepThrough(t, dir, "--placement="+placement).wantEachExecutionOnce(t)
			})
		}
	}
}
