package process

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Status is what /proc tells of a process or a thread.
type Status struct {
	Name string // chosen by the target: escape it before showing it
	// State is 'R', 'S', 'D', 'T' (stopped), 't' (traced), 'Z' or 'X'.
	State byte
	// Group, Parent and Tracer are pids in branchd's namespace; Tracer is 0 if none.
	Group, Parent, Tracer int
	// OwnPID is the pid that the process sees for itself.
	OwnPID       int
	UID          int
	Threads      int
	KernelThread bool
	// Caught has a bit for each signal that has a handler, from the lowest for signal 1.
	Caught uint64
	// Mapped and Locked are bytes of its address space.
	Mapped, Locked uint64
	// Started is in ticks since the machine did, and Heap where brk starts.
	Started uint64
	Heap    Address
	// filtered says that seccomp limits its system calls.
	filtered bool
	// ownThreadID is as OwnPID, and nested says that both are of a namespace below branchd's.
	ownThreadID int
	nested      bool
}

func (s Status) dead() bool { return s.State == 'Z' || s.State == 'X' }

// Status reads the process's status.
func (p *Process) Status() (Status, error) { return p.statusIn(".") }

func (p *Process) statusIn(dir string) (Status, error) {
	text, err := p.readEntry(dir + "/status")
	if err != nil {
		return Status{}, err
	}
	var s Status
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":\t")
		numbers := strings.Fields(value)
		if len(numbers) == 0 {
			continue
		}
		first, _ := strconv.Atoi(numbers[0])
		switch key {
		case "Name":
			s.Name = value
		case "State":
			s.State = value[0]
		case "Tgid":
			s.Group, s.OwnPID = first, first
		case "NStgid":
			s.OwnPID, _ = strconv.Atoi(numbers[len(numbers)-1])
		case "NSpid":
			s.ownThreadID, _ = strconv.Atoi(numbers[len(numbers)-1])
			s.nested = len(numbers) > 1
		case "PPid":
			s.Parent = first
		case "TracerPid":
			s.Tracer = first
		case "Uid":
			s.UID = first
		case "Threads":
			s.Threads = first
		case "SigCgt":
			s.Caught, _ = strconv.ParseUint(value, 16, 64)
		case "VmSize":
			s.Mapped = uint64(first) << 10
		case "VmLck":
			s.Locked = uint64(first) << 10
		case "Seccomp":
			s.filtered = first != 0
		}
	}
	stat, err := p.readEntry(dir + "/stat")
	if err != nil {
		return Status{}, err
	}
	const pfKthread = 0x00200000
	s.KernelThread, s.Started, s.Heap = statField(stat, flagsField)&pfKthread != 0, statField(stat, startField), Address(statField(stat, heapField))
	return s, nil
}

// Fields of /proc/PID/stat, counted after the name.
const flagsField, startField, heapField = 6, 19, 44

// statField gives 0 for one that is missing.
func statField(stat string, field int) (n uint64) {
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > field {
		n, _ = strconv.ParseUint(fields[field], 10, 64) // the kernel writes a number
	}
	return n
}

// Threads lists the ids of the process's threads.
func (p *Process) Threads() ([]int, error) {
	dir, err := p.openEntry("task", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, p.explain(err)
	}
	tids := make([]int, 0, len(names))
	for _, name := range names {
		if tid, err := strconv.Atoi(name); err == nil {
			tids = append(tids, tid)
		}
	}
	return tids, nil
}

// OpenFile opens an entry such as "mem", "exe", "maps", "root" or "fd/3". It
// works when the main thread has exited before the others, which empties the
// entries of the process itself.
func (p *Process) OpenFile(name string, flags int) (*os.File, error) {
	return p.openEntry(p.liveDir()+"/"+name, flags)
}

// Readlink reads a link such as "exe" or "fd/3".
func (p *Process) Readlink(name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(p.dir.Fd()), p.liveDir()+"/"+name, buffer)
	if err != nil {
		return "", p.explain(p.pathError("readlink", name, err))
	}
	return string(buffer[:n]), nil
}

// liveDir names the folder, relative to /proc/PID, of a thread that still runs.
func (p *Process) liveDir() string {
	var probe [1]byte
	if _, err := unix.Readlinkat(int(p.dir.Fd()), "exe", probe[:]); !errors.Is(err, unix.ENOENT) {
		return "."
	}
	tids, _ := p.Threads() // with none, the caller's own open reports the exit
	for _, tid := range tids {
		if status, err := p.statusIn(threadDir(tid)); err == nil && !status.dead() {
			return threadDir(tid)
		}
	}
	return "."
}

func threadDir(tid int) string { return "task/" + strconv.Itoa(tid) }

func (p *Process) openEntry(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(p.dir.Fd()), name, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, p.explain(p.pathError("open", name, err))
	}
	return os.NewFile(uintptr(fd), p.path(name)), nil
}

func (p *Process) readEntry(name string) (string, error) {
	file, err := p.openEntry(name, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), p.explain(err)
}

func (p *Process) path(name string) string {
	return p.dir.Name() + "/" + strings.TrimPrefix(name, "./")
}

func (p *Process) pathError(op, name string, err error) error {
	return &fs.PathError{Op: op, Path: p.path(name), Err: err}
}

// explain turns the assorted errors of a dead /proc entry into ErrExited.
func (p *Process) explain(err error) error {
	if err != nil && p.pidfd != nil && !p.Alive() {
		return ErrExited
	}
	return err
}
