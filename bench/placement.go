package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// weights returns a profile of the workloads on other input than is timed.
func (b *bench) weights() string {
	path := b.path("weights.pb.gz")
	if _, err := os.Stat(path); err != nil {
		train := exec.Command(b.branchd, "run", "-o", path, "--", b.preparedWorkloads(), output(exec.Command("go", "env", "GOROOT")), "other")
		train.Stdin = strings.NewReader(strings.Join(goWorkloads, " 1 5\n") + " 1 5\n")
		output(train)
	}
	return path
}

// A recipe is a way to build counters in.
type recipe struct {
	name  string
	flags []string
}

func (b *bench) recipes() []recipe {
	weighted := []string{"--placement=tree", "--weights=" + b.weights()}
	return []recipe{{"direct", nil}, {"tree", weighted[:1]}, {"weights", weighted}, {"values", append(weighted, "--values")}}
}

func (b *bench) workloadsBy(r recipe) string {
	return b.buildWorkloads(r.name, b.goBuild(r.flags...)...)
}

// placement compares builds that differ by less than two processes of one build may.
// So it pools the pairs of several sets of processes.
func (b *bench) placement() {
	const sets = 3
	names := []string{"A/A"}
	for _, r := range b.recipes() {
		names = append(names, r.name+" off", r.name+" on")
	}
	for _, threads := range []int{1, 2} {
		printTable(fmt.Sprintf("Placement, %d thread(s)", threads), names, goWorkloads, func(workload string) [][]float64 {
			pooled := make([][]float64, len(names))
			for range sets {
				b.do(section{run: func(b *bench) {
					for i, ratios := range inPairs(b.startGo("plain", b.plainWorkloads()), b.placedVariants(), workload, threads) {
						pooled[i] = append(pooled[i], ratios...)
					}
				}})
			}
			return pooled
		})
	}
}

func (b *bench) placedVariants() []*variant {
	variants := []*variant{b.startGo("A/A", b.plainWorkloads())}
	for _, r := range b.recipes() {
		on := b.startGo(r.name+" on", b.workloadsBy(r))
		output(exec.Command(b.branchd, "counters", "on", on.pid))
		variants = append(variants, b.startGo(r.name+" off", b.workloadsBy(r)), on)
	}
	return variants
}

// savings counts, so it needs no quiet.
func (b *bench) savings() {
	fmt.Printf("\n| Build | Binary | Sites | Increments: %s |\n|---|---|---|---|\n", strings.Join(goWorkloads, ", "))
	fmt.Printf("| plain | %.2f MB | | |\n", float64(must(os.Stat(b.plainWorkloads())).Size())/1e6)
	for _, r := range b.recipes() {
		v := b.startGo(r.name, b.workloadsBy(r))
		output(exec.Command(b.branchd, "counters", "on", v.pid))
		sites := regexp.MustCompile(`(\d+) sites`).FindStringSubmatch(output(exec.Command(b.branchd, "counters", "status", v.pid)))[1]
		var each []string
		for _, workload := range goWorkloads {
			before := increments(v.pid)
			v.slice(workload, 1, 1)
			each = append(each, fmt.Sprintf("%.2fM", float64(increments(v.pid)-before)/1e6))
		}
		fmt.Printf("| %s | %.2f MB | %s | %s |\n", r.name, float64(must(os.Stat(b.workloadsBy(r))).Size())/1e6, sites, strings.Join(each, ", "))
	}
}

// increments adds up a process's counters, in the slabs that its few threads use.
func increments(pid string) (total uint64) {
	const region, firstSlab, enough = "/fd/1000", 4096, 16 << 20
	file := must(os.Open("/proc/" + pid + region))
	defer file.Close()
	for i, b := range must(io.ReadAll(io.NewSectionReader(file, firstSlab, enough))) {
		total += uint64(b) << (i % 8 * 8)
	}
	return total
}

// build times builds of the workloads from an empty cache, the library included.
func (b *bench) build() {
	const rounds = 3
	commands := [][]string{{"go", "build"}, {"go", "build"}}
	names := []string{"plain", "A/A"}
	for _, r := range b.recipes()[:3] {
		commands, names = append(commands, b.goBuild(r.flags...)), append(names, r.name)
	}
	ratios, plain := make([][]float64, len(commands)), time.Duration(0)
	for range rounds {
		took := make([]time.Duration, len(commands))
		for _, i := range rand.Perm(len(commands)) {
			cmd := exec.Command(commands[i][0], slices.Concat(commands[i][1:], []string{"-o", b.path("built"), "./workloads"})...)
			cmd.Env = append(cmd.Environ(), "GOCACHE="+b.path("cache"))
			start := time.Now()
			output(cmd)
			took[i] = time.Since(start)
			must(0, errors.Join(os.RemoveAll(b.path("cache")), os.Remove(b.path("built"))))
		}
		for i := range took {
			ratios[i], plain = append(ratios[i], float64(took[i])/float64(took[0])), took[0]
		}
	}
	fmt.Printf("\nBuild time, beside plain's %v:", plain.Round(100*time.Millisecond))
	for i := 1; i < len(names); i++ {
		fmt.Printf(" %s %.2f;", names[i], quantile(ratios[i], 0.5))
	}
	fmt.Println()
}
