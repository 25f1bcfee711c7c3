package sampler

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
)

// A Check says whether one thing that sampling can use is there.
type Check struct {
	Name string
	OK   bool
	// Detail starts with "unsupported" or "not permitted" if one of them is the cause.
	Detail, Remedy string
}

// KernelCheck names the check of whether time in the kernel is sampled.
const KernelCheck = "kernel"

// Probe checks the PMU, eBPF, perf events, branch records and what comes of them, on the calling process alone.
func Probe() []Check {
	pmu, ebpf, events := Check{Name: "PMU"}, Check{Name: "eBPF"}, Check{Name: "perf events"}

	c, _, err := chooseClock(99)
	var refusal *openError
	switch {
	case errors.As(err, &refusal):
		events.Detail, events.Remedy = refusal.cause, refusal.remedy
		pmu.Detail, pmu.Remedy = "unknown, as perf events are "+refusal.cause, refusal.remedy
	case c.userOnly:
		events.OK, events.Detail = true, "this user's processes, without their time in the kernel"
		events.Remedy = "for other processes and kernel time, run with sudo or grant CAP_PERFMON"
	default:
		events.OK, events.Detail = true, "user and kernel time"
	}
	records := Check{Name: recordsCheck, Detail: pmu.Detail, Remedy: pmu.Remedy}
	if err == nil {
		pmu, records = probePMU(), probeRecords(thisPMU(), c)
	}

	if err := probeBPF(); err != nil {
		ebpf.Detail, ebpf.Remedy = explainBPF(err)
	} else {
		ebpf.OK, ebpf.Detail = true, "the sampling program loads"
	}
	checks := []Check{pmu, ebpf, events, records}
	if events.OK {
		checks = append(checks, describeSamples(c, ebpf)...)
	}
	return checks
}

// describeSamples says how samples are taken and unwound, and whether they show the kernel.
func describeSamples(c clock, ebpf Check) []Check {
	sampling := Check{Name: "sampling", OK: true, Detail: "by a timer on each CPU, so short threads and children count in full"}
	unwinding := Check{Name: "unwinding", OK: true, Detail: fmt.Sprintf("in eBPF, without frame pointers, to %d frames", MaxDepth)}
	kernel := Check{Name: KernelCheck, OK: true, Detail: "its frames are shown by name"}
	if !ebpf.OK {
		sampling.OK, sampling.Detail, sampling.Remedy = false, "by a timer on each thread, which misses threads shorter than a period", ebpf.Remedy
		unwinding.Detail = fmt.Sprintf("from a copy of up to %d KiB of the stack, and past that by frame pointers", maxStackCopy>>10)
	}
	if generalRegisters[runtime.GOARCH] == 0 {
		unwinding.OK, unwinding.Detail, unwinding.Remedy = false, "by frame pointers alone", "build with -fno-omit-frame-pointer"
	}
	if c.userOnly {
		kernel.OK, kernel.Detail, kernel.Remedy = false, "its time is one "+branch.KernelFrame+" frame, without callers", "run with sudo, or grant CAP_PERFMON and CAP_SYSLOG"
	}
	return []Check{sampling, unwinding, kernel}
}

const recordsCheck = "LBR"

func probeRecords(p pmu, c clock) Check {
	const instead = "for bias, prepare the program (`branchd go build`, `branchd exec`) or use `attach --probe`"
	check := Check{Name: recordsCheck}
	if runtime.GOARCH != "amd64" {
		check.Detail, check.Remedy = "unsupported on "+runtime.GOARCH, "for bias, start Node with `branchd exec`; other programs need amd64"
		return check
	}
	r, err := chooseBranchEvent(p, c)
	switch {
	case err == nil && r.name == brs:
		check.OK, check.Detail = true, r.name+" gives branch bias for any native code, but no mispredictions"
		return check
	case err == nil:
		check.OK, check.Detail = true, r.name+" gives branch bias and mispredictions for any native code"
		return check
	case errors.Is(err, os.ErrPermission):
		check.Detail, check.Remedy = "not permitted", "run with sudo, or grant CAP_PERFMON"
	case errors.Is(err, unix.ENOENT):
		check.Detail, check.Remedy = "unsupported (no hardware counters, and so no branch records)", instead
	case errors.Is(err, unix.EOPNOTSUPP):
		check.Detail, check.Remedy = "unsupported (the processor, the kernel or a hypervisor offers no branch records)", instead
	default:
		check.Detail, check.Remedy = fmt.Sprintf("unsupported (%v)", err), instead
	}
	if r != nil {
		check.Detail += "; samples of " + r.name + " show where mispredictions are"
	}
	return check
}

