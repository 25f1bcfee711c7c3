package live

import (
	"io"
	"strconv"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/js/internal/bypass"
)

// The records of loader/scripts/notes.cjs. A reader that does not know them passes over them.
const (
	uncountedRecord  = 16 // the name or path of a file that ran in a form without counters
	enteredRecord    = 17 // the path of a file that the runtime asked for
	strayRecord      = 18 // a name, a NUL, and code that is not known to be a file's
	incompleteRecord = 19
	idleRecord       = 20 // in decimal, the pid of a process that need not hand over
)

// ReadNotes adds to e what a process has noted of code that may have got past its loader.
// counted holds the files that have counters in that region.
func ReadNotes(region io.ReaderAt, counted []branch.File, e *bypass.Evidence) error {
	h, err := readHead(region)
	if err != nil {
		return err
	}
	hasCounters := map[string]bool{}
	for _, file := range counted {
		hasCounters[file.Path] = true
	}
	return records(region, h, func(rec record, content []byte) {
		switch {
		case rec.Kind == uncountedRecord, rec.Kind == enteredRecord && !hasCounters[string(content)]:
			e.Uncounted(string(content))
		case rec.Kind == strayRecord:
			name, code, _ := strings.Cut(string(content), "\x00")
			e.Stray(name, code)
		case rec.Kind == incompleteRecord:
			e.Incomplete()
		case rec.Kind == idleRecord:
			pid, _ := strconv.Atoi(string(content)) // no process is 0
			e.Idle(pid)
		}
	})
}

// markUncounted makes lower bounds of the counts of each file that also ran without counters.
func (r *reading) markUncounted(files []branch.File) {
	for i := range files {
		if r.uncounted[files[i].Name] || r.uncounted[files[i].Path] {
			files[i].MarkPartial()
		}
	}
}
