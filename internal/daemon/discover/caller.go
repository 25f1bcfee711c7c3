package discover

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// A Caller is whoever asks the daemon for something. The zero Caller reaches nothing.
type Caller struct {
	known    bool
	uid, gid uint32
	// namespace is the caller's pid namespace, unless that is the daemon's or lies outside it.
	namespace string
	// reader is nil for root.
	reader *process.Reader
}

// Administrator reaches every process.
var Administrator = Caller{known: true}

// PeerOf identifies the caller at the other end of a Unix socket.
func PeerOf(socket int) (Caller, error) {
	credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Caller{}, os.NewSyscallError("SO_PEERCRED", err)
	}
	c := Caller{known: true, uid: credentials.Uid, gid: credentials.Gid}
	if c.uid != 0 {
		groups, err := peerGroups(socket)
		if err != nil {
			return Caller{}, err
		}
		c.reader = &process.Reader{UID: c.uid, Groups: append(groups, c.gid)}
	}
	if credentials.Pid == 0 { // it is outside the daemon's pid namespace
		return c, nil
	}
	dir := fmt.Sprint("/proc/", credentials.Pid)
	status, err := os.ReadFile(dir + "/status")
	if err == nil && len(statusField(string(status), "NSpid")) > 1 {
		c.namespace, err = os.Readlink(dir + "/ns/pid")
	}
	if err != nil {
		return Caller{}, err
	}
	// If it is still there, its pid had not passed to another. Linux before 6.5 cannot tell.
	pidfd, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if errors.Is(err, unix.ENOPROTOOPT) {
		return c, nil
	} else if err != nil {
		return Caller{}, os.NewSyscallError("SO_PEERPIDFD", err)
	}
	defer unix.Close(pidfd)
	if err := unix.PidfdSendSignal(pidfd, 0, nil, 0); errors.Is(err, unix.ESRCH) {
		return Caller{}, process.ErrExited
	}
	return c, nil
}

// peerGroups gives the supplementary groups that the caller had as it connected.
func peerGroups(socket int) ([]uint32, error) {
	const groupSize = 4
	for size := uint32(16 * groupSize); ; { // if that is too little, the kernel says how much it needs
		groups := make([]uint32, size/groupSize)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			return groups[:size/groupSize], nil
		} else if errno != unix.ERANGE {
			return nil, os.NewSyscallError("SO_PEERGROUPS", errno)
		}
	}
}

// Reader gives the rights with which files are read for the caller. It is nil for root.
func (c Caller) Reader() *process.Reader { return c.reader }

// Key is the same for callers that reach the same processes and may read the same files.
func (c Caller) Key() string { return fmt.Sprint(c.uid, c.gid, c.namespace, c.reader) }

// UID is the caller's user.
func (c Caller) UID() uint32 { return c.uid }

// Reaches reports whether the caller may profile a process, as that is right now. It
// follows the kernel's rule for ptrace without capabilities, and keeps a caller in a
// container to that container.
func (c Caller) Reaches(p *process.Process) bool {
	if !c.known {
		return false
	}
	if c.namespace != "" {
		if namespace, _ := p.Readlink("ns/pid"); namespace != c.namespace {
			return false
		}
	}
	if c.uid == 0 {
		return true
	}
	status, err := readEntry(p, "status", 1<<20)
	if err != nil || !allAre(statusField(status, "Uid"), c.uid) || !allAre(statusField(status, "Gid"), c.gid) ||
		!allAre(statusField(status, "CapPrm"), 0) {
		return false
	}
	// The entries of a process that is not dumpable belong to root.
	entry, err := p.OpenFile("status", unix.O_PATH)
	if err != nil {
		return false
	}
	defer entry.Close()
	info, err := entry.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == c.uid
}

// statusField gives the words of a line of /proc/PID/status. A name cannot forge one, as the kernel escapes it.
func statusField(status, key string) []string {
	_, rest, _ := strings.Cut(status, "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

func allAre(numbers []string, want uint32) bool {
	for _, number := range numbers {
		if n, err := strconv.ParseUint(number, 10, 64); err != nil || n != uint64(want) {
			return false
		}
	}
	return len(numbers) > 0
}
