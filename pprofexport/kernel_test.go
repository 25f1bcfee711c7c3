package pprofexport

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

// inKernelExample is the example with tasks, and with its second stack mostly in the kernel.
func inKernelExample() *branch.Profile {
	const ms = time.Millisecond
	p := example()
	stacks := p.Samples.Stacks
	worker := &branch.Task{PID: 12, Process: "app", Thread: "worker", Labels: []branch.Label{{Key: "go.pid", Value: "x"}, {Key: "route", Value: "/cart"}, {Key: "thread", Value: "mine"}}}
	named := func(name string) *branch.Location { return &branch.Location{Frames: []branch.Frame{{Function: name}}} }
	stacks[0].Locations = append(stacks[0].Locations, named(branch.BrokenStack))
	stacks[1].Count, stacks[1].CPU, stacks[1].Task = 10, 100*ms, worker
	stacks[2].Task = &branch.Task{PID: 13, Process: "child", Thread: "child"}
	p.Samples.SystemKnown, p.Samples.Stacks = true, append(stacks,
		branch.Stack{Count: 30, CPU: 300 * ms, Task: worker, Locations: stacks[1].Locations, Kernel: []string{"clear_page", "handle_mm_fault", "asm_exc_page_fault"}},
		branch.Stack{Count: 20, CPU: 200 * ms, Task: worker, Locations: stacks[1].Locations, Kernel: []string{branch.KernelFrame}},
		branch.Stack{Count: 2, CPU: 20 * ms, Task: worker, Locations: []*branch.Location{named(branch.KernelFrame)}, Kernel: []string{"do_exit"}},
		branch.Stack{CPU: 70 * ms, Locations: []*branch.Location{named(branch.KernelFrame)}, Kernel: []string{branch.KernelFrame}},
	)
	return p
}

func TestKernelFramesAndTasksComeBack(t *testing.T) {
	untimed := inKernelExample()
	for i := range untimed.Samples.Stacks {
		untimed.Samples.Stacks[i].Count, untimed.Samples.Stacks[i].CPU = 1, 0
	}
	for _, p := range []*branch.Profile{inKernelExample(), untimed} {
		if got := decode(t, encode(t, p)); !reflect.DeepEqual(got, p) {
			t.Errorf("got %+v", got.Samples)
		}
	}
}

func TestKernelFramesHaveNoAddressAndLabelsAreSafeToPrint(t *testing.T) {
	p := inKernelExample()
	p.Samples.Stacks[0].Task = &branch.Task{Process: "a\x1b[2J", Thread: "caf\xc3"}
	stored := parse(t, encode(t, p))
	if got := stored.Sample[0].Label; got["process"][0] != "a\uFFFD[2J" || got["thread"][0] != "caf\uFFFD" {
		t.Errorf("got the labels %q", got)
	}
	frames := 0
	for _, l := range stored.Location {
		if inKernel(l) && l.Address|l.Mapping.Start|l.Mapping.Limit == 0 && l.Mapping.Unsymbolizable() {
			frames++
		}
	}
	if frames != 5 || stored.Mapping[0].File != "/srv/app" {
		t.Errorf("%d frames in the kernel, and the first mapping is %s", frames, stored.Mapping[0].File)
	}
}

func TestPprofShowsKernelFramesAndTasks(t *testing.T) {
	file := save(t, inKernelExample())
	for _, c := range []struct{ flag, want string }{
		{"-sample_index=cpu", `300ms .* clear_page\n`},
		{"-sample_index=path", `300ms .* clear_page\n`},
		{"-sample_index=samples", `of 102 total(?s:.*) 60 .* main.mix`},
		{"-tagfocus=pid=13", `accounting for 390ms`},
		{"-tagfocus=route=/cart", `accounting for 620ms`},
		{"-tagroot=process,thread", `620ms .* worker\n`},
	} {
		args := []string{"tool", "pprof", "-top", c.flag}
		if c.flag != "-sample_index=samples" {
			args = append(args, "-unit=ms")
		}
		if out, _ := runGo(t, append(args, file)...); !regexp.MustCompile(c.want).Match(out) {
			t.Errorf("pprof %s: want %q in:\n%s", c.flag, c.want, out)
		}
	}
}

func TestKernelFramesLeaveTheCompilersEdgesAsTheyWere(t *testing.T) {
	edges := func(profile string) []byte {
		out, _ := runGo(t, "tool", "preprofile", "-i", profile)
		return out
	}
	p := inKernelExample()
	p.Samples.Stacks = p.Samples.Stacks[:5] // those that the example has too, as user time
	file, copied := save(t, p), filepath.Join(t.TempDir(), "copied.pb.gz")
	check(t, os.WriteFile(copied, pprof(t, "-proto", file), 0o600))
	want := edges(save(t, example()))
	for _, profile := range []string{file, copied} {
		if got := edges(profile); !bytes.Equal(got, want) || !bytes.Contains(got, []byte("main.parse\nmain.mix\n1 60\n")) {
			t.Errorf("got the edges %q, want %q", got, want)
		}
	}
}

// Both compress far better than other profiles do.
func TestManyProcessesAndDeepRecursionOpen(t *testing.T) {
	stack := example().Samples.Stacks[1]
	many, deep := &branch.Profile{}, &branch.Profile{}
	for i := range 50_000 {
		stack.Task, stack.Kernel = &branch.Task{PID: i + 1, Process: "sh", Thread: "sh"}, []string{"do_exit"}
		many.Samples.Stacks = append(many.Samples.Stacks, stack)
	}
	locations := slices.Repeat(stack.Locations[:1], 1024)
	for i := range 5500 { // 4 million frames, which is all that a recording holds
		stack.Locations, stack.Kernel = locations[i%500:], []string{strconv.Itoa(i / 500)}
		deep.Samples.Stacks = append(deep.Samples.Stacks, stack)
	}
	for name, p := range map[string]*branch.Profile{"many": many, "deep": deep} {
		data := encode(t, p)
		if got, err := Read(bytes.NewReader(data)); err != nil || len(got.Samples.Stacks) != len(p.Samples.Stacks) {
			t.Errorf("%s, of %d bytes: %v", name, len(data), err)
		}
	}
}
