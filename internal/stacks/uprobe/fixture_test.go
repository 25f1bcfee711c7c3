package uprobe

import (
	"math"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.Command(testenv.NeedProgram(t, name), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func needProbes(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("needs amd64")
	}
	testenv.NeedRoot(t)
	prober, err := bpf.LoadProber()
	if err != nil {
		testenv.Missing(t, explain(err).Error())
	}
	prober.Close()
}

// watch probes a process for as long as wait takes, even where hardware has records.
func watch(t *testing.T, pid int, share float64, wait func(*Session)) branch.Samples {
	t.Helper()
	p := must(process.Open(pid))
	defer p.Close()
	session := must(Start(p, share))
	builder := must(stacks.Attach([]*process.Process{p}, stacks.Options{NoHardware: true, Probes: session}))
	defer builder.Close()
	wait(session)
	return builder.Finish()
}

func after(d time.Duration) func(*Session) { return func(*Session) { time.Sleep(d) } }

func byAddress(samples branch.Samples) map[uint64]branch.Jump {
	found := map[uint64]branch.Jump{}
	for _, j := range samples.Branches.Jumps {
		found[j.At.Address] = j
	}
	return found
}

// interval gives the share taken, and Wilson's 95% interval for it.
func interval(o branch.Observations) (share, low, high float64) {
	const z, rounding = 1.96, 1e-9
	p, n := float64(o.Counts[0])/float64(o.Counts[0]+o.Counts[1]), o.Effective
	middle, half := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return p, (middle-half)/(1+z*z/n) - rounding, (middle+half)/(1+z*z/n) + rounding
}
