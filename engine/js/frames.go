package js

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// dumpFolder is the name by which the addon knows that a jitdump is branchd's.
	dumpFolder = "branchd-jitdump"
	// dumpRoom is far more than Bun writes before the addon takes its dump off the disk.
	dumpRoom = 128 << 20
)

var addonPath = regexp.MustCompile(`/js-[0-9a-f]+/addon\.node$`)

func (jsEngine) IsAgent(mappedPath string) bool { return addonPath.MatchString(mappedPath) }

func (jsEngine) CodeLogs() (log, jitdump string) {
	return "/memfd:branchd-names", "/memfd:branchd-jitdump"
}

// frameSettings returns what a program needs in its environment
// for its stacks to have JavaScript names. privateDir is a folder of mode 0700, and buns are those that it names.
//
// Node needs nothing, as the addon asks V8. Bun names its code only in a jitdump, and
// aborts if it cannot write that, so where there is doubt it goes without names.
func frameSettings(privateDir string, buns []string) (env []string) {
	if _, theirs := os.LookupEnv("BUN_JSC_useJITDump"); theirs {
		return nil
	}
	dir := filepath.Join(privateDir, dumpFolder)
	if os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	removeOrphanedDumps(dir)
	if !hasRoomForDump(dir) || !everyBunKnowsDumps(dir, buns) {
		return nil
	}
	return []string{"BUN_JSC_useJITDump=1", "BUN_JSC_jitDumpDirectory=" + dir}
}

// removeOrphanedDumps clears up after each Bun that ended without loading the addon.
func removeOrphanedDumps(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var thread, pid int
		if n, _ := fmt.Sscanf(entry.Name(), "jit-%d-%d.dump", &thread, &pid); n != 2 {
			continue
		}
		if _, err := os.Stat(fmt.Sprint("/proc/", pid)); os.IsNotExist(err) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // another branchd may have been first
		}
	}
}

func hasRoomForDump(dir string) bool {
	var (
		disk  unix.Statfs_t
		limit unix.Rlimit
	)
	return unix.Access(dir, unix.W_OK) == nil &&
		unix.Statfs(dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) >= dumpRoom &&
		unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && limit.Cur == unix.RLIM_INFINITY
}

// everyBunKnowsDumps asks each Bun that the program is likely to be or to start, since
// Bun refuses to start with an option that it does not know. With none, the answer is no.
func everyBunKnowsDumps(dir string, named []string) (known bool) {
	for _, candidate := range append([]string{"bun", filepath.Join(projectRoot(), "node_modules/.bin/bun")}, named...) {
		if bun, err := exec.LookPath(candidate); err == nil {
			if bun, err = filepath.Abs(bun); err != nil || !bunKnowsDumps(dir, bun) {
				return false
			}
			known = true
		}
	}
	return known
}

// bunKnowsDumps remembers a yes in a file in dir.
func bunKnowsDumps(dir, bun string) bool {
	info, err := os.Stat(bun)
	if err != nil {
		return false
	}
	answer := filepath.Join(dir, fmt.Sprintf("known-to-%x-%x", info.Size(), info.ModTime().UnixNano()))
	if _, err := os.Stat(answer); err == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	probe := exec.CommandContext(ctx, bun, "-e", "0")
	probe.Dir = dir // where no bunfig.toml has it preload the user's code
	probe.Env = append(os.Environ(), "BUN_OPTIONS=", "BUN_JSC_useJITDump=0", "BUN_JSC_jitDumpDirectory="+dir)
	if probe.Run() != nil {
		return false
	}
	_ = os.WriteFile(answer, nil, 0o600) // else it is asked again
	return true
}
