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

// sample adds to each variant's samples of its CPU time against plain's, from pairs of
// back-to-back slices in random order. Every slice must give the same results.
func sample(samples [][]float64, plain *variant, variants []*variant, workload string, threads, pairs int) [][]float64 {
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
	if samples == nil {
		samples = make([][]float64, len(variants))
	}
	for range pairs {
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
	return samples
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
		return sample(nil, plain, variants, workload, threads, *pairs)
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
