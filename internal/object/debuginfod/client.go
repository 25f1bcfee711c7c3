// Package debuginfod downloads debug files by build id, in the background, into the cache
// that elfutils and GDB use. It takes their variables, and does nothing unless
// DEBUGINFOD_URLS is set. It knows nothing of what a debug file holds but its id.
package debuginfod

import (
	"cmp"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/branchd/branchd/internal/object/symfs"
)

var (
	// ErrPending reports a download that has not ended.
	ErrPending = errors.New("debuginfod is still sending some")
	// ErrNotFound reports a file that no server has.
	ErrNotFound = errors.New("no debuginfod server has it")
)

const (
	// retryAfter is how long a miss or a failure stands, as in elfutils.
	retryAfter = 10 * time.Minute
	// maxTracked bounds the downloads in that time, as a target chooses its build ids.
	maxTracked  = 1024
	maxParallel = 8
)

// A Client is safe for concurrent use.
type Client struct {
	servers []string
	cache   string
	// patience is how long a server may be silent, and maxTime how long a file may take from being asked for.
	patience, maxTime time.Duration
	maxSize           int64
	turns             chan struct{}

	mu        sync.Mutex
	downloads map[string]*download // by id; one that succeeds is dropped
}

type download struct {
	began time.Time
	done  chan struct{}
	err   error // guarded by the client's lock
}

// FromEnvironment gives the one client of this process, or nil.
var FromEnvironment = sync.OnceValue(func() *Client { return New(os.Getenv) })

// New reads a client's settings from variables. It gives nil if they name no server.
func New(variable func(name string) string) *Client {
	servers := strings.Fields(variable("DEBUGINFOD_URLS"))
	if len(servers) == 0 {
		return nil
	}
	number := func(name string, usual int64) int64 {
		if n, err := strconv.ParseInt(variable(name), 10, 64); err == nil && n > 0 {
			return n
		}
		return usual
	}
	seconds := func(name string, usual int64) time.Duration {
		return time.Duration(min(number(name, usual), 1<<30)) * time.Second
	}
	return &Client{
		servers: servers, cache: cmp.Or(variable("DEBUGINFOD_CACHE_PATH"), usualCache()),
		patience: seconds("DEBUGINFOD_TIMEOUT", 10), maxTime: seconds("DEBUGINFOD_MAXTIME", 30), maxSize: number("DEBUGINFOD_MAXSIZE", 2<<30),
		turns: make(chan struct{}, maxParallel), downloads: map[string]*download{},
	}
}

// usualCache is "" for a user without a home.
func usualCache() string {
	if home, err := os.UserHomeDir(); err == nil {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return old
		}
	}
	if caches, err := os.UserCacheDir(); err == nil {
		return filepath.Join(caches, "debuginfod_client")
	}
	return ""
}

func (c *Client) pathOf(id string) string { return filepath.Join(c.cache, id, "debuginfo") }

// Open gives the cache's file for an id. If there is none it starts a download, and never waits for that.
func (c *Client) Open(id string) (*os.File, error) {
	if _, err := hex.DecodeString(id); err != nil || id == "" {
		return nil, ErrNotFound
	}
	if c.cache == "" {
		return nil, errNoCache
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if file, err := symfs.Open(c.pathOf(id)); err == nil {
		return file, nil
	}
	// An empty file records a miss.
	if info, err := os.Stat(c.pathOf(id)); err == nil && time.Since(info.ModTime()) < retryAfter {
		return nil, ErrNotFound
	}
	maps.DeleteFunc(c.downloads, func(_ string, d *download) bool {
		return !errors.Is(d.err, ErrPending) && time.Since(d.began) > retryAfter
	})
	if d := c.downloads[id]; d != nil {
		return nil, d.err
	}
	if len(c.downloads) < maxTracked {
		d := &download{began: time.Now(), done: make(chan struct{}), err: ErrPending}
		c.downloads[id] = d
		go c.run(id, d)
	}
	return nil, ErrPending
}

func (c *Client) run(id string, d *download) {
	defer close(d.done)
	err := c.fetch(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.err = err; err == nil {
		delete(c.downloads, id)
	}
}

// Wait returns when the downloads begun so far have ended, which is within DEBUGINFOD_MAXTIME.
func (c *Client) Wait() {
	c.mu.Lock()
	begun := slices.Collect(maps.Values(c.downloads))
	c.mu.Unlock()
	for _, d := range begun {
		<-d.done
	}
}
