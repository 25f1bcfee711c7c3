package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

var (
	branchRecording = flag.String("branch-recording", "", "also import this `perf record -b` file, made where there is LBR")
	branchSymfs     = flag.String("symfs", ".", "the folder with that recording's binaries")
)

// importing times `branchd import` against `perf script` on the same files. perf runs
// without its slow search for inlined frames, which branchd does find.
func (b *bench) importing() {
	var script strings.Builder
	for _, workload := range goWorkloads {
		fmt.Fprintln(&script, workload, 2, 15)
	}
	goProgram := []string{b.plainWorkloads(), output(exec.Command("go", "env", "GOROOT"))}
	compilers := []string{"sh", "-c", "for i in $(seq 20); do gcc -O2 -S -o /dev/null ../internal/stacks/testdata/target.c; done"}
	record := func(name string, command []string, options ...string) string {
		args := []string{"record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock", "-o", b.path(name)}
		cmd := exec.Command("perf", slices.Concat(args, options, command)...)
		cmd.Stdin = strings.NewReader(script.String())
		output(cmd)
		return b.path(name)
	}
	fmt.Println("\n| Import | Size | `perf script` | A/A | `branchd import` | Its memory |\n|---|---|---|---|---|---|")
	b.compareImport("Go, `-g`", record("go.data", goProgram, "-F", "20000", "-g"), nil, nil)
	b.compareImport("Go, no stacks", record("flat.data", goProgram, "-F", "20000"), nil, nil)
	b.compareImport("20 runs of gcc, `-g`", record("gcc.data", compilers, "-F", "20000", "-g"), nil, nil)
	if *branchRecording != "" {
		b.compareImport(filepath.Base(*branchRecording), *branchRecording, []string{"-F", "ip,brstack"}, []string{"--symfs", *branchSymfs})
	}
}

func (b *bench) compareImport(name, recording string, perfOptions, options []string) {
	perf := append([]string{"perf", "script", "--force", "--no-inline", "-i", recording}, perfOptions...)
	commands := [][]string{perf, perf, append([]string{b.branchd, "import", "-o", b.path("imported.pb.gz"), recording}, options...)}
	var (
		base            []time.Duration
		control, ratios []float64
		peak            int64 // KiB
	)
	for round := -1; round < *pairs; round++ { // the first is to warm up
		var took [3]time.Duration
		for _, i := range rand.Perm(len(commands)) {
			cmd := exec.Command(commands[i][0], commands[i][1:]...) // its output goes to /dev/null
			must(0, cmd.Run())
			took[i] = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			if i == 2 {
				peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
		}
		if round >= 0 {
			base = append(base, took[0])
			control, ratios = append(control, float64(took[1])/float64(took[0])), append(ratios, float64(took[2])/float64(took[0]))
		}
	}
	fmt.Printf("| %s | %.1f MB | %v | %.2f | %.2f | %d MB |\n", name, float64(must(os.Stat(recording)).Size())/1e6,
		quantile(base, 0.5).Round(time.Millisecond), quantile(control, 0.5), quantile(ratios, 0.5), peak*1024/1e6)
}
