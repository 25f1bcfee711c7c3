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
	"strings"
	"syscall"
	"time"
)

var (
	burstFlags   = flag.String("burst-flags", "", "flags of `branchd go` for the burst section, such as --placement=tree")
	burstSeconds = flag.Float64("burst-seconds", 3, "how long each variant runs each workload in the burst section")
)

func (b *bench) burst() { b.burstWith(strings.Fields(*burstFlags)...) }

// burstWith measures bursts in a program that is built with some flags of `branchd go`.
//
// Their cost comes in lumps, and partly as pauses. So unlike the other sections this takes
// wall time, and totals where they take medians, over one window for each workload.
func (b *bench) burstWith(flags ...string) {
	command := append([]string{b.branchd, "go"}, flags...)
	for _, pattern := range counted {
		command = append(command, "--include", pattern)
	}
	prepared := b.buildWorkloads(fmt.Sprintf("bursts%x", strings.Join(flags, " ")), append(command, "build")...)
	for _, threads := range []int{1, 2} {
		var findings []string
		title := strings.TrimSpace(fmt.Sprintf("Bursts, %d thread(s) %s", threads, strings.Join(flags, " ")))
		means := printTable(title, []string{"A/A", "off", "on", "--burst"}, goWorkloads, func(workload string) (ratios [][]float64) {
			b.do(section{run: func(b *bench) {
				var finding string
				ratios, finding = b.burstWorkload(prepared, workload, threads)
				findings = append(findings, finding)
			}})
			return ratios
		})
		fmt.Printf("\n--burst is %.1f points above off.\n\n%s\n", 100*(means[3]-means[1]), strings.Join(findings, "\n"))
	}
}

// burstWorkload returns the ratios to plain, and how the estimates compare with a full count of the same work.
func (b *bench) burstWorkload(prepared, workload string, threads int) (ratios [][]float64, finding string) {
	plain, off, on, bursts := b.startGo("plain", b.plainWorkloads()), b.startGo("off", prepared), b.startGo("on", prepared), b.startGo("--burst", prepared)
	all := []*variant{b.startGo("A/A", b.plainWorkloads()), off, on, bursts, plain}
	timed := timer(plain, workload, threads)
	for _, v := range all {
		timed(v) // to warm up
	}
	// All three are sampled, as seldom as can be, so that they differ by their counters alone.
	b.start(exec.Command(b.branchd, "attach", off.pid, "-d", "1h", "-F", "1", "--no-counters", "-o", os.DevNull))
	endFull, endBursts := b.beginWindow(on, "-F", "1"), b.beginWindow(bursts, "-F", "1", "--burst")
	totals := make([]time.Duration, len(all))
	for totals[len(all)-1].Seconds() < *burstSeconds {
		for _, i := range rand.Perm(len(all)) {
			start := time.Now()
			timed(all[i])
			totals[i] += time.Since(start)
		}
	}
	for _, total := range totals[:len(all)-1] {
		ratios = append(ratios, []float64{float64(total) / float64(totals[len(all)-1])})
	}
	return ratios, "- " + workload + ": " + compareBursts(endBursts(), endFull())
}

// A burstReport is the part of a JSON report that estimates are judged by.
type burstReport struct {
	Notes     []string
	Decisions []burstDecision
}

type burstDecision struct {
	Evidence string
	Margin   float64
	Outcomes []burstOutcome
}

type burstOutcome struct {
	Count    float64
	Interval []float64
}

func (d burstDecision) sum() (sum float64) {
	for _, o := range d.Outcomes {
		sum += o.Count
	}
	return sum
}

// beginWindow attaches to a variant, and returns the function that ends the window.
func (b *bench) beginWindow(v *variant, flags ...string) func() burstReport {
	profile := b.path(v.pid + ".pb.gz")
	attach := exec.Command(b.branchd, slices.Concat([]string{"attach", v.pid, "-d", "1h", "-o", profile}, flags)...)
	attach.Stderr = os.Stderr
	b.start(attach)
	for deadline := time.Now().Add(time.Minute); !strings.Contains(output(exec.Command(b.branchd, "counters", "status", v.pid)), "leased"); {
		if time.Now().After(deadline) {
			panic("attach did not begin")
		}
	}
	return func() (report burstReport) {
		must(0, attach.Process.Signal(syscall.SIGINT))
		must(0, attach.Wait())
		must(0, json.Unmarshal([]byte(output(exec.Command(b.branchd, "report", "--format", "json", profile))), &report))
		return report
	}
}

func compareBursts(bursts, full burstReport) string {
	var estimated, sums, shares int
	var executions, inferred, margins, shareErrors, shareWidths float64
	for i, d := range bursts.Decisions {
		truth := full.Decisions[i]
		if d.Evidence != "burst" || truth.sum() == 0 {
			continue
		}
		if estimated++; math.Abs(d.sum()-truth.sum()) <= d.Margin {
			sums++
		}
		executions, inferred, margins = executions+truth.sum(), inferred+d.sum(), margins+d.Margin
		first, share := d.Outcomes[0], truth.Outcomes[0].Count/truth.sum()
		if len(first.Interval) != 2 { // no burst saw it, so nothing is claimed
			shares++
			continue
		}
		if first.Interval[0] <= share && share <= first.Interval[1] {
			shares++
		}
		shareErrors += truth.sum() * math.Abs(first.Count/d.sum()-share)
		shareWidths += truth.sum() * (first.Interval[1] - first.Interval[0]) / 2
	}
	note := slices.IndexFunc(bursts.Notes, func(note string) bool { return strings.Contains(note, "hot function") })
	if estimated == 0 || note < 0 {
		panic(fmt.Sprintf("nothing was counted in bursts: %q", bursts.Notes))
	}
	return fmt.Sprintf("of %d estimated decisions, %d sums and %d shares are within their intervals. By execution, sums are %.3f of the truth ± %.3f, and shares are off by %.2f points ± %.1f. %s",
		estimated, sums, shares, inferred/executions, margins/executions, 100*shareErrors/executions, 100*shareWidths/executions, bursts.Notes[note])
}
