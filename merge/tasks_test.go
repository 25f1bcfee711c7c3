package merge

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

func stackOfTask(task *branch.Task, cpu time.Duration, kernel ...string) branch.Stack {
	return branch.Stack{Task: task, Kernel: kernel, Count: 1, CPU: cpu, Locations: []*branch.Location{{Frames: []branch.Frame{{Function: "write"}}}}}
}

func TestSumKeepsTasksAndKernelFramesApart(t *testing.T) {
	var sum Sum
	for range 2 {
		sum.Add(&branch.Profile{Samples: branch.Samples{Event: "cpu-clock", Unsampled: 7, SystemKnown: true, Stacks: []branch.Stack{
			stackOfTask(nil, 1),
			stackOfTask(&branch.Task{PID: 1, Process: "a"}, 2),
			stackOfTask(&branch.Task{PID: 2, Process: "a"}, 3),
			stackOfTask(&branch.Task{PID: 2, Process: "a", Thread: "t"}, 4),
			stackOfTask(&branch.Task{PID: 2, Process: "a", Labels: []branch.Label{{Key: "k", Value: "v"}}}, 5),
			stackOfTask(nil, 6, "vfs_write"),
			stackOfTask(nil, 7, "copy", "vfs_write"),
		}}})
	}
	sum.Add(&branch.Profile{}) // counts alone
	got := sum.Profile().Samples
	if len(got.Stacks) != 7 || got.Unsampled != 14 || !got.SystemKnown {
		t.Fatalf("got %+v", got)
	}
	for i, stack := range got.Stacks {
		if stack.Count != 2 || stack.CPU != time.Duration(2*(i+1)) {
			t.Errorf("stack %d: %+v", i, stack)
		}
	}
	sum.Add(&branch.Profile{Samples: branch.Samples{Event: "cpu-clock"}})
	if sum.Profile().Samples.SystemKnown {
		t.Error("system time is known, though one part did not tell it apart")
	}
}

func TestSumStaysSmallAsTasksComeAndGo(t *testing.T) {
	const windows, each = 40, 500
	for name, c := range map[string]struct {
		task func(n int) *branch.Task
		want map[string]time.Duration
	}{
		"threads":   {func(n int) *branch.Task { return &branch.Task{PID: 1, Process: "java", Thread: fmt.Sprint(n)} }, map[string]time.Duration{"java": windows * each, "late": 9}},
		"processes": {func(n int) *branch.Task { return &branch.Task{PID: n + 1, Process: "cc"} }, map[string]time.Duration{"cc": windows * each, "late": 9}},
		"names":     {func(n int) *branch.Task { return &branch.Task{PID: n + 1, Process: fmt.Sprint(n)} }, map[string]time.Duration{otherProcesses: windows*each - 1500 + 9}},
	} {
		var sum Sum
		for w := range windows {
			p := &branch.Profile{}
			for i := range each {
				p.Samples.Stacks = append(p.Samples.Stacks, stackOfTask(c.task(w*each+i), 1))
			}
			sum.Add(p)
		}
		sum.Add(&branch.Profile{Samples: branch.Samples{Stacks: []branch.Stack{stackOfTask(&branch.Task{PID: 1 << 20, Process: "late"}, 9)}}})
		stacks, got := sum.Profile().Samples.Stacks, map[string]time.Duration{}
		for _, stack := range stacks {
			got[stack.Task.Process] += stack.CPU
		}
		maps.DeleteFunc(got, func(_ string, cpu time.Duration) bool { return cpu == 1 })
		if len(stacks) > 1501 || !maps.Equal(got, c.want) {
			t.Errorf("%s: %d stacks, with the times %v", name, len(stacks), got)
		}
	}
}

func TestSumOfOneKeepsEveryTask(t *testing.T) {
	p := &branch.Profile{}
	for pid := range 3000 {
		p.Samples.Stacks = append(p.Samples.Stacks, stackOfTask(&branch.Task{PID: pid + 1, Process: "cc"}, 1))
	}
	var sum Sum
	sum.Add(p)
	if n := len(sum.Profile().Samples.Stacks); n != 3000 {
		t.Errorf("got %d stacks", n)
	}
}

func TestTimeInTheKernelIsUnderTheOutcomeThatLedThere(t *testing.T) {
	at := func(frame branch.Frame) *branch.Location { return &branch.Location{Frames: []branch.Frame{frame}} }
	call := at(branch.Frame{Function: "f", File: "/a.go", StartLine: 1, Line: 3})
	p := Join(branch.Samples{Stacks: []branch.Stack{
		{CPU: 1, Locations: []*branch.Location{call}, Kernel: []string{"f"}},
		{CPU: 2, Locations: []*branch.Location{call, at(branch.Frame{Function: branch.BrokenStack})}},
		{CPU: 40, Locations: []*branch.Location{at(branch.Frame{Function: branch.KernelFrame})}, Kernel: []string{branch.KernelFrame}},
	}}, []branch.Counts{{Files: []branch.File{{Name: "a.go", Path: "/a.go", Functions: []branch.Function{{
		Name: "f", Lines: branch.LineRange{First: 1, Last: 5},
		Decisions: []branch.Decision{{Line: 2, Kind: "if", Outcomes: []branch.Outcome{{Name: "true", Encloses: []branch.LineRange{{First: 3, Last: 3}}}, {Name: "false"}}}},
	}}}}}})
	if f := p.Files[0].Functions[0]; f.CPU != 3 || f.Decisions[0].Outcomes[0].CPU != 3 || len(f.HotPath) != 1 || len(p.Enclosing) != 1 {
		t.Errorf("got %+v", f)
	}
}
