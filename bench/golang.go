package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

var goWorkloads = []string{"flate", "json", "regexp", "parser", "goldmark"}

// counted is the code that does the workloads' work. It gets counters, or go's own coverage.
var counted = []string{
	"github.com/branchd/branchd/bench/workloads", "github.com/yuin/goldmark/...",
	"compress/flate", "encoding/json", "regexp/...", "go/parser", "go/scanner", "go/token", "go/ast",
}

func (b *bench) buildWorkloads(name string, command ...string) string {
	if _, err := os.Stat(b.path(name)); err != nil {
		output(exec.Command(command[0], append(command[1:], "-o", b.path(name), "./workloads")...))
	}
	return b.path(name)
}

func (b *bench) plainWorkloads() string { return b.buildWorkloads("plain", "go", "build") }

// goBuild returns the command that builds with counters, given branchd's flags.
func (b *bench) goBuild(flags ...string) []string {
	command := append([]string{b.branchd, "go"}, flags...)
	for _, pattern := range counted {
		command = append(command, "--include", pattern)
	}
	return append(command, "build")
}

func (b *bench) preparedWorkloads() string { return b.buildWorkloads("direct", b.goBuild()...) }

func (b *bench) coveredWorkloads(mode string) string {
	return b.buildWorkloads(mode, "go", "build", "-cover", "-covermode", mode, "-coverpkg", strings.Join(counted, ","))
}

func (b *bench) startGo(name, program string) *variant {
	cmd := exec.Command(program, output(exec.Command("go", "env", "GOROOT")))
	cmd.Env = append(cmd.Environ(), "GOCOVERDIR="+b.dir)
	v := b.startVariant(name, cmd)
	v.slice(goWorkloads[0], 1, 1)
	return v
}

func (b *bench) counters() {
	plain, on := b.startGo("plain", b.plainWorkloads()), b.startGo("on", b.preparedWorkloads())
	variants := []*variant{
		b.startGo("A/A", b.plainWorkloads()), b.startGo("off", b.preparedWorkloads()), on,
		b.startGo("-cover count", b.coveredWorkloads("count")), b.startGo("-cover atomic", b.coveredWorkloads("atomic")),
	}
	output(exec.Command(b.branchd, "counters", "on", on.pid))
	printRatios("Counters, 1 thread", plain, variants, goWorkloads, 1)
	printRatios("Counters, 2 threads", plain, variants, goWorkloads, 2)
}

var pausedFor = regexp.MustCompile(`paused it for (\S+)`)

// pauses switches a process's counters back and forth, and describes how long that held it up.
func (b *bench) pauses(pid string, times int) string {
	var held []time.Duration
	for i := range times {
		said := output(exec.Command(b.branchd, "counters", []string{"on", "off"}[i%2], pid))
		held = append(held, must(time.ParseDuration(pausedFor.FindStringSubmatch(said)[1])))
	}
	status := output(exec.Command(b.branchd, "counters", "status", pid))
	return fmt.Sprintf("%s, %d threads: median %v, 90th percentile %v, longest %v of %d",
		regexp.MustCompile(`\d+ sites`).FindString(status), len(must(os.ReadDir("/proc/"+pid+"/task"))), quantile(held, 0.5), quantile(held, 0.9), slices.Max(held), times)
}

func (b *bench) pause() {
	fmt.Println("\nA switch's pause, from the shutting of the gate to the last thread's release:")
	for _, busy := range []int{2, 8} {
		b.do(section{run: func(b *bench) {
			v := b.startGo("busy", b.preparedWorkloads())
			fmt.Fprintln(v.input, "goldmark", busy, 1<<30)
			time.Sleep(time.Second)
			fmt.Printf("- %d busy; %s\n", busy, b.pauses(v.pid, 200))
		}})
	}
}
