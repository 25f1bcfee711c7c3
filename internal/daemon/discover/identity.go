// Package discover finds the processes that rules select, and says of a process what
// it is called and whose it is. It only reads: it samples and switches nothing.
package discover

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// An ID tells a process from every other since the machine booted.
type ID struct {
	PID int
	// Started is in clock ticks since boot.
	Started uint64
}

// Identify returns a process's ID.
func Identify(p *process.Process) (ID, error) {
	// By its path, as OpenFile gives a thread's once the main one has exited.
	text, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/stat")
	if !p.Alive() {
		return ID{}, process.ErrExited
	} else if err != nil {
		return ID{}, err
	}
	stat := string(text)
	const startField = 19 // counted after the name
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startField {
		return ID{}, errors.New("its entry in /proc is cut short")
	}
	started, err := strconv.ParseUint(fields[startField], 10, 64)
	return ID{p.PID(), started}, err
}

// Open takes hold of the process, and of no other that has its pid by now.
func (id ID) Open() (*process.Process, error) {
	p, err := process.Open(id.PID)
	if err != nil {
		return nil, err
	}
	if now, err := Identify(p); err != nil || now != id {
		p.Close()
		return nil, process.ErrExited
	}
	return p, nil
}

// Executable returns the path of a process's program, or "" if that cannot be read.
func Executable(p *process.Process) string {
	link, _ := p.Readlink("exe")
	return strings.TrimSuffix(link, " (deleted)")
}

func readEntry(p *process.Process, name string, limit int64) (string, error) {
	file, err := p.OpenFile(name, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limit))
	return string(text), err
}

// cgroups returns the process's path in each hierarchy.
func cgroups(p *process.Process) (paths []string) {
	text, _ := readEntry(p, "cgroup", 64<<10) // one that has exited is in none
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			paths = append(paths, fields[2])
		}
	}
	return paths
}
