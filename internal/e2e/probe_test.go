package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

// A probed program checks its own results, and can signal branchd from inside a window.
type probedProgram struct {
	*exec.Cmd
	tell  func(pid int)
	lines *bufio.Scanner
}

func startProbed(t *testing.T, cmd *exec.Cmd) probedProgram {
	input, err := cmd.StdinPipe()
	check(t, err)
	output, err := cmd.StdoutPipe()
	check(t, err)
	testenv.Start(t, cmd)
	p := probedProgram{cmd, func(pid int) { fmt.Fprintln(input, pid); input.Close() }, bufio.NewScanner(output)}
	if !p.lines.Scan() {
		t.Fatal("the target did not start")
	}
	return p
}

func (p probedProgram) attach(t *testing.T, duration string) *exec.Cmd {
	return command(openDir(t), branchd, "attach", strconv.Itoa(p.Process.Pid), "--probe=20%", "-d", duration)
}

func (p probedProgram) wantUnharmed(t *testing.T) {
	t.Helper()
	_ = p.Process.Signal(syscall.SIGTERM)
	if err := p.Wait(); err != nil {
		t.Errorf("the target: %v", err)
	}
}

// skipWhereProbesAreTooNew goes by what branchd said, since fixes reach old kernels too.
func skipWhereProbesAreTooNew(t *testing.T, notes string) {
	t.Helper()
	if strings.Contains(strings.Join(strings.Fields(notes), " "), "use Linux 6.10 or later") {
		testenv.Missing(t, "needs Linux 6.10")
	}
}

func TestProbes(t *testing.T) {
	testenv.NeedRoot(t)
	program := filepath.Join(openDir(t), "target")
	succeed(t, command("", testenv.NeedProgram(t, "gcc"), "-O2", "-g", "-pthread", "-o", program, "../stacks/uprobe/testdata/target.c"))

	t.Run("without rights", func(t *testing.T) {
		p := startProbed(t, asNobody(exec.Command(program, "1", "none")))
		end := run(t, asNobody(p.attach(t, "200ms")))
		if end.status != 0 {
			t.Skipf("an unprivileged user cannot even sample here: %s", end.stderr)
		}
		wantText(t, end.stdout+end.stderr, "no probes: eBPF is not permitted: run with sudo")
	})

	p := startProbed(t, exec.Command(program, "1", "none"))
	end := run(t, p.attach(t, "300ms"))
	p.wantUnharmed(t)
	if strings.Contains(end.stdout+end.stderr, "probes were not needed") {
		t.Skip("this machine has branch records")
	}
	skipWhereProbesAreTooNew(t, end.stdout)
	t.Run("frozen in a window", func(t *testing.T) {
		freezer, inside := newFreezer(t)
		p := startProbed(t, exec.Command(program, "3", freezer))
		attach := p.attach(t, "10m")
		attach.SysProcAttr = inside
		begin(t, attach)
		p.tell(attach.Process.Pid)
		defer time.AfterFunc(testenv.Patience(time.Minute), func() { _ = p.Process.Kill() }).Stop()
		if !p.lines.Scan() {
			t.Fatal("the target crashed, or was never probed, or never freed")
		}
		p.wantUnharmed(t)
	})
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String()+" in a window", func(t *testing.T) {
			p := startProbed(t, exec.Command(program, "3", strconv.Itoa(int(signal))))
			attach := p.attach(t, "10m")
			wait := begin(t, attach)
			p.tell(attach.Process.Pid)
			defer time.AfterFunc(testenv.Patience(time.Minute), func() { _ = p.Process.Kill() }).Stop()
			if !p.lines.Scan() {
				t.Fatal("the target crashed, or was never probed, or never freed")
			}
			time.Sleep(100 * time.Millisecond) // for every thread to check a round
			p.wantUnharmed(t)
			_ = attach.Process.Signal(syscall.SIGCONT)
			if end := wait(); signal == syscall.SIGKILL && end.status != 128+int(signal) || signal == syscall.SIGSTOP && end.status != 0 {
				t.Errorf("branchd ended with status %d: %s", end.status, end.stderr)
			}
		})
	}
}

const probedGo = `package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func round() (sum uint64) {
	x := uint64(1)
	for range 100000 {
		x = x*6364136223846793005 + 1442695040888963407
		if x>>62 == 0 {
			sum += uint64(len(make([]byte, 40+x>>58)))
		}
	}
	return sum
}

func main() {
	want := round()
	for range 16 {
		go func() {
			for round() == want {
			}
			os.Exit(3)
		}()
	}
	end := make(chan os.Signal, 1)
	signal.Notify(end, syscall.SIGTERM)
	fmt.Println("ready")
	<-end
}
`

// Probes and counters patch the same functions, while the runtime preempts and collects.
func TestProbesBesideCounters(t *testing.T) {
	testenv.NeedRoot(t)
	dir := newModule(t, map[string]string{"main.go": probedGo})
	succeed(t, command(dir, branchd, "go", "build", "-o", "program"))
	p := startProbed(t, withEnv(command(dir, "./program"), "GOMAXPROCS=8"))
	for seconds := 1; ; seconds *= 2 {
		attach := p.attach(t, fmt.Sprint(seconds, "s"))
		succeed(t, attach)
		report := readReport(t, filepath.Join(attach.Dir, "branchd.pb.gz"))
		notes := strings.Join(report.Notes, "\n")
		if strings.Contains(notes, "not needed") {
			t.Skip("this machine has branch records")
		}
		skipWhereProbesAreTooNew(t, notes)
		if strings.Contains(notes, "probes saw no jump") && seconds < 16 {
			continue
		}
		if !strings.Contains(notes, "windows, for about") || strings.Contains(notes, "differ from their file") {
			t.Errorf("got the notes %q", notes)
		}
		counted := false
		for _, d := range report.Decisions {
			if d.Kind == "if" && d.Line == 14 {
				share := float64(d.Outcomes[0].Count) / float64(d.Outcomes[0].Count+d.Outcomes[1].Count)
				counted = share > 0.24 && share < 0.26 && d.Evidence != "probe"
			}
		}
		if !counted {
			t.Errorf("the counters did not give a quarter: %+v", report.Decisions)
		}
		break
	}
	p.wantUnharmed(t)
}
