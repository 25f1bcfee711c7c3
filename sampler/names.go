package sampler

import (
	"fmt"
	"os"
	"strings"

	"github.com/branchd/branchd/internal/perfrecord"
)

// threadNames are by thread id. A sample from a perf ring has none, and its thread may be
// gone by the time that it is read, so they are kept from the records of changes.
type threadNames map[int]string

func (n threadNames) set(thread int, name string) {
	const mostKept = 1 << 16
	if len(n) >= mostKept {
		clear(n)
	}
	n[thread] = name
}

func (n threadNames) follow(c perfrecord.Change, forked bool) {
	if forked {
		n.set(c.Thread, n.of(c.Parent, c.Parent))
	} else if c.Name != "" {
		n.set(c.Thread, c.Name)
	}
}

func (n threadNames) of(pid, thread int) string {
	name, known := n[thread]
	if !known {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", pid, thread)) // else it has none
		name = strings.TrimSuffix(string(text), "\n")
		n.set(thread, name)
	}
	return name
}
