package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

// A variant is a live process that runs slices of a workload on request.
type variant struct {
	name    string
	pid     string
	input   io.Writer
	answers *bufio.Reader
}

func (b *bench) startVariant(name string, cmd *exec.Cmd) *variant {
	v := &variant{name: name, input: must(cmd.StdinPipe()), answers: bufio.NewReader(must(cmd.StdoutPipe()))}
	cmd.Stderr = os.Stderr
	v.pid = strconv.Itoa(b.start(cmd).Process.Pid)
	return v
}

func (v *variant) slice(workload string, threads, rounds int) (cpu time.Duration, checksum int64) {
	fmt.Fprintln(v.input, workload, threads, rounds)
	must(fmt.Fscanln(v.answers, &cpu, &checksum))
	return cpu, checksum
}

// timer returns a function that times one slice of a workload. Every slice must give plain's results.
func timer(plain *variant, workload string, threads int) func(*variant) float64 {
	const sliceLength = 60 * time.Millisecond
	// Only ever with the same threads: another number would leave plain's pools laid out unlike the others'.
	plain.slice(workload, threads, 3)
	thrice, _ := plain.slice(workload, threads, 3)
	rounds := max(1, int(sliceLength*3*time.Duration(threads)/thrice))
	_, want := plain.slice(workload, threads, rounds)
	return func(v *variant) float64 {
		cpu, checksum := v.slice(workload, threads, rounds)
		if checksum != want {
			panic(fmt.Sprintf("%s gives another result for %s", v.name, workload))
		}
		return float64(cpu)
	}
}

// inPairs returns each variant's ratios to plain, from pairs of back-to-back slices in random order.
func inPairs(plain *variant, variants []*variant, workload string, threads int) [][]float64 {
	timed := timer(plain, workload, threads)
	for _, v := range variants {
		timed(v) // to warm up
	}
	ratios := make([][]float64, len(variants))
	for range *pairs {
		for _, i := range rand.Perm(len(variants)) {
			var base, other float64
			if rand.IntN(2) == 0 {
				base, other = timed(plain), timed(variants[i])
			} else {
				other, base = timed(variants[i]), timed(plain)
			}
			ratios[i] = append(ratios[i], other/base)
		}
	}
	return ratios
}

// inRounds adds to each variant's ratios to plain, from rounds in which all run once in
// random order. It is for a JIT, under which plain would gain from running in every pair.
func inRounds(ratios [][]float64, plain *variant, variants []*variant, workload string, rounds int) [][]float64 {
	timed, all := timer(plain, workload, 1), slices.Concat(variants, []*variant{plain})
	if ratios == nil {
		ratios = make([][]float64, len(variants))
	}
	for round := -1; round < rounds; round++ { // the first is to warm up
		times := make([]float64, len(all))
		for _, i := range rand.Perm(len(all)) {
			times[i] = timed(all[i])
		}
		for i := 0; i < len(variants) && round >= 0; i++ {
			ratios[i] = append(ratios[i], times[i]/times[len(variants)])
		}
	}
	return ratios
}

func namesOf(variants []*variant) (names []string) {
	for _, v := range variants {
		names = append(names, v.name)
	}
	return names
}

// printRatios measures and prints a table, and returns its geometric means.
func printRatios(title string, plain *variant, variants []*variant, workloads []string, threads int) []float64 {
	return printTable(title, namesOf(variants), workloads, func(workload string) [][]float64 {
		return inPairs(plain, variants, workload, threads)
	})
}

// printTable prints a Markdown table of each workload's medians, and returns the geometric means.
func printTable(title string, variants, workloads []string, samples func(workload string) [][]float64) []float64 {
	header, rule := "\n| "+title+" |", "|---|"
	for _, name := range variants {
		header, rule = header+" "+name+" |", rule+"---|"
	}
	fmt.Println(header + "\n" + rule)
	printRow := func(name string, values []float64) {
		fmt.Printf("| %s |", name)
		for _, value := range values {
			fmt.Printf(" %.3f |", value)
		}
		fmt.Println()
	}
	means := slices.Repeat([]float64{1}, len(variants))
	for _, workload := range workloads {
		var row []float64
		for _, ratios := range samples(workload) {
			row = append(row, quantile(ratios, 0.5))
		}
		printRow(workload, row)
		for i, ratio := range row {
			means[i] *= math.Pow(ratio, 1/float64(len(workloads)))
		}
	}
	printRow("**geometric mean**", means)
	return means
}

func quantile[T float64 | time.Duration](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}
