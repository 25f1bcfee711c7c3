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

// ratios returns each variant's CPU time against plain's: the median of pairs of
// back-to-back slices, taken in random order. Every slice must give the same results.
func ratios(plain *variant, variants []*variant, workload string, threads int) []float64 {
	const sliceLength = 60 * time.Millisecond
	plain.slice(workload, threads, 3)
	once, _ := plain.slice(workload, 1, 1)
	rounds := max(1, int(sliceLength/once))
	_, want := plain.slice(workload, threads, rounds)
	timed := func(v *variant) float64 {
		cpu, checksum := v.slice(workload, threads, rounds)
		if checksum != want {
			panic(fmt.Sprintf("%s gives another result for %s", v.name, workload))
		}
		return float64(cpu)
	}
	for _, v := range variants {
		timed(v) // to warm up
	}
	samples := make([][]float64, len(variants))
	for range *pairs {
		for _, i := range rand.Perm(len(variants)) {
			var base, other float64
			if rand.IntN(2) == 0 {
				base, other = timed(plain), timed(variants[i])
			} else {
				other, base = timed(variants[i]), timed(plain)
			}
			samples[i] = append(samples[i], other/base)
		}
	}
	medians := make([]float64, len(variants))
	for i := range medians {
		medians[i] = quantile(samples[i], 0.5)
	}
	return medians
}

// printRatios prints a Markdown table with a row for each workload, and returns the geometric means.
func printRatios(title string, plain *variant, variants []*variant, workloads []string, threads int) []float64 {
	header, rule := "\n| "+title+" |", "|---|"
	for _, v := range variants {
		header, rule = header+" "+v.name+" |", rule+"---|"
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
		row := ratios(plain, variants, workload, threads)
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
