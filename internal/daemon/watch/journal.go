package watch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

// entryName is that of an empty file, which even a full disk mostly has room for. It holds
// the format's version, the pid, the process's start, and the boot. Nothing is synced:
// whatever loses the entry ends the process too.
const entryName = "v1_%d_%d_%s"

// A Journal is a folder that lists the processes whose counters the daemon has switched on.
type Journal struct {
	dir, boot string
	mu        sync.Mutex
	leases    map[discover.ID]int
}

// OpenJournal makes the folder if it is missing.
func OpenJournal(dir string) (*Journal, error) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // where it is hidden, the start alone must do
	j := &Journal{dir: dir, boot: cmp.Or(strings.TrimSpace(string(boot)), "unknown"), leases: map[discover.ID]int{}}
	return j, os.MkdirAll(dir, 0o700)
}

func (j *Journal) path(id discover.ID) string {
	return filepath.Join(j.dir, fmt.Sprintf(entryName, id.PID, id.Started, j.boot))
}

func (j *Journal) add(id discover.ID) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.leases[id]++
	return os.WriteFile(j.path(id), nil, 0o600)
}

// drop undoes add.
func (j *Journal) drop(id discover.ID) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.leases[id]--; j.leases[id] == 0 {
		delete(j.leases, id)
		_ = os.Remove(j.path(id)) // an entry too many costs only a look at the next start
	}
}

// Recover switches off, in the processes that an earlier daemon listed, the counters that
// nobody holds or has pinned. It calls report for each that it switched or could not.
func (j *Journal) Recover(report func(pid int, err error)) error {
	entries, err := os.ReadDir(j.dir)
	var all sync.WaitGroup
	turns := make(chan struct{}, 4) // a process that will not stop takes seconds
	for _, entry := range entries {
		var id discover.ID
		var boot string
		if _, err := fmt.Sscanf(strings.ReplaceAll(entry.Name(), "_", " "), strings.ReplaceAll(entryName, "_", " "), &id.PID, &id.Started, &boot); err != nil {
			continue
		}
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			var switched bool
			var err error
			if boot == j.boot {
				switched, err = switchOff(id)
			}
			if switched || err != nil {
				report(id.PID, err)
			}
			if err == nil {
				_ = os.Remove(filepath.Join(j.dir, entry.Name())) // as in drop
			}
		})
	}
	all.Wait()
	return err
}

func switchOff(id discover.ID) (switched bool, err error) {
	p, err := id.Open()
	if err != nil {
		return false, nil // it has ended
	}
	defer p.Close()
	all, err := record.OpenCounters(p)
	err = cmp.Or(all.Each(func(counters *engine.Counters) error {
		status, err := counters.Status()
		if err == nil && record.Abandoned(status) {
			switched, err = true, counters.Recover()
		}
		return err
	}), err)
	all.Close()
	if errors.Is(err, engine.ErrNotPrepared) || errors.Is(err, process.ErrExited) {
		return false, nil
	}
	return switched, err
}
