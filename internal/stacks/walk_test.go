package stacks

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

// wantCallers checks that nearly all the stacks with a function match a pattern of
// names, leaf first. The first few may be cut, while the unwinder is being taught.
func wantCallers(t *testing.T, samples branch.Samples, function, pattern string, percent uint64) {
	t.Helper()
	var (
		all, matched uint64
		other        string
	)
	expression := regexp.MustCompile(pattern)
	for _, stack := range samples.Stacks {
		if !slices.Contains(names(stack), function) {
			continue
		}
		all += stack.Count
		if text := strings.Join(names(stack), " "); expression.MatchString(text) {
			matched += stack.Count
		} else {
			other = text
		}
	}
	if all < 5 || 100*matched < percent*all {
		t.Errorf("%d of %d samples in %s match %q; another is %.600q", matched, all, function, pattern, other)
	}
}

func TestStacksWithoutFramePointers(t *testing.T) {
	// At this rate a perf ring has room for a copy that holds a signal frame.
	samples := recordWith(t, start(t, exec.Command(fixture(t, "frames"))), func(o *Options) { o.Frequency = 499 })
	const root = ` main .*_start$`
	wantCallers(t, samples, "compare", `compare .*qsort.* through_libc`+root, 100)
	wantCallers(t, samples, "handler", `handler .*raise through_signal`+root, 100)
	wantCallers(t, samples, "through_vdso", `through_vdso`+root, 100)
	wantCallers(t, samples, "through_plt", `through_plt`+root, 100)
	wantCallers(t, samples, "realigned", `realigned`+root, 100)
	wantCallers(t, samples, "untabled", `untabled \[broken stack]$`, 100)
	wantCallers(t, samples, "descend", `(descend deep`+root+`|descend \[truncated stack]$)`, 100)
	if !strings.Contains(samples.Event, "eBPF") {
		return
	}
	wantCallers(t, samples, "faults", `faults`+root, 100)
	wantCallers(t, samples, "deep", `burn( descend){901} deep`+root, 90)
	var deepest int
	var inFaults uint64
	for _, stack := range samples.Stacks {
		deepest = max(deepest, len(stack.Locations))
		if slices.Contains(stack.Kernel, "handle_mm_fault") && names(stack)[0] == "faults" {
			inFaults += stack.Count
		}
	}
	if deepest != 1024+1 || inFaults == 0 {
		t.Errorf("the deepest stack has %d frames, and %d samples are in page faults", deepest, inFaults)
	}
}

func TestStacksThroughMuslWhichHasNoTables(t *testing.T) {
	samples := recordWith(t, start(t, exec.Command(fixture(t, "musl"))), func(*Options) {})
	for _, function := range []string{"through_libc", "through_signal", "through_vdso", "through_plt"} {
		wantCallers(t, samples, function, function+` main( \w+)?$`, 100)
	}
	wantCallers(t, samples, "compare", `compare .* through_libc`, 100)
	wantCallers(t, samples, "handler", `handler .* through_signal`, 100)

	samples = recordWith(t, start(t, exec.Command(fixture(t, "musl"), "family")), func(*Options) {})
	for _, stack := range samples.Stacks {
		if slices.Contains(names(stack), "short_thread") && stack.Marker() != "" {
			t.Fatalf("a thread's stack is %q", names(stack))
		}
	}
}

func TestStacksAsOrdinaryUser(t *testing.T) {
	fixture(t, "frames")
	rerun(t, "TestStacksWithoutFramePointers|TestShortThreadsAndChildren", "true")
}

func recordWith(t *testing.T, x *target, change func(*Options)) branch.Samples {
	t.Helper()
	o := fast
	change(&o)
	b, err := Attach([]*process.Process{x.process}, o)
	if err != nil {
		t.Fatal(err)
	}
	x.input.Close()
	<-x.process.Exited()
	return b.Finish()
}

func TestStacksThroughCgoAndStackGrowth(t *testing.T) {
	testenv.NeedRoot(t)
	samples := recordWith(t, start(t, exec.Command(fixture(t, "cgo"))), func(o *Options) { o.Labels = true })
	wantCallers(t, samples, "in_c", `in_c .*runtime.cgocall .*main.repeat .*main.main runtime.main$`, 90)
	wantCallers(t, samples, "main.belowC", `main.belowC .*crosscall2 .*calls_back .*runtime.cgocall .*main.main runtime.main$`, 75)
	wantCallers(t, samples, "runtime.copystack", `runtime.newstack runtime.morestack (main.grow )+main.main.func`, 80)
	for _, stack := range samples.Stacks {
		if labels := stack.Task.Labels; len(labels) > 0 && slices.Contains(names(stack), "main.belowC") {
			t.Fatalf("%q has the labels %q", names(stack), labels)
		}
	}
	if !slices.ContainsFunc(samples.Stacks, func(s branch.Stack) bool {
		return names(s)[0] == "in_c" && slices.Equal(s.Task.Labels, []branch.Label{{Key: "tenant", Value: "blue"}})
	}) {
		t.Error("no sample in C has its goroutine's label")
	}
}

func TestShortThreadsAndChildren(t *testing.T) {
	samples := recordWith(t, start(t, exec.Command(fixture(t, "frames"), "family")), func(o *Options) { o.Children, o.Frequency = true, 499 })
	wantTime(t, samples, "old_child", 200)
	for _, stack := range samples.Stacks {
		if slices.Contains(names(stack), "old_child") && stack.Task.Process != "worker" {
			t.Fatalf("the child that named itself is %+v", stack.Task)
		}
	}
	if strings.Contains(samples.Event, "eBPF") {
		wantTime(t, samples, "short_thread", 400)
		wantTime(t, samples, "short_child", 400)
		for _, stack := range samples.Stacks {
			if slices.Contains(stack.Kernel, "kernel_clone") && !slices.Contains(names(stack), "main") {
				t.Fatalf("the stack that starts a thread or a child is %q", names(stack))
			}
		}
	}
}

func TestChildrenAreLeftOutUnlessAskedFor(t *testing.T) {
	x := start(t, exec.Command(fixture(t, "frames"), "family"))
	for _, stack := range recordWith(t, x, func(*Options) {}).Stacks {
		if stack.Task != nil && stack.Task.PID != x.process.PID() {
			t.Fatalf("%v were sampled in %+v", stack.CPU.Round(time.Millisecond), stack.Task)
		}
	}
}
