package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

var pythonWorkloads = []string{"ast", "json", "zlib"}

// startPython starts Debian's build, which keeps no frame pointers.
func (b *bench) startPython() *variant {
	return b.startVariant("python3", exec.Command("/usr/bin/python3", "native/work.py"))
}

// A profiler records a process at some frequency, until it is interrupted.
type profiler struct {
	name           string
	record, report func(pid string, hz int) *exec.Cmd
}

func (b *bench) profilers() []profiler {
	perf := func(name, mode string) profiler {
		return profiler{name, func(pid string, hz int) *exec.Cmd {
			return exec.Command("perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "--call-graph", mode, "-F", strconv.Itoa(hz), "-p", pid, "-o", b.path("perf.data"))
		}, func(string, int) *exec.Cmd {
			// Without its slow search for inlined frames, which branchd does find.
			return exec.Command("perf", "report", "--stdio", "--no-inline", "-i", b.path("perf.data"))
		}}
	}
	return []profiler{{"branchd", func(pid string, hz int) *exec.Cmd {
		return exec.Command(b.branchd, "attach", pid, "-F", strconv.Itoa(hz), "-d", "1h", "-o", b.path("out.pb.gz"))
	}, func(string, int) *exec.Cmd {
		return exec.Command(b.branchd, "report", b.path("out.pb.gz"))
	}}, perf("`perf record -g`", "fp"), perf("`perf --call-graph dwarf`", "dwarf")}
}

// during runs a command for as long as a function takes, and returns its CPU time.
func during(cmd *exec.Cmd, work func()) time.Duration {
	must(0, cmd.Start())
	func() {
		defer cmd.Process.Signal(os.Interrupt) //nolint:errcheck // it shows in Wait
		work()
	}()
	_ = cmd.Wait() // perf ends by the signal
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// sampling samples far faster than the default, since at 99 Hz the cost is below the noise. A timer
// on each CPU would slow a second, plain process too, so one process is timed with each profiler and with none.
func (b *bench) sampling() {
	const fast = 4999
	fmt.Printf("\n| At %d Hz: ratio, and cost of a sample | A/A |", fast)
	for _, p := range b.profilers() {
		fmt.Printf(" %s |", p.name)
	}
	fmt.Println("\n|---|---|---|---|---|")
	for _, target := range []struct {
		*variant
		workloads []string
	}{{b.startGo("Go", b.plainWorkloads()), goWorkloads}, {b.startPython(), pythonWorkloads}} {
		ratios := b.sampledRatios(target.variant, target.workloads, fast)
		fmt.Printf("| %s | %.3f |", target.name, ratios[0])
		for _, ratio := range ratios[1:] {
			// Samples are taken of the slowed time, so that is what their cost is a share of.
			fmt.Printf(" %.3f, %.1f µs |", ratio, (1-1/ratio)/fast*1e6)
		}
		fmt.Println()
	}
}

// sampledRatios gives the medians for the control and each profiler, of the geometric means over the workloads.
func (b *bench) sampledRatios(v *variant, workloads []string, hz int) (medians []float64) {
	var timers []func(*variant) float64
	for _, workload := range workloads {
		timers = append(timers, timer(v, workload, 1))
	}
	pass := func() float64 {
		product := 1.0
		for _, timed := range timers {
			product *= timed(v)
		}
		return math.Pow(product, 1/float64(len(timers)))
	}
	turns := append(make([]profiler, 2), b.profilers()...) // plain and the control have none
	ratios := make([][]float64, len(turns)-1)
	for range *pairs {
		times := make([]float64, len(turns))
		for _, i := range rand.Perm(len(turns)) {
			measure := func() {
				for start := time.Now(); time.Since(start) < 400*time.Millisecond; { // the profiler starts
					pass()
				}
				times[i] = pass()
			}
			if turns[i].record == nil {
				measure()
			} else {
				during(turns[i].record(v.pid, hz), measure)
			}
		}
		for i := range ratios {
			ratios[i] = append(ratios[i], times[i+1]/times[0])
		}
	}
	for _, r := range ratios {
		medians = append(medians, quantile(r, 0.5))
	}
	return medians
}

// job times what each profiler itself takes to record a busy process and report on it.
func (b *bench) job() {
	const length, rounds = 5 * time.Second, 3
	v := b.startPython()
	all := b.profilers()
	all = append(all, all[len(all)-1]) // the control
	fmt.Printf("\n| CPU time to record python3 for %v and report | %s | %s | %s | A/A |\n|---|---|---|---|---|\n", length, all[0].name, all[1].name, all[2].name)
	for _, hz := range []int{99, 999} {
		took := make([][]time.Duration, len(all))
		for range rounds {
			for _, i := range rand.Perm(len(all)) {
				recording := during(all[i].record(v.pid, hz), func() {
					for start := time.Now(); time.Since(start) < length; {
						v.slice(pythonWorkloads[rand.IntN(len(pythonWorkloads))], 1, 1)
					}
				})
				report := all[i].report(v.pid, hz)
				must(0, report.Run())
				took[i] = append(took[i], recording+report.ProcessState.UserTime()+report.ProcessState.SystemTime())
			}
		}
		fmt.Printf("| %d Hz |", hz)
		for _, times := range took {
			fmt.Printf(" %v (%.2f) |", quantile(times, 0.5).Round(time.Millisecond), float64(quantile(times, 0.5))/float64(quantile(took[2], 0.5)))
		}
		fmt.Println()
	}
}

// firstStack attaches for a moment to a large program without frame pointers: Node, busy in its own C++.
func (b *bench) firstStack() {
	program := runtimePath("node-26")
	busy := b.start(exec.Command(program, "-e", "const o = Array(5000).fill({a: 'b'}); for (;;) JSON.parse(JSON.stringify(o))"))
	time.Sleep(time.Second)
	var walls []time.Duration
	var samples, lost, whole int
	for range 5 {
		start := time.Now()
		output(exec.Command(b.branchd, "attach", strconv.Itoa(busy.Process.Pid), "-d", "100ms", "-o", b.path("out.pb.gz")))
		walls = append(walls, time.Since(start))
		var report struct {
			Samples int
			Lost    int `json:"lost_samples"`
		}
		must(0, json.Unmarshal([]byte(output(exec.Command(b.branchd, "report", "--format", "json", b.path("out.pb.gz")))), &report))
		samples, lost = samples+report.Samples, lost+report.Lost
		for line := range strings.Lines(output(exec.Command("go", "tool", "pprof", "-top", "-sample_index=samples", "-nodefraction=0", b.path("out.pb.gz")))) {
			if fields := strings.Fields(line); len(fields) == 6 && fields[5] == "_start" {
				whole += must(strconv.Atoi(fields[3]))
			}
		}
	}
	fmt.Printf("\nFive attaches of 100 ms to a program of %d MB took at most %v each, from start to exit. %d of %d samples reach _start, and %d were lost.\n",
		must(os.Stat(program)).Size()/1e6, slices.Max(walls).Round(time.Millisecond), whole, samples, lost)
}
