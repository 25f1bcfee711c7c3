package api

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/branchd/branchd/internal/daemon/discover"
)

// Bounds on connections, so that callers cannot use up the descriptors that targets need.
const maxConnections, maxConnectionsOfUser = 2048, 64

// A quota counts what each user has in hand.
type quota struct {
	mu    sync.Mutex
	total int
	used  map[uint32]int
}

// take returns nil if there is no room. Users other than root have a bound each, and half of all together.
func (q *quota) take(uid uint32, most, mostOfUser int) (release func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= most || uid != 0 && (q.used[uid] >= mostOfUser || q.total-q.used[0] >= (most+1)/2) {
		return nil
	}
	if q.used == nil {
		q.used = map[uint32]int{}
	}
	q.total++
	q.used[uid]++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.total--
		if q.used[uid]--; q.used[uid] == 0 {
			delete(q.used, uid)
		}
	})
}

type countedListener struct {
	net.Listener
	quota quota
}

type countedConn struct {
	net.Conn
	peer    *discover.Caller // nil for TCP
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// Accept hangs up on a caller that has too many connections, or cannot be identified.
func (l *countedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c, uid := &countedConn{Conn: conn}, uint32(0)
		if local, ok := conn.(*net.UnixConn); ok {
			var peer discover.Caller
			peer, err = peerOf(local)
			c.peer, uid = &peer, peer.UID()
		}
		if err == nil {
			if c.release = l.quota.take(uid, maxConnections, maxConnectionsOfUser); c.release != nil {
				return c, nil
			}
		}
		conn.Close()
	}
}

func peerOf(conn *net.UnixConn) (peer discover.Caller, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = discover.PeerOf(int(fd)) })
	return peer, errors.Join(err, controlErr)
}

func listenTCP(address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: give another address with --listen", err)
	}
	return &countedListener{Listener: l}, nil
}

// listenUnix takes the place of a socket that a killed daemon left, and of nothing else.
func listenUnix(path string) (net.Listener, error) {
	fail := func(err error) (net.Listener, error) {
		return nil, fmt.Errorf("cannot listen on %s: %w: give another path with --socket", path, err)
	}
	if len(path) >= len(syscall.RawSockaddrUnix{}.Path) {
		return fail(errors.New("a socket's path has at most 107 bytes"))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fail(err)
	}
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return fail(errors.New("a file of that name is there"))
		}
		conn, err := net.DialTimeout("unix", path, time.Second)
		if err == nil {
			conn.Close()
			return fail(errors.New("another program listens there"))
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // a failure shows below
		}
	}
	l, err := net.Listen("unix", path)
	if err != nil {
		return fail(err)
	}
	// Anyone may call, since each reaches only what is theirs.
	if err := os.Chmod(path, 0o666); err != nil {
		l.Close()
		return fail(err)
	}
	return &countedListener{Listener: l}, nil
}
