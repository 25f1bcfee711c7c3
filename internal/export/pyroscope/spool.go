package pyroscope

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

	"github.com/branchd/branchd/internal/atomicfile"
	"github.com/branchd/branchd/internal/daemon/metrics"
)

const (
	// version is that of a spool file. A daemon leaves files of other versions alone.
	version = 1
	suffix  = ".v1.json"
	// maxInMemory bounds the parts that wait in memory because the disk would not take them.
	maxInMemory = 16 << 20
	block       = 4 << 10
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
}

func newID() string {
	b := make([]byte, 16)
	_, _ = rand.Read(b)                         // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // version 4, variant 1
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// A spool is a queue of parts, a file each. It is safe for concurrent use.
type spool struct {
	dir     string
	metrics *metrics.Metrics

	mu             sync.Mutex
	entries        []*entry // in the order of sending
	size, inMemory int64
}

type entry struct {
	name string
	size int64
	// content is nil once it is on disk.
	content []byte
}

func openSpool(dir string, m *metrics.Metrics) (*spool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir) // by name, and so by age
	s := &spool{dir: dir, metrics: m}
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Mode().IsRegular() && strings.HasSuffix(file.Name(), suffix) {
			s.append(&entry{name: file.Name(), size: taken(info.Size())})
		} else if strings.HasPrefix(file.Name(), ".branchd-") { // a kill cut its writing short
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	return s, err
}

func taken(size int64) int64 { return (size + block - 1) / block * block }

// append and remove are called with the lock.
func (s *spool) append(e *entry) {
	s.entries = append(s.entries, e)
	s.size += e.size
	s.inMemory += int64(len(e.content))
	s.publish()
}

func (s *spool) remove(e *entry) (found bool) {
	i := slices.Index(s.entries, e)
	if i < 0 {
		return false
	}
	s.entries = slices.Delete(s.entries, i, i+1)
	s.size -= e.size
	s.inMemory -= int64(len(e.content))
	s.publish()
	return true
}

func (s *spool) publish() {
	s.metrics.Spooled.Set(float64(len(s.entries)))
	s.metrics.SpoolBytes.Set(float64(s.size))
}

var errSpoolFull = errors.New("the spool is full, so its oldest profiles are dropped: bring the receiver back, or raise --spool-size")

// add queues a part. If the disk fails, the part waits in memory, and nothing that is on disk makes way for it.
func (s *spool) add(p Part, limit int64) error {
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	e := &entry{name: fmt.Sprintf("%020d-%s%s", time.Now().UnixNano(), p.ID[:8], suffix), size: taken(int64(len(content)))}
	if err = s.write(e.name, content); err != nil {
		s.metrics.WriteFailures.Inc()
		e.content = content
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && (s.inMemory+e.size > maxInMemory || s.size+e.size > limit) {
		s.metrics.Dropped.WithLabelValues("disk").Inc()
		return err
	}
	s.append(e)
	for s.size > limit && len(s.entries) > 1 {
		s.delete(s.entries[0])
		s.metrics.Dropped.WithLabelValues("spool_full").Inc()
		err = errSpoolFull
	}
	return err
}

func (s *spool) write(name string, content []byte) error {
	file, err := atomicfile.Create(filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	_, _ = file.Write(content) // Commit reports a failure
	return file.Commit()
}

// settle moves to the disk what waits in memory, and returns how many parts it could not.
// It is for the goroutine that adds.
func (s *spool) settle() (left int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inMemory == 0 {
		return 0
	}
	for _, e := range s.entries {
		switch {
		case e.content == nil:
		case left > 0 || s.write(e.name, e.content) != nil:
			left++
		default:
			s.inMemory -= int64(len(e.content))
			e.content = nil
		}
	}
	return left
}

var errDamaged = errors.New("it is damaged")

// read takes a file that is far larger than any part for damaged, or it would end each daemon that came to it.
func (s *spool) read(name string) ([]byte, error) {
	const largest = 32 << 20
	path := filepath.Join(s.dir, name)
	if info, err := os.Stat(path); err == nil && info.Size() > largest {
		return nil, errDamaged
	}
	return os.ReadFile(path)
}

// first returns the entry that is next, or nil, and its part.
func (s *spool) first() (e *entry, p Part, err error) {
	s.mu.Lock()
	if len(s.entries) == 0 {
		s.mu.Unlock()
		return nil, p, nil
	}
	e = s.entries[0]
	content := e.content
	s.mu.Unlock()
	if content == nil {
		if content, err = s.read(e.name); err != nil {
			return e, p, err
		}
	}
	if json.Unmarshal(content, &p) != nil || p.Version != version || len(p.Profile) == 0 {
		return e, p, errDamaged
	}
	return e, p, nil
}

// done takes an entry out, and reports whether it was still there.
func (s *spool) done(e *entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.delete(e)
}

func (s *spool) delete(e *entry) bool {
	_ = os.Remove(filepath.Join(s.dir, e.name)) // at worst the next daemon sends it again
	return s.remove(e)
}

// postpone moves an entry to the end.
func (s *spool) postpone(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.remove(e) {
		s.append(e)
	}
}
