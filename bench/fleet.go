package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	soak      = flag.Duration("soak", 10*time.Minute, "how long the daemon watches targets that start and die; 0 for not at all")
	fleetSize = flag.Int("fleet-size", 50, "the most targets that the daemon is measured with")
	libraries = flag.Bool("fleet-libraries", false, "give counters to the libraries of the daemon's targets too, not only to their own code")
	scaling   = flag.Duration("scaling", 30*time.Second, "how long the daemon is measured with each number of targets; 0 for not at all")
)

// Each target does one round of work in each turn, and so is mostly idle. Past 50 targets the turn grows.
const fleetTurn, shortestTick = 10 * time.Second, 200 * time.Millisecond

// A member is a target in the fleet: in turn a Go, a Node and a C program.
type member struct {
	*variant
	cmd       *exec.Cmd
	workloads []string
}

// fleet measures `branchd serve` by its own CPU time and memory, so it needs no quiet machine.
func (b *bench) fleet() {
	// The daemon selects by executable, and only this section runs these copies.
	must(0, os.Mkdir(b.path("fleet"), 0o755))
	output(exec.Command("cp", runtimePath("node-26"), b.path("fleet")))
	if *libraries {
		output(exec.Command("cp", b.preparedWorkloads(), b.path("fleet/prepared")))
	} else {
		b.buildWorkloads("fleet/prepared", b.branchd, "go", "build")
	}
	output(exec.Command("gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-o", b.path("fleet/sort"), "native/fleet.c"))
	members := make([]*member, *fleetSize)
	for i := range members {
		members[i] = b.startMember(i)
	}
	for _, m := range members[:2] {
		var report struct{ Decisions []struct{} }
		output(exec.Command(b.branchd, "attach", m.pid, "-d", "10ms", "-o", b.path("out.pb.gz")))
		must(0, json.Unmarshal([]byte(output(exec.Command(b.branchd, "report", "--format", "json", b.path("out.pb.gz")))), &report))
		fmt.Printf("%s: %d decisions\n", m.name, len(report.Decisions))
	}
	if *scaling > 0 {
		b.fleetScaling(members)
	}
	if *soak > 0 {
		b.fleetSoak(members)
	}
}

func (b *bench) startMember(i int) *member {
	m := &member{cmd: exec.Command(b.path("fleet/sort")), workloads: []string{"sort"}}
	switch i % 3 {
	case 0:
		m.cmd, m.workloads = exec.Command(b.path("fleet/prepared"), output(exec.Command("go", "env", "GOROOT"))), []string{"parser", "goldmark", "json"}
	case 1:
		words := []string{b.branchd, "exec"}
		if *libraries {
			words = append(words, "--include", "**/node_modules/acorn/**", "--include", "**/node_modules/markdown-it/**")
		}
		m.cmd = b.withOwnCache(append(words, "--", b.path("fleet/node"), "javascript/workloads.cjs", modules(), modules())...)
		m.workloads = []string{"acorn", "markdown-it"}
	}
	m.variant = &variant{name: []string{"Go", "Node", "C"}[i%3], input: must(m.cmd.StdinPipe()), answers: bufio.NewReader(must(m.cmd.StdoutPipe()))}
	m.pid = strconv.Itoa(b.start(m.cmd).Process.Pid)
	m.slice(m.workloads[0], 1, 1)
	return m
}

// drive has the members work for a while, and calls each after every round.
func drive(members []*member, length time.Duration, each func(round int)) {
	tick := time.NewTicker(max(fleetTurn/time.Duration(len(members)), shortestTick))
	defer tick.Stop()
	for round, end := 0, time.Now().Add(length); (<-tick.C).Before(end); round++ {
		m := members[round%len(members)]
		m.slice(m.workloads[round/len(members)%len(m.workloads)], 1, 1)
		each(round)
	}
}

func (b *bench) fleetScaling(members []*member) {
	const window = 15 * time.Second
	fmt.Printf("\n| Targets, in windows of %v | CPU | For each target | Resident | eBPF maps | Descriptors |\n|---|---|---|---|---|---|\n", window)
	for _, n := range []int{*fleetSize / 10, *fleetSize} {
		args := []string{"--window", window.String(), "--max-cpu=100%", "--max-targets", strconv.Itoa(n)} // a limit that binds would hide the cost
		for _, m := range members[:n] {
			args = append(args, "--pid", m.pid)
		}
		d := b.startDaemon(args...)
		drive(members[:n], window*3/2, func(int) {})
		before := d.look()
		drive(members[:n], *scaling, func(int) {})
		after := d.look()
		share := after.shareSince(before)
		fmt.Printf("| %.0f | %.2f%% of a core | %.4f%% | %d MB | %d MB | %d |\n", after.metrics["branchd_targets"], share, share/float64(n), after.resident, after.maps, after.descriptors)
		d.stop()
	}
}

