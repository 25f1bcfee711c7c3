package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// stock checks profiles of programs that nobody built for branchd. Root's branchd, the
// owner's, and perf's dwarf mode watch each at the same time, and so see the same work.
func (b *bench) stock() {
	b.prepareStock()
	fmt.Println("\n| Root / the program's user | Samples | Complete stacks | CPU time, of the kernel's | Largest gap to perf in the hottest 10, in points | In standard errors |\n|---|---|---|---|---|---|")
	for _, program := range stockPrograms {
		if regexp.MustCompile(*stockOnly).MatchString(program.name) {
			b.do(section{run: func(b *bench) { b.checkStock(program) }})
		}
	}
}

func (b *bench) checkStock(program stockProgram) {
	const length, hz = 10 * time.Second, 499
	pid := strconv.Itoa(program.start(b).Process.Pid)
	time.Sleep(2 * time.Second)
	attach := func(file string) []string {
		return []string{b.branchd, "attach", pid, "-F", strconv.Itoa(hz), "-d", length.String(), "-o", b.path(file)}
	}
	root := attach("stock/root.pb.gz")
	watchers := []*exec.Cmd{exec.Command(root[0], root[1:]...), b.asOwner(attach("stock/owner.pb.gz")...)}
	perf := exec.Command("perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "--call-graph", "dwarf,65528", "-m", "64M",
		"-k", "CLOCK_REALTIME", "-F", strconv.Itoa(hz-20), "-p", strings.Join(family(pid), ","), "-o", b.path("perf.data"))
	used := watchUsage(pid, func() {
		during(perf, func() {
			time.Sleep(2 * time.Second)
			for _, watcher := range watchers {
				b.start(watcher)
			}
			for _, watcher := range watchers {
				must(0, watcher.Wait())
			}
		})
	})
	peer := perfSamples(b.path("perf.data"))
	userOnly := slices.DeleteFunc(slices.Clone(peer), func(s perfSample) bool { return strings.HasPrefix(s.stack[0].file, "[kernel") })
	r, o := judge(b.path("stock/root.pb.gz"), peer, used), judge(b.path("stock/owner.pb.gz"), userOnly, used)
	fmt.Printf("| %s | %.0f / %.0f | %.1f%% / %.1f%% | %.2f / %.2f |", program.name, r.samples, o.samples, r.complete, o.complete, r.cpu, o.cpu)
	if beyondPerf[program.name] {
		fmt.Println(" | |")
		return
	}
	fmt.Printf(" %.1f / %.1f | %.1f / %.1f |\n", r.gap, o.gap, r.errors, o.errors)
}

// family lists a process and its descendants.
func family(pid string) []string {
	pids := []string{pid}
	children, _ := os.ReadFile(filepath.Join("/proc", pid, "task", pid, "children")) // or it has ended
	for _, child := range strings.Fields(string(children)) {
		pids = append(pids, family(child)...)
	}
	return pids
}

// watchUsage returns the CPU time, as the kernel counts it, that a family had used by any moment of a call.
func watchUsage(pid string, work func()) func(time.Time) time.Duration {
	var (
		moments []time.Time
		used    []time.Duration
		done    = make(chan struct{})
	)
	go func() { work(); close(done) }()
	for {
		var ticks int
		for _, member := range family(pid) {
			stat, _ := os.ReadFile("/proc/" + member + "/stat")
			if _, fields, found := strings.Cut(string(stat), ") "); found {
				for _, field := range strings.Fields(fields)[11:15] { // its own, and its dead children's
					ticks += must(strconv.Atoi(field))
				}
			}
		}
		moments, used = append(moments, time.Now()), append(used, time.Duration(ticks)*10*time.Millisecond)
		select {
		case <-time.After(20 * time.Millisecond):
		case <-done:
			return func(at time.Time) time.Duration {
				i, _ := slices.BinarySearchFunc(moments, at, time.Time.Compare)
				return used[min(i, len(used)-1)]
			}
		}
	}
}

type codePlace struct {
	file   string
	offset uint64
}

type perfSample struct {
	at    time.Time
	stack []codePlace
}

