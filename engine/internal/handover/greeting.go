package handover

import (
	"crypto/subtle"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// A program sends one message. It begins with the token from its environment or, if it
// followed the mark, with markToken. Either the region's descriptor goes with that, or a
// zero byte follows, the letter of the reason why it has none, and the program's name.
//
// A log of code comes on a connection of its own, with a zero byte, logLetter and its memfd's name after the token.
const markToken, logLetter = "marked", "n"

var (
	errOutsider       = errors.New("not a process of this run")
	errNothingToCount = errors.New("it has no counters")

	reasons = map[string]error{
		"e": errNothingToCount,
		"p": branch.WithRemedy(errors.New("it is setuid or has file capabilities, and so keeps its counters to itself"), "run it without them"),
		"r": branch.WithRemedy(errors.New("it could not make its counters"), "allow it memfd_create, and raise `ulimit -f` and `ulimit -v`"),
	}
)

// patience is how long a connection may take to speak, and to prove itself.
const patience = 10 * time.Second

type greeting struct {
	pid, fd int
	program string // if it gave a reason
	log     string // the name of the memfd, if that is a log of code
}

func (c *Collector) receive(conn int) (g greeting, err error) {
	peer, err := unix.GetsockoptUcred(conn, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return g, errOutsider
	}
	text, fds := readMessage(conn)
	token, rest, _ := strings.Cut(text, "\x00")
	letter := rest[:min(len(rest), 1)]
	g, reason := greeting{pid: int(peer.Pid), program: rest[len(letter):]}, reasons[letter]
	// Anyone can read the mark. But a setuid program is out of sight, and a reason can only add doubt.
	known := subtle.ConstantTimeCompare([]byte(token), []byte(c.token)) == 1 ||
		token == markToken && (letter == "p" || c.trusts(peer))
	if letter == logLetter {
		g.log, g.program = g.program, ""
	}
	if known && reason == nil && len(fds) == 1 {
		g.fd = fds[0]
		return g, nil
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
	switch {
	case !known:
		return g, errOutsider
	case reason != nil:
		return g, reason
	}
	return g, branch.WithRemedy(errors.New("branchd ran out of descriptors"), "raise `ulimit -n`")
}

// readMessage gives nothing if it fails.
func readMessage(conn int) (text string, fds []int) {
	timeout := unix.NsecToTimeval(patience.Nanoseconds())
	_ = unix.SetsockoptTimeval(conn, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout)
	data, control := make([]byte, 256), make([]byte, unix.CmsgSpace(4))
	n, controlSize, err := 0, 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		n, controlSize, _, _, err = unix.Recvmsg(conn, data, control, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil {
		return "", nil
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	return string(data[:n]), fds
}

// trusts reports whether a peer could have read the token anyway, or is seen to be of this run.
func (c *Collector) trusts(peer *unix.Ucred) bool {
	if peer.Uid == 0 || int(peer.Uid) == os.Geteuid() {
		return true
	}
	for start := time.Now(); time.Since(start) < patience && !c.log.has(int(peer.Pid)); {
		select {
		case <-c.ending:
			return c.log.has(int(peer.Pid))
		case <-time.After(10 * time.Millisecond):
		}
	}
	return c.log.has(int(peer.Pid))
}