func (b *bench) fleetSoak(members []*member) {
	const roundsPerDeath = 25 // one in 5 seconds
	d := b.startDaemon("--exe", b.path("fleet/*"))
	fmt.Println("\n| Minute | Targets | CPU | Resident | Of that, anonymous | Descriptors |\n|---|---|---|---|---|---|")
	first := d.look()
	last, deaths := first, 0
	for minute := 1; minute <= int(soak.Minutes()); minute++ {
		drive(members, time.Minute, func(round int) {
			if i := deaths % *fleetSize; round%roundsPerDeath == 0 {
				must(0, members[i].cmd.Process.Kill())
				_ = members[i].cmd.Wait()
				members[i] = b.startMember(i)
				deaths++
			}
		})
		now := d.look()
		fmt.Printf("| %d | %.0f | %.2f%% | %d MB | %d MB | %d |\n", minute, now.metrics["branchd_targets"], now.shareSince(last), now.resident, now.anonymous, now.descriptors)
		last = now
	}
	fmt.Printf("\n%d targets died. The daemon took %.2f%% of a core, and at most %d MB.\n", deaths, last.shareSince(first), last.peak)
	for _, name := range []string{"windows", "files_written", "pushes", "samples", "lost_samples", "target_errors"} {
		fmt.Printf("%s: %.0f\n", name, last.metrics["branchd_"+name+"_total"])
	}
	fmt.Printf("slowdown: %.0f\n", last.metrics["branchd_slowdown"])
	d.stop()
}

type daemon struct {
	cmd    *exec.Cmd
	client *http.Client
}

// startDaemon has it both write files and push, which costs the most.
func (b *bench) startDaemon(args ...string) *daemon {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	b.cleanups = append(b.cleanups, receiver.Close)
	dir := must(os.MkdirTemp(b.dir, "daemon"))
	socket := filepath.Join(dir, "socket")
	cmd := exec.Command(b.branchd, append([]string{"serve", "--state-dir", dir, "--socket", socket, "--output-dir", filepath.Join(dir, "profiles"), "--push-url", receiver.URL}, args...)...)
	log := bufio.NewScanner(must(cmd.StderrPipe()))
	b.start(cmd)
	for log.Scan() && !strings.Contains(log.Text(), "msg=listening") {
	}
	go func() {
		for log.Scan() {
			if !strings.Contains(log.Text(), "level=INFO") {
				fmt.Fprintln(os.Stderr, log.Text())
			}
		}
	}()
	return &daemon{cmd, &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", socket)
	}}}}
}

func (d *daemon) stop() {
	must(0, d.cmd.Process.Signal(syscall.SIGTERM))
	must(0, d.cmd.Wait())
}

// A look is the daemon's state at one time. Memory is in MB.
type look struct {
	at                                           time.Time
	metrics                                      map[string]float64
	resident, anonymous, peak, maps, descriptors int
}

func (d *daemon) look() look {
	response := must(d.client.Get("http://localhost/metrics"))
	defer response.Body.Close()
	dir := fmt.Sprint("/proc/", d.cmd.Process.Pid)
	status := numbersIn(must(os.ReadFile(dir + "/status")))
	megabytes := func(key string) int { return int(status[key] * 1024 / 1e6) }
	return look{time.Now(), numbersIn(must(io.ReadAll(response.Body))),
		megabytes("VmRSS:"), megabytes("RssAnon:"), megabytes("VmHWM:"), mapBytes(dir) / 1e6, len(must(os.ReadDir(dir + "/fd")))}
}

// mapBytes adds up the kernel's memory for a process's eBPF maps. That of a ring is resident too.
func mapBytes(dir string) (total int) {
	sizes := map[float64]float64{}
	for _, path := range must(filepath.Glob(dir + "/fdinfo/*")) {
		text, _ := os.ReadFile(path) // or it has been closed
		if info := numbersIn(text); info["map_id:"] != 0 {
			sizes[info["map_id:"]] = info["memlock:"]
		}
	}
	for _, size := range sizes {
		total += int(size)
	}
	return total
}

// numbersIn reads the lines that begin with a name and a number.
func numbersIn(text []byte) map[string]float64 {
	numbers := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		var name string
		var number float64
		if _, err := fmt.Sscan(line, &name, &number); err == nil {
			numbers[name] = number
		}
	}
	return numbers
}

// shareSince is in percent of a core. The metric includes the threads that have ended.
func (l look) shareSince(before look) float64 {
	const cpu = "process_cpu_seconds_total"
	return 100 * (l.metrics[cpu] - before.metrics[cpu]) / l.at.Sub(before.at).Seconds()
}
