package sampler

import (
	"fmt"
	"os"
	"strings"

	"github.com/branchd/branchd/internal/perfrecord"
)

// threadNames are by thread id. A sample from a perf ring has none, and its thread may be
// gone by the time that it is read, so they are kept from the records of changes.
type threadNames map[int]threadName

type threadName struct {
	text string
	// guessed is the name of its process, for if the thread has gone before its own can be read.
	guessed bool
}

func (n threadNames) set(thread int, name threadName) {
	const mostKept = 1 << 16
	if len(n) >= mostKept {
		clear(n)
	}
	n[thread] = name
}

func (n threadNames) follow(c perfrecord.Change, forked bool) {
	if forked {
		n.set(c.Thread, threadName{n.of(c.Parent, c.Parent), true})
	} else if c.Name != "" {
		n.set(c.Thread, threadName{text: c.Name})
	}
}

func (n threadNames) of(pid, thread int) string {
	name, known := n[thread]
	if !known || name.guessed {
		if text, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", pid, thread)); err == nil {
			name.text = strings.TrimSuffix(string(text), "\n")
		}
		n.set(thread, threadName{text: name.text})
	}
	return name.text
}
