package main

import (
	"encoding/json"
	"flag"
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

var (
	probeParts  = flag.String("probe-parts", "accuracy,cost", "what to measure of probes, separated by commas")
	probeWindow = flag.Duration("probe-window", 30*time.Second, "how long each measurement of probes takes")
	probeSeed   = flag.Uint64("probe-seed", 1, "chooses the probed programs")
)

const probeShare = "--probe=2%"

func (b *bench) probe() {
	programs := []knownProgram{b.buildKnown("c", *probeSeed), b.buildKnown("go", *probeSeed+1)}
	each := func(part, header string, measure func(*bench, knownProgram)) {
		if slices.Contains(strings.Split(*probeParts, ","), part) {
			fmt.Printf("\n| %s |\n|%s\n", header, strings.Repeat("---|", strings.Count(header, "|")+1))
			for _, p := range programs {
				b.do(section{run: func(b *bench) { measure(b, p) }})
			}
		}
	}
	each("accuracy", probeShare+" | Hottest 100 jumps within 2 points | Worst error | Intervals that cover the truth | Their median half-width | branchd's note", (*bench).probeAccuracy)
	each("cost", probeShare+" | Slowdown, each against its own pace | A/A | Slowdown, plain sums | A/A | Longest stall | The same, unprobed", (*bench).probeCost)
}

// stepsFor gives the number of steps that take about so long.
func stepsFor(v *variant, threads int, d time.Duration) int {
	const trial = 100_000
	v.slice("steps", threads, trial)
	took, _ := v.slice("steps", threads, trial)
	return int(trial * d / took)
}

func (v *variant) ask(question string, steps int) (numbers []float64) {
	fmt.Fprintln(v.input, question, 0, steps)
	for word := range strings.FieldsSeq(must(v.answers.ReadString('\n'))) {
		numbers = append(numbers, must(strconv.ParseFloat(word, 64)))
	}
	return numbers
}

type probeReport struct {
	Notes     []string
	Decisions []struct {
		File, Kind, Text string
		Line             int
		Outcomes         []struct {
			Share    float64
			Interval [2]float64
		}
	}
}

func (b *bench) probeAccuracy(p knownProgram) {
	v := b.startVariant(p.name, exec.Command(p.path))
	steps := stepsFor(v, 1, time.Second)
	attach := b.start(exec.Command(b.branchd, "attach", v.pid, probeShare, "-d", probeWindow.String(), "-o", b.path("out.pb.gz")))
	for start := time.Now(); time.Since(start) < *probeWindow; {
		v.slice("steps", 1, steps)
	}
	must(0, attach.Wait())
	counts := v.ask("truth", 0)
	var report probeReport
	must(0, json.Unmarshal([]byte(output(exec.Command(b.branchd, "report", "--format", "json", b.path("out.pb.gz")))), &report))

	// Most decisions run once in each step. Of those that tie, the first are taken.
	total := func(id int) float64 { return counts[2*id] + counts[2*id+1] }
	ids := make([]int, len(p.decisions))
	for id := range ids {
		ids[id] = id
	}
	slices.SortStableFunc(ids, func(a, b int) int { return int(total(b) - total(a)) })
	errors := slices.Repeat([]float64{1}, len(ids)) // of a jump that was not found
	var widths []float64
	covered := 0
	for _, d := range report.Decisions {
		id, known := p.decisions[d.Line]
		if !known || d.Kind != "jump" || !strings.HasPrefix(d.File, p.path) {
			continue
		}
		// The compiler may have inverted it. Which way is "less" shows in the mnemonic.
		less, ok := map[string]int{"jb": 0, "jbe": 0, "ja": 1, "jae": 1}[strings.Fields(d.Text)[0]]
		if !ok {
			panic(fmt.Sprintf("line %d has %q", d.Line, d.Text))
		}
		o, truth := d.Outcomes[less], counts[2*id]/total(id)
		errors[id], widths = math.Abs(o.Share-truth), append(widths, (o.Interval[1]-o.Interval[0])/2)
		if o.Interval[0] <= truth && truth <= o.Interval[1] {
			covered++
		}
	}
	within, worst := 0, 0.0
	for _, id := range ids[:100] {
		if worst = max(worst, errors[id]); errors[id] <= 0.02 {
			within++
		}
	}
	fmt.Printf("| %s | %d | %.1f points | %d of %d | %.1f points | %s |\n", p.name, within, 100*worst,
		covered, len(widths), 100*quantile(widths, 0.5), strings.Join(report.Notes, "; "))
}

// probeCost compares sums of wall time: a median would miss windows, which are rare, and
// CPU time would miss those in which branchd takes a thread's place. Processes and moments
// differ in speed by more than the share, so each slice is also set against its own median pace.
func (b *bench) probeCost(p knownProgram) {
	const threads = 1
	var variants []*variant
	for _, name := range []string{"plain", "A/A", "probed"} {
		variants = append(variants, b.startVariant(name, exec.Command(p.path)))
	}
	plain, probed := variants[0], variants[2]
	steps := stepsFor(plain, threads, 100*time.Millisecond)
	_, want := plain.slice("steps", threads, steps)
	attach := b.start(exec.Command(b.branchd, "attach", probed.pid, probeShare, "-d", "1h", "-o", b.path("out.pb.gz")))
	probed.slice("steps", threads, 5*steps) // until windows have begun
	var sums, steady [3]float64
	for _, v := range variants {
		v.slice("steps", threads, steps)
		v.ask("stall", 0)
	}
	for start := time.Now(); time.Since(start) < *probeWindow; {
		for _, i := range rand.Perm(len(variants)) {
			took, checksum := variants[i].slice("steps", threads, steps)
			steady[i] += variants[i].ask("steady", steps)[0]
			if sums[i] += float64(took); checksum != want {
				panic(variants[i].name + " gives another result")
			}
		}
	}
	must(0, attach.Process.Signal(os.Interrupt))
	must(0, attach.Wait())
	paced := func(i int) float64 { return 100 * (sums[i]/steady[i]/(sums[0]/steady[0]) - 1) }
	fmt.Printf("| %s | %+.1f%% | %+.1f%% | %+.1f%% | %+.1f%% | %.1f ms | %.1f ms |\n", p.name, paced(2), paced(1),
		100*(sums[2]/sums[0]-1), 100*(sums[1]/sums[0]-1), probed.ask("stall", 0)[0]/1e6, plain.ask("stall", 0)[0]/1e6)
}
