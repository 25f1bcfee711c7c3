package live

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/branchd/branchd/branch"
)

// The records of loader/scripts/notes.cjs. A reader that does not know them passes over them.
const (
	uncountedRecord  = 16 // the name or path of a file that ran in a form without counters
	enteredRecord    = 17 // the path of a file that the runtime asked for
	strayRecord      = 18 // a name, a NUL, and code that is not known to be a file's
	incompleteRecord = 19
	excusedRecord    = 20 // in decimal, the pid of a process that need not hand over
)

// A Witness is told what a process has noted of code that may have got past its loader.
type Witness interface {
	// Uncounted is given the name or path of a file that ran without counters.
	Uncounted(name string)
	// Stray is given code that ran, and what the program called it, if anything.
	Stray(name, code string)
	// Incomplete says that any file may have run without counters or a note.
	Incomplete()
	// Excuse is given a process that ran nothing unless it handed its counters over.
	Excuse(pid int)
}

// Testify tells w of a region's notes. counted holds the files that have counters in that region.
func Testify(region io.ReaderAt, counted []branch.File, w Witness) error {
	h, err := readHead(region)
	if err != nil {
		return err
	}
	hasCounters := map[string]bool{}
	for _, file := range counted {
		hasCounters[file.Path] = true
	}
	for in := newRecordReader(region, int64(h.Used)); ; {
		switch rec, content, err := in.next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errDamaged
		case rec.Kind == uncountedRecord, rec.Kind == enteredRecord && !hasCounters[string(content)]:
			w.Uncounted(string(content))
		case rec.Kind == strayRecord:
			name, code, _ := strings.Cut(string(content), "\x00")
			w.Stray(name, code)
		case rec.Kind == incompleteRecord:
			w.Incomplete()
		case rec.Kind == excusedRecord:
			pid, _ := strconv.Atoi(string(content)) // no process is 0
			w.Excuse(pid)
		}
	}
}

// doubtUncounted makes lower bounds of the counts of each file that also ran without counters.
func (r *reading) doubtUncounted(files []branch.File) {
	for i := range files {
		if r.uncounted[files[i].Name] || r.uncounted[files[i].Path] {
			files[i].MarkPartial()
		}
	}
}