func probePMU() Check {
	check := Check{Name: "PMU"}
	err := thisPMU().open(unix.PerfEventAttr{
		Type: unix.PERF_TYPE_HARDWARE, Config: unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS, Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel,
	})
	switch {
	case err == nil:
		check.OK, check.Detail = true, "hardware counters sample branches"
	case errors.Is(err, os.ErrPermission):
		check.Detail, check.Remedy = "not permitted", "run with sudo, or grant CAP_PERFMON"
	default:
		check.Detail = fmt.Sprintf("unsupported (%v)", err)
		if errors.Is(err, unix.ENOENT) {
			check.Detail = "unsupported (the machine shows no hardware counters, as is usual in a VM)"
		}
		check.Remedy = "none is needed: cpu-clock drives sampling"
	}
	return check
}

func probeBPF() error {
	unwinder, err := bpf.LoadUnwinder(1, 0)
	if err == nil {
		unwinder.Close()
	}
	return err
}

func explainBPF(err error) (cause, remedy string) {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	switch {
	case generalRegisters[runtime.GOARCH] == 0:
		return "unsupported on " + runtime.GOARCH, "eBPF, and unwinding without frame pointers, need amd64 or arm64"
	case errors.Is(err, os.ErrPermission):
		return "not permitted", "run with sudo, or grant CAP_BPF and CAP_PERFMON, and for another user's process CAP_SYS_PTRACE"
	case errors.Is(err, errors.ErrUnsupported):
		return "unsupported (" + reason + ")", "use Linux 5.15 or later, built with CONFIG_BPF_EVENTS and CONFIG_DEBUG_INFO_BTF"
	}
	return "failing (" + reason + ")", "check the limits on memory and open files"
}

// An openError says why no perf event could be opened.
type openError struct {
	cause, remedy string
	err           error
}

func (e *openError) Error() string { return "perf events are " + e.cause }
func (e *openError) Unwrap() error { return e.err }

func cannotOpen(cause, remedy string, err error) error {
	return branch.WithRemedy(&openError{cause, remedy, err}, remedy)
}

// explainOpen explains the failure to open an event on branchd's own thread.
func explainOpen(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE):
		return cannotOpen("limited by the number of open files", "raise `ulimit -Hn`", err)
	case errors.Is(err, os.ErrPermission):
		paranoid, _ := sysctl("perf_event_paranoid")
		cause, remedy := explainRefusal(err, paranoid, ownRights())
		return cannotOpen("not permitted ("+cause+")", remedy, err)
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENODEV):
		return cannotOpen(fmt.Sprintf("unsupported (%v)", err), "use a kernel built with CONFIG_PERF_EVENTS, outside sandboxes such as gVisor", err)
	}
	return cannotOpen(fmt.Sprintf("failing (%v)", err), "check the limits on memory and open files", err)
}

// explainRefusal tells the two gates apart. A seccomp filter comes first, and those of container
// engines and systemd answer EPERM. The paranoid levels above 2 of Debian and Ubuntu answer
// EACCES to all who lack CAP_SYS_ADMIN, whether they are root or have CAP_PERFMON.
func explainRefusal(err error, paranoid int, own rights) (cause, remedy string) {
	const policy = "a seccomp or security policy refuses perf_event_open"
	allow := "allow that call"
	if !own.perfmon && !own.admin {
		allow += "; in a container, add CAP_PERFMON"
	}
	if paranoid <= 2 || own.admin {
		return policy, allow
	}
	cause = fmt.Sprintf("kernel.perf_event_paranoid is %d", paranoid)
	remedy = "run with sudo, or set it to 2"
	if own.root || own.perfmon {
		remedy = "set it to 2 on the host, or grant CAP_SYS_ADMIN there: at this level CAP_PERFMON is not enough"
	}
	if errors.Is(err, unix.EPERM) {
		return policy + ", and " + cause, allow + "; for the level, " + remedy
	}
	return cause, remedy
}

// rights are a process's user and capabilities, as the kernel's checks of perf events see them.
type rights struct{ root, admin, perfmon bool }

func ownRights() rights {
	own := rights{root: os.Geteuid() == 0}
	// Capabilities in a user namespace count for nothing here.
	if ids, err := os.ReadFile("/proc/self/uid_map"); err == nil && !slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"}) {
		return own
	}
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // else it has none
	effective := uint64(sets[1].Effective)<<32 | uint64(sets[0].Effective)
	own.admin, own.perfmon = effective&(1<<unix.CAP_SYS_ADMIN) != 0, effective&(1<<unix.CAP_PERFMON) != 0
	return own
}

// explainOpenOn explains the failure to open an event on another process, once
// one on branchd itself has worked.
func explainOpenOn(pid int, err error) error {
	if errors.Is(err, os.ErrPermission) {
		return cannotOpen(fmt.Sprintf("not permitted on process %d", pid), "run as its user, with sudo, or with CAP_PERFMON and CAP_SYS_PTRACE", err)
	}
	return explainOpen(err)
}
