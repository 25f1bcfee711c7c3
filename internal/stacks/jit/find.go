package jit

import (
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// A Kind is the format of a file of names.
type Kind int

// The kinds. A KeptDump is the addon's copy of a Dump.
const (
	NoNames Kind = iota
	Log
	Dump
	KeptDump
)

// Announces says which file of names a mapping tells profilers of, in place of holding code.
// It is given the paths under which the addon maps its own.
func Announces(m process.Mapping, logPath, keptDumpPath string) Kind {
	switch name := path.Base(m.Path); {
	case m.File.Inode == 0 || m.Path == "":
	case m.Path == logPath:
		return Log
	case m.Path == keptDumpPath:
		return KeptDump
	case strings.HasPrefix(name, "jit-") && strings.HasSuffix(name, ".dump"):
		return Dump
	}
	return NoNames
}

// openAnnounced opens the very file that a mapping shows.
func openAnnounced(p *process.Process, m process.Mapping) (*os.File, error) {
	if p == nil {
		return process.OpenMappedByPath(m)
	}
	file, err := p.OpenMapped(m)
	if err == nil {
		return file, nil
	}
	// Without CAP_SYS_ADMIN, only the target's descriptor leads to a file that has no path.
	dir, dirErr := p.OpenFile("fd", unix.O_RDONLY|unix.O_DIRECTORY)
	if dirErr != nil {
		return nil, dirErr
	}
	defer dir.Close()
	const most = 4096 // the lowest come first, and these files are opened early or placed low
	entries, _ := dir.Readdirnames(most)
	for _, entry := range entries {
		if link, _ := p.Readlink("fd/" + entry); strings.TrimSuffix(link, " (deleted)") == m.Path {
			if file, err := p.Reopen("fd/"+entry, m.File); err == nil {
				return file, nil
			}
		}
	}
	return nil, err
}

// An identity is what tells a process's perf map from others. It outlives the process.
type identity struct {
	ownPID, uid int
	started     time.Time
}

func identify(p *process.Process) (identity, error) {
	status, err := p.Status()
	if err != nil {
		return identity{}, err
	}
	file, err := p.OpenFile("stat", unix.O_RDONLY)
	if err != nil {
		return identity{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	// The fields after the name begin with the third. The 22nd is the start, in 10 ms since boot.
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if err != nil || len(fields) < 20 {
		return identity{}, process.ErrExited
	}
	ticks, _ := strconv.ParseInt(fields[19], 10, 64)
	var uptime unix.Timespec
	err = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	age := time.Duration(uptime.Nano()) - time.Duration(ticks)*10*time.Millisecond
	return identity{ownPID: status.OwnPID, uid: status.UID, started: time.Now().Add(-age)}, err
}

// openPerfMap refuses a file that another user put in /tmp, or that an earlier
// process with the same pid left there.
func (id identity) openPerfMap(host Host) (file *os.File, size int64, ok bool) {
	file, err := host.Open(fmt.Sprintf("/tmp/perf-%d.map", id.ownPID))
	if err != nil {
		return nil, 0, false
	}
	info, err := file.Stat()
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != id.uid || info.ModTime().Before(id.started.Add(-time.Second)) {
		file.Close()
		return nil, 0, false
	}
	return file, info.Size(), true
}
