// Package hooks holds the changes that a prepared program needs in the standard
// library: a few calls spliced into existing lines, and the files in _source.
package hooks

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
)

// RunVariable is the environment variable that makes a prepared program hand over its region.
const RunVariable = "BRANCHD_RUN_GO"

//go:embed _source/*.go
var source embed.FS

// An edit replaces text that must stand exactly once in a file, and adds no line.
type edit struct{ old, new string }

func atTop(header, call string) edit { return edit{header + " {", header + " { " + call + ";"} }

// edits is keyed by import path, then by file name.
var edits = map[string]map[string][]edit{
	"runtime": {
		"os_linux.go": {atTop("\nfunc minit()", "branchdEnterThread()"), atTop("\nfunc unminit()", "branchdLeaveThread()"), atTop("\ntype mOS struct", "branchdValueTables, branchdThread uintptr")},
		"proc.go": {
			atTop("\nfunc exitsyscall()", "branchdReturn()"),
			atTop("\nfunc wirep(pp *p)", "branchdWake()"),
			atTop("\nfunc reentersyscall(pc, sp, bp uintptr)", "branchdRest()"),
			atTop("\nfunc releasepNoTrace() *p", "branchdRest()"),
			atTop("\nfunc mPark()", "branchdRest()"),
			atTop("\nfunc allgadd(gp *g)", "branchdAddGoroutine()"),
			{"if isSystemGoroutine(newg, false) {", "if branchdMarkGoroutine(newg, isSystemGoroutine(newg, false)) {"},
			atTop("\nfunc execute(gp *g, inheritTime bool)", "branchdRun(gp)"),
			atTop("\nfunc dropg()", "branchdDrop()"),
			atTop("\nfunc park_m(gp *g)", "branchdPark(gp)"),
			atTop("\nfunc goschedImpl(gp *g, preempted bool)", "branchdInterrupt(gp)"),
			atTop("\nfunc preemptPark(gp *g)", "branchdInterrupt(gp)"),
			{"\n\texit(0)\n", "\n\tbranchdDrop(); exit(0)\n"},
		},
		"panic.go":   {atTop("\nfunc gopanic(e any)", "branchdPanic(e)"), atTop("\nfunc fatalpanic(msgs *_panic)", "branchdDrop()")},
		"coro.go":    {{"gogo(&gnext.sched)", "branchdRun(gnext); gogo(&gnext.sched)"}},
		"runtime.go": {atTop("\nfunc syscall_Exit(code int)", "branchdDrop()")},
		// At the end, since some libraries know where the other fields are.
		"runtime2.go": {{"\tvalgrindStackID uintptr\n", "\tvalgrindStackID uintptr; branchdCall uint16; branchdSystem bool\n"}},
	},
	"syscall": {
		"syscall_linux.go": {{
			"linux.Syscall6(trap, a1, a2, a3, a4, a5, a6)\n",
			"linux.Syscall6(trap, a1, a2, a3, a4, a5, a6); _branchd_checkFork()\n",
		}, {
			"\nfunc runtime_entersyscall()", "\nfunc runtime_entersyscall(); func _branchd_checkFork()",
		}},
	},
	// The runtime's empty hook takes the place of this one.
	"runtime/coverage": {"coverage.go": {{"\nfunc initHook(", "\nfunc _("}}},
}

// Patch returns the changed files of a package, given the content of its files by name.
func Patch(importPath string, read func(name string) ([]byte, error)) (map[string][]byte, error) {
	patched := map[string][]byte{}
	for name, list := range edits[importPath] {
		text, err := read(name)
		if err != nil {
			return nil, err
		}
		for _, e := range list {
			if bytes.Count(text, []byte(e.old)) != 1 {
				return nil, fmt.Errorf("%s/%s is not as branchd expects near %q: use a supported Go, or upgrade branchd", importPath, name, bytes.TrimSpace([]byte(e.old)))
			}
			text = bytes.Replace(text, []byte(e.old), []byte(e.new), 1)
		}
		patched[name] = text
	}
	return patched, nil
}

// Added returns the files that a package of the standard library gains, by name.
func Added(importPath string) map[string][]byte {
	if importPath != "runtime" {
		return nil
	}
	added := map[string][]byte{}
	entries, _ := fs.ReadDir(source, "_source") // embedded files are always there
	for _, entry := range entries {
		added["branchd_"+entry.Name()], _ = source.ReadFile("_source/" + entry.Name())
	}
	return added
}
