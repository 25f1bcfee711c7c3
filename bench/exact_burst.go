package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// exactBurst takes wall time and totals, as the section on Go's bursts does.
func (b *bench) exactBurst() {
	for _, set := range []struct {
		program   string
		workloads []string
	}{{b.nativeProgram(), nativeWorkloads}, {b.plainWorkloads(), goWorkloads}} {
		printTable("--exact --burst", []string{"A/A", "--burst"}, set.workloads, func(workload string) (ratios [][]float64) {
			b.do(section{run: func(b *bench) {
				all := []*variant{b.startNative("A/A", set.program), b.startNative("--burst", set.program), b.startNative("plain", set.program)}
				timed, end := timer(all[2], workload, 1), b.attachExact(all[1], workload, "--burst", "-F", "1")
				totals := make([]float64, len(all))
				for round := 0; totals[2] < *burstSeconds; round++ {
					for _, i := range rand.Perm(len(all)) {
						start := time.Now()
						if timed(all[i]); round > 0 { // the first is to warm up
							totals[i] += time.Since(start).Seconds()
						}
					}
				}
				end()
				ratios = [][]float64{{totals[0] / totals[2]}, {totals[1] / totals[2]}}
			}})
			return ratios
		})
	}
}

// exactBias compares 30 s of bursts with 30 s of exact counts, under a steady load.
func (b *bench) exactBias() {
	fmt.Println("\n| Of the hottest 100 jumps, within 1 point | A/A | --burst |\n|---|---|---|")
	b.prepareStock()
	// xz gets the same block over and over, since a long file differs more from one window to the next than bursts do.
	xz := stockProgram{"xz", func(b *bench) *exec.Cmd {
		return b.startStock("bash", "-c", `exec xz -T1 --block-size=1MiB < <(while head -c 1M large; do :; done)`)
	}}
	for _, program := range []stockProgram{xz, stockPrograms[slices.IndexFunc(stockPrograms, func(p stockProgram) bool { return p.name == "redis" })]} {
		b.do(section{run: func(b *bench) {
			pid := fmt.Sprint(program.start(b).Process.Pid)
			time.Sleep(5 * time.Second)
			truth, bursts, again := b.jumpsOf(pid), b.jumpsOf(pid, "--burst"), b.jumpsOf(pid)
			fmt.Printf("| %s | %d | %d |\n", program.name, agreeing(truth, again), agreeing(truth, bursts))
		}})
	}
}

type countedJump struct {
	Address  string
	Taken    float64
	NotTaken float64 `json:"not_taken"`
}

func (j countedJump) times() float64 { return j.Taken + j.NotTaken }

// jumpsOf gives them with the binary in their address.
func (b *bench) jumpsOf(pid string, flags ...string) (all []countedJump) {
	var report struct {
		Functions []struct {
			Binary string
			Jumps  []countedJump
		} `json:"machine_functions"`
	}
	output(exec.Command(b.branchd, append([]string{"attach", "--exact", "--no-children", pid, "-d", "30s", "-o", b.path("bias.pb.gz")}, flags...)...))
	must(0, json.Unmarshal([]byte(output(exec.Command(b.branchd, "report", "--format", "json", b.path("bias.pb.gz")))), &report))
	for _, f := range report.Functions {
		for _, j := range f.Jumps {
			j.Address += f.Binary
			all = append(all, j)
		}
	}
	return all
}

func agreeing(truth, other []countedJump) (n int) {
	slices.SortFunc(truth, func(a, b countedJump) int { return cmp.Compare(b.times(), a.times()) })
	for _, j := range truth[:100] {
		if slices.ContainsFunc(other, func(o countedJump) bool {
			return o.Address == j.Address && math.Abs(o.Taken/o.times()-j.Taken/j.times()) <= 0.01
		}) {
			n++
		}
	}
	return n
}

// exactPause has the target time its own stalls, from before an attachment to after it.
func (b *bench) exactPause() {
	const times, spin = 5, 3000
	fmt.Println("\n| Counted | MB of code | Longest stall | All stalls | Longest without branchd | All without |\n|---|---|---|---|---|---|")
	for _, chosen := range [][]string{{"libz"}, {"libsqlite3"}, {"libz", "libsqlite3", "libzstd", "liblzma", "libraries"}} {
		b.do(section{run: func(b *bench) {
			v, flags := b.startNative("target", b.nativeProgram()), []string{}
			v.slice("sqlite", 1, 1)
			for _, name := range chosen {
				flags = append(flags, "--include", name)
			}
			var stalls [4][]time.Duration
			for i := range 2 * times {
				attach := exec.Command(b.branchd, append([]string{"attach", "--exact", v.pid, "-d", "100ms", "-F", "1", "-o", os.DevNull}, flags...)...)
				// On one core, so that it never takes the target's.
				attach = exec.Command("taskset", append([]string{"-c", "0"}, attach.Args...)...)
				if output(exec.Command("taskset", "-pc", "1", v.pid)); i%2 == 0 {
					b.start(attach)
				}
				longest, sum := v.slice("stall", 1, spin)
				if stalls[i%2*2] = append(stalls[i%2*2], longest); i%2 == 0 {
					must(0, attach.Wait())
				}
				stalls[i%2*2+1] = append(stalls[i%2*2+1], time.Duration(sum))
			}
			fmt.Printf("| %s | %.2f |", strings.Join(chosen, ", "), codeSize(v.pid, chosen)/1e6)
			for _, all := range stalls {
				fmt.Printf(" %v |", quantile(all, 0.5).Round(10*time.Microsecond))
			}
			fmt.Println()
		}})
	}
}

func codeSize(pid string, names []string) (bytes float64) {
	for line := range strings.Lines(string(must(os.ReadFile("/proc/" + pid + "/maps")))) {
		var start, limit uint64
		must(fmt.Sscanf(line, "%x-%x", &start, &limit))
		if strings.Contains(line, " r-xp ") && slices.ContainsFunc(names, func(name string) bool {
			return strings.Contains(line, "/"+name+".") || strings.HasSuffix(line, "/"+name+"\n")
		}) {
			bytes += float64(limit - start)
		}
	}
	return bytes
}