func perfSamples(data string) (samples []perfSample) {
	text := must(exec.Command("perf", "script", "--no-inline", "--max-stack", "1024", "-F", "time,ip,dso", "-i", data).Output())
	for lines := range strings.SplitSeq(string(text), "\n\n") {
		var s perfSample
		for line := range strings.Lines(lines) {
			switch fields := strings.Fields(line); len(fields) {
			case 1:
				s.at = time.UnixMicro(int64(1e6 * must(strconv.ParseFloat(strings.TrimSuffix(fields[0], ":"), 64))))
			case 2:
				s.stack = append(s.stack, codePlace{strings.Trim(fields[1], "()"), must(strconv.ParseUint(fields[0], 16, 64))})
			}
		}
		if len(s.stack) > 0 {
			samples = append(samples, s)
		}
	}
	return samples
}

type verdict struct{ samples, complete, cpu, gap, errors float64 }

func judge(path string, peer []perfSample, used func(time.Time) time.Duration) (v verdict) {
	p := must(profile.ParseData(must(os.ReadFile(path))))
	count, cpu := must(p.SampleIndexByName("samples")), must(p.SampleIndexByName("cpu"))
	ours, names := map[string]float64{}, functionsByPlace{}
	for _, s := range p.Sample {
		n := float64(s.Value[count])
		v.samples, v.cpu = v.samples+n, v.cpu+float64(s.Value[cpu])
		if root := functionOf(s.Location[len(s.Location)-1]); !strings.HasSuffix(root, " stack]") {
			v.complete += n
		}
		for function := range names.learn(s.Location) {
			ours[function] += n
		}
	}
	start := time.Unix(0, p.TimeNanos)
	end := start.Add(time.Duration(p.DurationNanos))
	v.complete, v.cpu = 100*v.complete/v.samples, v.cpu/float64(used(end)-used(start))

	peer = slices.DeleteFunc(slices.Clone(peer), func(s perfSample) bool { return s.at.Before(start) || s.at.After(end) })
	theirs, total := names.count(peer), float64(len(peer))
	// A function on nearly every stack says little, and perf misses the roots of some.
	hottest := slices.SortedFunc(maps.Keys(ours), func(a, b string) int { return cmp.Compare(ours[b], ours[a]) })
	hottest = slices.DeleteFunc(hottest, func(function string) bool { return ours[function] > 0.95*v.samples })
	for _, function := range hottest[:min(10, len(hottest))] {
		a, b, pooled := ours[function]/v.samples, theirs[function]/total, (ours[function]+theirs[function])/(v.samples+total)
		if pooled > 0 {
			v.gap = max(v.gap, 100*math.Abs(a-b))
			v.errors = max(v.errors, math.Abs(a-b)/math.Sqrt(pooled*(1-pooled)*(1/v.samples+1/total)))
		}
		if *stockOnly != "" {
			fmt.Fprintf(os.Stderr, "%5.1f%% and perf's %5.1f%% in %s\n", 100*a, 100*b, function)
		}
	}
	return v
}

func functionOf(l *profile.Location) string {
	if len(l.Line) == 0 {
		return ""
	}
	return l.Line[len(l.Line)-1].Function.Name
}

// functionsByPlace names perf's addresses as branchd named the nearest, since perf has no rows for stripped code.
type functionsByPlace map[string]map[uint64]string

// learn returns the functions of the user's part of a stack.
func (names functionsByPlace) learn(stack []*profile.Location) map[string]bool {
	functions := map[string]bool{}
	for _, l := range stack {
		if m := l.Mapping; m != nil && filepath.IsAbs(m.File) {
			if names[m.File] == nil {
				names[m.File] = map[uint64]string{}
			}
			names[m.File][l.Address-m.Start+m.Offset], functions[functionOf(l)] = functionOf(l), true
		}
	}
	return functions
}

// count gives the number of stacks that each function is on.
func (names functionsByPlace) count(samples []perfSample) map[string]float64 {
	const reach = 64
	counts := map[string]float64{}
	for _, s := range samples {
		seen := map[string]bool{"": true}
		for _, at := range s.stack {
			var function string
			for distance := uint64(0); distance < reach && function == ""; distance++ {
				function = cmp.Or(names[at.file][at.offset-distance], names[at.file][at.offset+distance])
			}
			if !seen[function] {
				seen[function] = true
				counts[function]++
			}
		}
	}
	return counts
}
