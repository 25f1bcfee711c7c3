package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/testenv"
)

const (
	deployDir = "../../deploy/"
	unitFile  = deployDir + "systemd/branchd.service"
)

type manifestContainer struct {
	SecurityContext struct {
		Capabilities struct{ Add, Drop []string }
	} `yaml:"securityContext"`
}

func (c manifestContainer) capabilities(t *testing.T) []string {
	t.Helper()
	if drop := c.SecurityContext.Capabilities.Drop; !slices.Equal(drop, []string{"ALL"}) {
		t.Fatalf("the container drops %q, and so has more than it lists", drop)
	}
	return c.SecurityContext.Capabilities.Add
}

func daemonSetCapabilities(t *testing.T) []string {
	var set struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []manifestContainer }
			}
		}
	}
	check(t, yaml.Unmarshal([]byte(readFile(t, deployDir+"kubernetes/base/daemonset.yaml")), &set))
	return set.Spec.Template.Spec.Containers[0].capabilities(t)
}

func unitCapabilities(t *testing.T) []string {
	line := regexp.MustCompile(`(?m)^CapabilityBoundingSet=(.*)$`).FindStringSubmatch(readFile(t, unitFile))
	return strings.Fields(strings.ReplaceAll(line[1], "CAP_", ""))
}

// confined runs branchd as root with just these capabilities, and with a root
// filesystem that is read-only but for dir.
func confined(t *testing.T, dir string, capabilities []string, args ...string) *exec.Cmd {
	testenv.NeedProgram(t, "setpriv")
	const script = `mount --bind "$0" "$0" && mount -o remount,bind,ro / && exec "$@"`
	set := strings.ToLower(strings.Join(append([]string{"-all"}, capabilities...), ",+"))
	return command("/", "unshare", slices.Concat([]string{"--mount", "--propagation=private", "sh", "-c", script, dir,
		"setpriv", "--no-new-privs", "--inh-caps=-all", "--bounding-set=" + set, branchd}, args)...)
}

// needSamplesWith skips a test where these capabilities give no samples.
func needSamplesWith(t *testing.T, capabilities ...string) {
	t.Helper()
	if testenv.Paranoid() > 2 && !slices.Contains(capabilities, "SYS_ADMIN") {
		testenv.Missing(t, "needs a kernel.perf_event_paranoid of 2 or less")
	}
}

func wantCapabilities(t *testing.T, pid int, names []string) {
	t.Helper()
	bits := map[string]int{
		"BPF": unix.CAP_BPF, "PERFMON": unix.CAP_PERFMON, "SYS_PTRACE": unix.CAP_SYS_PTRACE, "DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE,
		"CHECKPOINT_RESTORE": unix.CAP_CHECKPOINT_RESTORE, "IPC_LOCK": unix.CAP_IPC_LOCK, "SYS_NICE": unix.CAP_SYS_NICE, "SYSLOG": unix.CAP_SYSLOG,
		"SYS_ADMIN": unix.CAP_SYS_ADMIN,
	}
	var mask uint64
	for _, name := range names {
		bit, known := bits[name]
		if !known {
			t.Fatalf("%s is new: say in docs/requirements.md what it is for", name)
		}
		mask |= 1 << bit
	}
	wantText(t, readFile(t, fmt.Sprintf("/proc/%d/status", pid)), fmt.Sprintf("CapEff: %016x", mask))
}

