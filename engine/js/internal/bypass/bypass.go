// Package bypass finds the files that may have run without counters in a run, so that their
// zeros do not read "never ran". It trusts no loader: it goes by the programs that were seen
// to start, and by the texts that the runtimes compiled.
package bypass

import (
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/sourcemap"
)

// Evidence gathers what the processes of a run have noted. The zero value is empty,
// and it is safe for concurrent use.
type Evidence struct {
	mutex sync.Mutex
	// names holds the names and paths under which code ran without counters.
	names map[string]bool
	// texts holds the pieces of each stray text, by its hash.
	texts      map[uint64][]uint64
	incomplete bool
	// IdlePIDs has those given to Idle. It is for after the last process has ended.
	IdlePIDs []int
}

// Uncounted records that the file of that name or path ran without counters.
func (e *Evidence) Uncounted(name string) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.names == nil {
		e.names = map[string]bool{}
	}
	e.names[name] = true
}

// Stray records code that ran without counters, and what the program called it, if anything.
func (e *Evidence) Stray(name, code string) {
	// A bundler names a file's text or address by a query.
	if name, query, _ := strings.Cut(name, "?"); name != "" && query == "" {
		e.Uncounted(plainName(name))
	}
	e.addText(code)
	if link, found := sourcemap.FindLink([]byte(code)); found && link.Inline() {
		data, _ := link.Data() // what is damaged does not parse
		if m, err := sourcemap.Parse(data); err == nil {
			for _, source := range m.Sources {
				if source.Content != nil {
					e.addText(*source.Content)
				} else {
					e.Uncounted(plainName(source.URL))
				}
			}
		}
	}
}

// plainName gives the path, or the name within the project, for which a script's name stands.
func plainName(name string) string {
	if u, err := url.Parse(name); err == nil && u.Scheme == "file" {
		return u.Path
	}
	if _, rest, found := strings.Cut(name, "/./"); found && strings.HasPrefix(name, "webpack") {
		return rest
	}
	return filepath.Clean(name)
}

func (e *Evidence) addText(code string) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	id := hashOf(code)
	if _, known := e.texts[id]; known {
		return
	}
	if e.texts == nil {
		e.texts = map[uint64][]uint64{}
	}
	e.texts[id] = slices.AppendSeq(slices.Collect(maps.Keys(piecesOf(code))), maps.Keys(landmarksOf(code)))
}

// Incomplete records that a process could not note all that it ran.
func (e *Evidence) Incomplete() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.incomplete = true
}

// Idle records a process that ran nothing unless it handed its counters over.
func (e *Evidence) Idle(pid int) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.IdlePIDs = append(e.IdlePIDs, pid)
}

// Bypassed returns those of the files that may have run uncounted, and a note on those
// that skipped does not explain already. It is for after the last process has ended.
func (e *Evidence) Bypassed(files []branch.File, skipped func(*branch.File) bool) (short []*branch.File, notes branch.Notes) {
	copied := copiedInto(e.texts, files)
	var names []string
	for i := range files {
		file := &files[i]
		hasCode := len(file.Lines) > 0 || slices.ContainsFunc(file.Functions, func(f branch.Function) bool { return !f.TopLevel })
		if IsScript(file) && hasCode && (e.incomplete || e.names[file.Name] || e.names[file.Path] || copied[i]) {
			if short = append(short, file); !skipped(file) {
				names = append(names, file.Name)
			}
		}
	}
	const how = "through eval, a plugin, a build without a source map or a loader that branchd does not know"
	switch names = slices.Compact(names); {
	case len(names) == 0:
	case e.incomplete:
		notes = branch.Notes{branch.RanUncounted.Notef("a process ran code that branchd could neither count nor keep track of, as its preload failed or ran out of room, so JavaScript counts are lower bounds")}
	case len(names) == 1:
		notes = branch.Notes{branch.RanUncounted.Notef("%s may have run uncounted, %s, so its counts are lower bounds", names[0], how)}
	default:
		notes = branch.Notes{branch.RanUncounted.Notef("%s and %d more files may have run uncounted, %s, so their counts are lower bounds", names[0], len(names)-1, how)}
	}
	return short, notes
}

// IsScript tells this engine's files from those of another in the same run.
func IsScript(file *branch.File) bool { return !strings.HasSuffix(file.Name, ".go") }
