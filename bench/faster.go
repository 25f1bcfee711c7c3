package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// faster times what faster-build has made, on other input than it was trained on.
func (b *bench) faster() {
	variants := slices.Concat([]string{"plain"}, boltVariants, clangVariants)
	printPrograms("CPU time against plain, whose own column is A/A", variants, func(p optimisable) [][]float64 { return p.race(variants) })
}

func printPrograms(title string, variants []string, samples func(optimisable) [][]float64) {
	all := optimisables()
	var names []string
	for _, p := range all {
		names = append(names, p.name)
	}
	printTable(title, variants, names, func(name string) [][]float64 { return samples(all[slices.Index(names, name)]) })
}

// race gives each variant's ratios to plain, from rounds in which all run once in random order.
func (p optimisable) race(variants []string) [][]float64 {
	all, ratios := append(slices.Clone(variants), "plain"), make([][]float64, len(variants))
	want := output(p.command("plain", p.timed))
	for round := -1; round < *pairs; round++ { // the first is to warm up
		times := make([]float64, len(all))
		for _, i := range rand.Perm(len(all)) {
			// Where a file happens to lie in memory is worth up to 10%, so each run has a new copy, under one name.
			output(exec.Command("cp", "--remove-destination", p.path(all[i]), p.path("timed")))
			cmd := p.command("timed", p.timed)
			if output(cmd) != want {
				panic(fmt.Sprintf("%s gives another result as %s", p.name, all[i]))
			}
			times[i] = float64(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())
		}
		for i := 0; i < len(variants) && round >= 0; i++ {
			ratios[i] = append(ratios[i], times[i]/times[len(variants)])
		}
	}
	return ratios
}

// fasterBranches gives figures that no noise can blur. BOLT works out the taken branches of each layout from the profile that made it.
func (b *bench) fasterBranches() {
	profiles := []string{"branchd", "instrumentation", "perf"}
	printPrograms("BOLT's count of taken branches, after against before", profiles, func(p optimisable) (ratios [][]float64) {
		for _, profile := range profiles {
			stats := output(exec.Command(llvm+"llvm-bolt", append([]string{p.path("plain"), "-data", p.path(profile + ".bolt"), "-dyno-stats", "-o", os.DevNull}, boltFlags...)...))
			counts := regexp.MustCompile(`(\d+) : taken branches`).FindAllStringSubmatch(stats, -1)
			ratios = append(ratios, []float64{must(strconv.ParseFloat(counts[1][1], 64)) / must(strconv.ParseFloat(counts[0][1], 64))})
		}
		return ratios
	})
	printPrograms("Of the edges' counts by BOLT's instrumentation", []string{"also in branchd's"}, func(p optimisable) [][]float64 {
		ours, shared, all := edgesIn(p.path("branchd.bolt")), 0.0, 0.0
		for edge, count := range edgesIn(p.path("instrumentation.bolt")) {
			shared, all = shared+min(count, ours[edge]), all+count
		}
		return [][]float64{{shared / all}}
	})
}

// edgesIn leaves out calls of other files, and how BOLT tells local functions apart.
func edgesIn(fdata string) map[[4]string]float64 {
	edges := map[[4]string]float64{}
	for line := range strings.Lines(string(must(os.ReadFile(fdata)))) {
		if f := strings.Fields(line); len(f) == 8 && f[0] == "1" && f[3] == "1" && !strings.Contains(f[4], "@PLT") {
			from, _, _ := strings.Cut(f[1], "/")
			to, _, _ := strings.Cut(f[4], "/")
			edges[[4]string{from, f[2], to, f[5]}] += must(strconv.ParseFloat(f[7], 64))
		}
	}
	return edges
}

// fasterGo has branchd and Go itself profile one run, and builds with each.
func (b *bench) fasterGo() {
	own, ours := b.path("go.pprof"), b.path("go.pb.gz")
	cmd := exec.Command(b.buildWorkloads("profiled", "go", "build", "-tags", "profiled"), output(exec.Command("go", "env", "GOROOT")), "other")
	cmd.Env = append(cmd.Environ(), "PROFILE="+own)
	trained := b.startVariant("trained", cmd)
	trained.slice(goWorkloads[0], 1, 1)
	attach := b.start(exec.Command(b.branchd, "attach", trained.pid, "-d", "1h", "-o", ours))
	for range 6 {
		for _, workload := range goWorkloads {
			one, _ := trained.slice(workload, 1, 1)
			trained.slice(workload, 1, 1+int(1e9/one))
		}
	}
	for _, cmd := range []*exec.Cmd{attach, cmd} {
		must(0, cmd.Process.Signal(syscall.SIGINT))
		must(0, cmd.Wait())
	}
	start := func(name, profile string) *variant {
		return b.startGo(name, b.buildWorkloads(strings.TrimSuffix(filepath.Base(profile), ".gz")+"-pgo", "go", "build", "-pgo", profile))
	}
	variants := []*variant{b.startGo("A/A", b.plainWorkloads()), start("branchd", ours), start("Go's own", own)}
	printRatios("go build -pgo", b.startGo("plain", b.plainWorkloads()), variants, goWorkloads, 1)
}