// containedService runs as nobody, in pid and mount namespaces of its own, from a folder
// that only it can see and read. It has closed the descriptor of its counters.
func containedService(t *testing.T) *service {
	const script = `mount --make-rprivate / && mount -t proc proc /proc && mount -t tmpfs -o mode=700,uid=65534 none "$0" &&
		install -o 65534 -m 500 "$1" "$0/service" && exec setpriv --reuid=65534 --regid=65534 --clear-groups "$0/service"`
	testenv.NeedProgram(t, "setpriv")
	cmd := exec.Command("sh", "-c", script, openDir(t), serviceBinary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	s := startService(t, cmd)
	s.do("closefds")
	return s
}

// deployedWork is enough for some samples.
var deployedWork = 4 * (25_000_000 / testenv.Slowness())

func wantWholeProfile(t *testing.T, s *service, path string) {
	t.Helper()
	wantMarked(t, readReport(t, path), deployedWork)
	p := storedProfile(t, path)
	named := false
	for _, stack := range p.Samples.Stacks {
		named = named || strings.Contains(fmt.Sprint(stack.Locations[0].Frames), "main.work")
	}
	if !named || !strings.Contains(p.Samples.Event, "eBPF") || strings.Contains(p.Samples.Event, "user time only") {
		t.Errorf("got %d stacks by %q, none of them in main.work; notes: %q", len(p.Samples.Stacks), p.Samples.Event, p.Notes)
	}
	wantText(t, s.counters("status"), "are off")
}

func TestDoctorSaysWhatSamplesHold(t *testing.T) {
	testenv.NeedRoot(t)
	needSamplesWith(t)
	dir := openDir(t)
	for _, capabilities := range [][]string{daemonSetCapabilities(t), unitCapabilities(t)} {
		wantText(t, succeed(t, confined(t, dir, capabilities, "doctor")), "yes sampling by a timer on each CPU", "yes unwinding in eBPF", "yes kernel its frames are shown by name")
	}
	if testenv.Paranoid() != 2 {
		testenv.Missing(t, "needs a kernel.perf_event_paranoid of 2")
	}
	wantText(t, succeed(t, confined(t, dir, []string{"BPF", "PERFMON"}, "doctor")), "no kernel its frames are one [kernel]", "remedy: grant CAP_SYSLOG")
	wantText(t, succeed(t, asNobody(command(dir, branchd, "doctor"))), "no sampling by a timer on each thread", "yes unwinding from a copy", "no kernel its time is one [kernel]")
}

func TestDeployedDaemonHasTheCapabilitiesThatItNeeds(t *testing.T) {
	for name, capabilities := range map[string][]string{"DaemonSet": daemonSetCapabilities(t), "unit": unitCapabilities(t)} {
		t.Run(name, func(t *testing.T) {
			needSamplesWith(t, capabilities...)
			s, dir := containedService(t), openDir(t)
			d := startDaemon(t, dir, confined(t, dir, capabilities, serveArgs(dir, "--pid", s.pid, "--window=10m", "-F=999")...))
			wantCapabilities(t, d.cmd.Process.Pid, capabilities)
			d.awaitTargets(true, s)
			s.do(fmt.Sprint("threads 1 ", deployedWork))
			d.stop()
			files := d.files("service")
			if len(files) != 1 {
				t.Fatalf("got the files %q, want one", files)
			}
			wantWholeProfile(t, s, files[0])
		})
	}
}

// Under `kubectl debug --target` and `docker run --pid`, branchd is in the target's pid namespace.
func TestDeployedAttachFromTheTargetsPidNamespace(t *testing.T) {
	var debug manifestContainer
	check(t, yaml.Unmarshal([]byte(readFile(t, deployDir+"kubernetes/debug.yaml")), &debug))
	needSamplesWith(t, debug.capabilities(t)...)
	s, dir := containedService(t), openDir(t)
	out := filepath.Join(dir, "out.pb.gz")
	inner := confined(t, dir, debug.capabilities(t), "attach", "1", "-d", "5m", "-F", "999", "-o", out)
	cmd := exec.Command("nsenter", slices.Concat([]string{"--target", s.pid, "--pid", "unshare", "--mount-proc"}, inner.Args)...)
	wait := begin(t, cmd)
	slowly(t, "the lease", func() bool { return strings.Contains(s.counters("status"), "leased") })
	s.do(fmt.Sprint("threads 1 ", deployedWork))

	var pid int
	_, err := fmt.Sscan(readFile(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", cmd.Process.Pid)), &pid)
	check(t, err)
	wantCapabilities(t, pid, debug.capabilities(t))
	check(t, syscall.Kill(pid, syscall.SIGINT))
	if end := wait(); end.status != 0 {
		t.Fatalf("attach: %v", end)
	}
	wantWholeProfile(t, s, out)
}

func TestDeployedSettingsAreValid(t *testing.T) {
	for _, file := range []string{"systemd/serve.yaml", "kubernetes/base/serve.yaml"} {
		dir := openDir(t)
		wantText(t, succeed(t, command("", branchd, serveArgs(dir, "--check", "--config", deployDir+file)...)), "valid")
	}
}

func TestDeployedUnitPassesSystemdsCheck(t *testing.T) {
	unit := filepath.Join(openDir(t), "branchd.service")
	writeFile(t, unit, strings.ReplaceAll(readFile(t, unitFile), "/usr/bin/branchd", branchd))
	// It only warns of a setting that it does not know.
	end := run(t, command("", testenv.NeedProgram(t, "systemd-analyze"), "verify", "--man=no", unit))
	if end.status != 0 || strings.Contains(end.stdout+end.stderr, "branchd") {
		t.Errorf("got %v", end)
	}
}

func TestDeployedWithoutGo(t *testing.T) {
	s, dir := newSmallService(t), openDir(t)
	bare := func(args ...string) *exec.Cmd {
		cmd := command(dir, branchd, args...)
		cmd.Env = []string{"PATH=" + dir}
		return cmd
	}
	wantFailure(t, bare("demo"), "needs the go command")
	succeed(t, bare("attach", s.pid, "-d", "100ms"))
	wantMarked(t, readReport(t, filepath.Join(dir, "branchd.pb.gz")), 0)
}
