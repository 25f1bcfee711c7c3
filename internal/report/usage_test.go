package report

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

func TestSystemTimeThatHasNoStacks(t *testing.T) {
	kernel := stackOf(0, branch.Frame{Function: branch.KernelFrame})
	kernel.Kernel, kernel.CPU = []string{branch.KernelFrame}, 30*time.Second
	p := shop(shopSamples())
	for i := range p.Samples.Stacks {
		p.Samples.Stacks[i].Task = &branch.Task{PID: 12, Process: "shop"}
	}
	p.Samples.Stacks, p.Samples.SystemKnown = append(p.Samples.Stacks, kernel), true
	out := summary(t, p, SummaryOptions{})
	if !regexp.MustCompile(`(?s)25% user time, 75% system time. Only user time has stacks.* 75% +75% +\[kernel\].*Hot path\n +24% +http`).MatchString(out) || strings.Contains(out, "Processes") {
		t.Errorf("got:\n%s", out)
	}
	p.Samples.Stacks = []branch.Stack{kernel}
	if out := summary(t, p, SummaryOptions{}); strings.Contains(out, "too little CPU") {
		t.Errorf("calls a busy target idle:\n%s", out)
	}
}

func TestProcessesAddUpInAnyNumberOfRows(t *testing.T) {
	p := tree()
	for rows, want := range map[int]int{2: 2, 3: 3, 5: 3, 23: 23} {
		var sum usage
		shares := busiestProcesses(p, rows)
		for _, s := range shares {
			sum.cpu, sum.system = sum.cpu+s.cpu, sum.system+s.system
		}
		if len(shares) != want || sum.cpu != 10*time.Second || sum.system != 7*time.Second {
			t.Errorf("in %d rows: %d shares with %+v", rows, len(shares), sum)
		}
	}
}

func TestOutlineHasProcessesAndKernelFrames(t *testing.T) {
	o := OutlineOf(tree())
	var path, got []string
	for node := range slices.Chunk(o.Tree, 3) {
		stop := o.Stops[node[1]]
		if path = append(path[:node[0]], string(stop.Layer)+":"+stop.Function); node[2] > 0 {
			got = append(got, strings.Join(path, " "))
		}
	}
	for _, want := range []string{
		"process:server :main :serve :writev kernel:do_syscall_64 kernel:tcp_sendmsg kernel:copy_from_user",
		`process:a\x1b[2J<b> :[broken stack] :jitted`,
		"process:convert kernel:[kernel] kernel:do_exit",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q in %q", want, got)
		}
	}
}

func TestShortHotPathKeepsTheLastName(t *testing.T) {
	var path []hotStop
	for i, name := range []string{"[xz+0x1]", "[xz+0x2]", "lzma_code", "[lzma.so+0x1]", "[lzma.so+0x2]", "[lzma.so+0x3]"} {
		path = append(path, hotStop{stop: stop{function: branch.Frame{Function: name}}, cpu: time.Duration(100 - i*i)})
	}
	if got := abridgePath(path, 3); len(got) != 3 || got[1].function.Function != "lzma_code" {
		t.Errorf("got %+v", got)
	}
}
