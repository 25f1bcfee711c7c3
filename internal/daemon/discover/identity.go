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

// IsOwn reports whether a process is this branchd, or one of the helpers that it runs of its own program.
func IsOwn(p *process.Process) bool {
	if p.PID() == os.Getpid() {
		return true
	}
	own, _ := os.Readlink("/proc/self/exe") // without /proc there would be no p
	if Executable(p) != strings.TrimSuffix(own, " (deleted)") {
		return false
	}
	status, _ := p.Status() // one that has exited has no parent
	parent, err := process.Open(status.Parent)
	if err != nil {
		return false
	}
	defer parent.Close()
	return IsOwn(parent)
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
