package spool

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/branchd/branchd/internal/export"
)

const (
	// version is that of a spool file. A daemon leaves files of other versions alone.
	version = 1
	suffix  = ".v1.json"
	// maxInMemory bounds the parts that wait in memory because the disk would not take them.
	maxInMemory = 16 << 20
)

// A Part is one push, and the content of a spool file.
type Part struct {
	Version int `json:"version"`
	// ID is a UUID. It stays the same when the part is sent again.
	ID      string            `json:"id"`
	Start   time.Time         `json:"start"`
	PID     int               `json:"pid"`
	Labels  map[string]string `json:"labels"`
	Profile []byte            `json:"profile"` // gzipped pprof
	// Program is absent from the files of earlier releases.
	export.Program
}

func newID() string {
	b := make([]byte, 16)
	_, _ = rand.Read(b)                         // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // version 4, variant 1
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// A queue holds parts, a file each. It is safe for concurrent use.
type queue struct {
	dir     string
	metrics *export.Metrics

	mu             sync.Mutex
	entries        []*entry // in the order of sending
	size, inMemory int64
}

type entry struct {
	name string
	size int64
	// content is nil once it is on disk.
	content []byte
	// deniedBy is the target that must not get it again, or nil. It belongs to the goroutine that sends.
	deniedBy *target
}

func openQueue(dir string, m *export.Metrics) (*queue, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir) // by name, and so by age
	q := &queue{dir: dir, metrics: m}
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Mode().IsRegular() && strings.HasSuffix(file.Name(), suffix) {
			q.append(&entry{name: file.Name(), size: export.OnDisk(info.Size())})
		} else if strings.HasPrefix(file.Name(), ".branchd-") { // a kill cut its writing short
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	return q, err
}

// append and remove are called with the lock.
func (q *queue) append(e *entry) {
	q.entries = append(q.entries, e)
	q.size += e.size
	q.inMemory += int64(len(e.content))
	q.publish()
}

func (q *queue) remove(e *entry) (found bool) {
	i := slices.Index(q.entries, e)
	if i < 0 {
		return false
	}
	q.entries = slices.Delete(q.entries, i, i+1)
	q.size -= e.size
	q.inMemory -= int64(len(e.content))
	q.publish()
	return true
}

func (q *queue) publish() {
	q.metrics.Spooled.Set(float64(len(q.entries)))
	q.metrics.SpoolBytes.Set(float64(q.size))
}

var errSpoolFull = errors.New("the spool is full, so its oldest profiles are dropped: bring the receiver back, or raise --spool-size")

// add queues a part. If the disk fails, the part waits in memory, and nothing that is on disk makes way for it.
func (q *queue) add(p Part, limit int64) error {
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	e := &entry{name: fmt.Sprintf("%020d-%s%s", time.Now().UnixNano(), p.ID[:8], suffix), size: export.OnDisk(int64(len(content)))}
	if err = q.write(e.name, content); err != nil {
		q.metrics.WriteFailures.Inc()
		e.content = content
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil && (q.inMemory+e.size > maxInMemory || q.size+e.size > limit) {
		q.metrics.Dropped.WithLabelValues("disk").Inc()
		return err
	}
	q.append(e)
	for q.size > limit && len(q.entries) > 1 {
		q.delete(q.entries[0])
		q.metrics.Dropped.WithLabelValues("spool_full").Inc()
		err = errSpoolFull
	}
	return err
}

func (q *queue) write(name string, content []byte) error {
	return export.WriteFile(filepath.Join(q.dir, name), content)
}

// settle moves to the disk what waits in memory, and returns how many parts it could not.
// It is for the goroutine that adds.
func (q *queue) settle() (left int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.inMemory == 0 {
		return 0
	}
	for _, e := range q.entries {
		switch {
		case e.content == nil:
		case left > 0 || q.write(e.name, e.content) != nil:
			left++
		default:
			q.inMemory -= int64(len(e.content))
			e.content = nil
		}
	}
	return left
}

var errDamaged = errors.New("it is damaged")

// read takes a file that is far larger than any part for damaged, or it would end each daemon that came to it.
func (q *queue) read(name string) ([]byte, error) {
	const largest = 32 << 20
	path := filepath.Join(q.dir, name)
	if info, err := os.Stat(path); err == nil && info.Size() > largest {
		return nil, errDamaged
	}
	return os.ReadFile(path)
}

// first returns the entry that is next for a target, or nil, and its part.
func (q *queue) first(to *target) (e *entry, p Part, err error) {
	q.mu.Lock()
	i := slices.IndexFunc(q.entries, func(e *entry) bool { return e.deniedBy != to })
	if i < 0 {
		q.mu.Unlock()
		return nil, p, nil
	}
	e = q.entries[i]
	content := e.content
	q.mu.Unlock()
	if content == nil {
		if content, err = q.read(e.name); err != nil {
			return e, p, err
		}
	}
	if json.Unmarshal(content, &p) != nil || p.Version != version || len(p.Profile) == 0 {
		return e, p, errDamaged
	}
	return e, p, nil
}

// done takes an entry out, and reports whether it was still there.
func (q *queue) done(e *entry) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.delete(e)
}

func (q *queue) delete(e *entry) bool {
	_ = os.Remove(filepath.Join(q.dir, e.name)) // at worst the next daemon sends it again
	return q.remove(e)
}

// postpone moves an entry to the end.
func (q *queue) postpone(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.remove(e) {
		q.append(e)
	}
}
