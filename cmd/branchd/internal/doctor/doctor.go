// Package doctor finds out what this machine and a process allow, without pausing or changing either.
package doctor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/stacks"
)

// A Check is one finding, with the remedy if something is missing.
type Check = stacks.Check

// Machine checks what branchd can do here, as this user.
func Machine() []Check {
	checks := stacks.Probe()
	if runtime.GOARCH == "amd64" {
		checks = append(checks, ptraceCheck())
	} else { // only those counters need ptrace
		checks = append(checks, Check{Name: "--exact", Detail: "unsupported on " + runtime.GOARCH + ", as is --probe", Remedy: "for counts of machine code, run it on linux/amd64"})
	}
	for _, e := range record.Engines() {
		if tools, ok := e.(engine.ToolChecker); ok {
			checks = append(checks, toolsCheck(e.Name(), tools))
		}
	}
	return checks
}

func ptraceCheck() Check {
	check := Check{Name: "ptrace", OK: true, Detail: "counters can be switched in any process"}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	switch scope := strings.TrimSpace(string(scope)); {
	case scope == "3":
		check.OK, check.Detail = false, "Yama forbids it until the next boot, so `attach` only samples"
		check.Remedy = "use `branchd run`, which needs no ptrace"
	case process.KernelForbidsWritingCode():
		check.OK, check.Detail, check.Remedy = false, "the kernel lets nobody write to code, so `attach` only samples a Go program", process.CodeRemedy
	case hasCapability(unix.CAP_SYS_PTRACE):
	case scope == "1" || scope == "2":
		check.OK, check.Detail, check.Remedy = false, "Yama keeps this user from switching counters, so `attach` only samples", process.PtraceRemedy
	default:
		check.Detail = "counters can be switched in this user's processes; another's need sudo"
	}
	return check
}

func hasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

func toolsCheck(name string, tools engine.ToolChecker) Check {
	detail, err := tools.CheckTools()
	if err != nil {
		return Check{Name: name, Detail: detail, Remedy: err.Error()}
	}
	return Check{Name: name, OK: true, Detail: detail}
}

// Process checks what `branchd attach` would get from one process.
func Process(p *process.Process) []Check {
	return []Check{samplesCheck(p), countersCheck(p)}
}

func samplesCheck(p *process.Process) Check {
	recorder, err := stacks.Attach([]*process.Process{p}, stacks.Options{Frequency: 1})
	if err != nil {
		return Check{Name: "samples", Detail: "it cannot be sampled", Remedy: err.Error()}
	}
	return Check{Name: "samples", OK: true, Detail: recorder.Finish().Event}
}

func countersCheck(p *process.Process) Check {
	counters, err := record.OpenCounters(p)
	if errors.Is(err, engine.ErrNotPrepared) {
		return Check{Name: "counters", Detail: "it has none, so `attach` gives a CPU profile only", Remedy: record.Engines().HowToPrepare()}
	}
	defer counters.Close()
	var status engine.Status
	if err == nil {
		status, err = counters.Status()
	}
	if err != nil {
		return Check{Name: "counters", Detail: "they cannot be reached", Remedy: err.Error()}
	}
	if own, err := p.Status(); err == nil && own.Tracer != 0 {
		return Check{Name: "counters", Detail: fmt.Sprintf("they cannot be switched while pid %d traces it", own.Tracer), Remedy: "detach that debugger or tracer"}
	}
	if status.Patches && process.KernelForbidsWritingCode() {
		return Check{Name: "counters", Detail: "they cannot be switched, since the kernel lets nobody write to code", Remedy: process.CodeRemedy}
	}
	check := Check{Name: "counters", OK: true, Detail: record.DescribeState(status) + " (" + status.Description + ")"}
	if record.Abandoned(status) {
		check.OK, check.Remedy = false, fmt.Sprintf("run `branchd counters off %d`", p.PID())
	}
	return check
}
