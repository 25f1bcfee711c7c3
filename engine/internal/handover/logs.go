package handover

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine/internal/region"
	"github.com/branchd/branchd/internal/process"
)

const (
	// maxCodeLogs bounds those that nobody takes, as when nothing is sampled. The oldest go first.
	maxCodeLogs = 128
	// logPatience is how long a connection that stays silent can hold up TakeLog.
	logPatience = time.Second
)

// codeLogs keeps the memfds in which programs name their generated code, until they are taken.
type codeLogs struct {
	mutex sync.Mutex
	held  []codeLog
}

type codeLog struct {
	id   process.FileID
	file *os.File
}

// TakeLog gives away a log of code that was sent before the call, or returns nil. It is for before Finish.
func (c *Collector) TakeLog(id process.FileID) *os.File {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		// In the order in which a log travels, so that none slips between two looks.
		allHeard := !c.queued(0) && c.arriving.Load() == 0
		if file := c.codeLogs.take(id); file != nil || allHeard || time.Since(start) > logPatience {
			return file
		}
	}
}

// add drops a descriptor that is no sealed memfd. Whoever misses the log says so.
func (l *codeLogs) add(fd int, name string) {
	file, err := region.Adopt(fd, name)
	if err != nil {
		return
	}
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil {
		file.Close()
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.held) == maxCodeLogs {
		l.held[0].file.Close()
		l.held = l.held[1:]
	}
	l.held = append(l.held, codeLog{process.FileID{Device: stat.Dev, Inode: stat.Ino}, file})
}

func (l *codeLogs) take(id process.FileID) *os.File {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i, log := range l.held {
		if log.id == id {
			l.held = slices.Delete(l.held, i, i+1)
			return log.file
		}
	}
	return nil
}

func (l *codeLogs) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, log := range l.held {
		log.file.Close()
	}
	l.held = nil
}
