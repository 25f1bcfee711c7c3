package handover

import (
	"fmt"
	"os"
	"path"
	"sync"
	"syscall"

	"github.com/branchd/branchd/branch"
)

// A Program is what an engine can tell of an executable file.
type Program struct {
	// HandsOver says that it sends a region as it starts, if it can.
	HandsOver bool
	// OnlyIfGenerates says that it runs none of the user's code unless it generates machine code.
	OnlyIfGenerates bool
	// Own says that it is worth a note even if none of its files were counted elsewhere.
	Own bool
	// Holds reports whether it may have code of a file.
	Holds func(*branch.File) bool
	// Why and Remedy are for the note, if it runs uncounted.
	Why, Remedy string
}

// A startLog lists the programs that were seen to start, and the processes that were heard from.
type startLog struct {
	mutex    sync.Mutex
	programs map[fileVersion]*Program
	starts   []start
	// idle holds, by pid, the start of a program that has yet to generate code.
	idle map[int]start
	// started counts by pid the starts of programs that hand over, and heard the greetings.
	started, heard map[int]int
}

type start struct {
	pid     int
	path    string
	program *Program
}

// A fileVersion tells a file from a later one that has taken its inode. It is zero if there is no file.
type fileVersion struct {
	device, inode uint64
	changed       syscall.Timespec
}

func newStartLog() *startLog {
	return &startLog{programs: map[fileVersion]*Program{}, idle: map[int]start{}, started: map[int]int{}, heard: map[int]int{}}
}

func (r *startLog) hear(pid int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.heard[pid]++
}

func (r *startLog) has(pid int) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.started[pid] > 0
}

// Started records that a process of the run is running a program, whose file may be nil.
func (c *Collector) Started(pid int, path string, file *os.File) {
	if c.kind.Identify == nil {
		return
	}
	var version fileVersion
	if info, err := file.Stat(); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		version = fileVersion{stat.Dev, stat.Ino, stat.Ctim}
	}
	r := c.log
	r.mutex.Lock()
	defer r.mutex.Unlock()
	program, known := r.programs[version]
	if !known {
		program = c.kind.Identify(file)
		r.programs[version] = program
	}
	switch delete(r.idle, pid); {
	case program == nil:
	case program.OnlyIfGenerates:
		r.idle[pid] = start{pid, path, program}
	default:
		r.add(start{pid, path, program})
	}
}

// Generates records that the program last started in a process generates machine code.
func (c *Collector) Generates(pid int) {
	r := c.log
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if s, found := r.idle[pid]; found {
		delete(r.idle, pid)
		r.add(s)
	}
}

func (r *startLog) add(s start) {
	if r.starts = append(r.starts, s); s.program.HandsOver {
		r.started[s.pid]++
	}
}

// Ignore is given processes that ran none of the user's code if they handed nothing over, such as one killed as it started.
func (c *Collector) Ignore(pids []int) {
	for _, pid := range pids {
		c.log.hear(pid)
	}
}

// Uncounted is for after Finish. It returns those of the run's files that a process which
// handed nothing over may have run, and notes that name such processes.
func (c *Collector) Uncounted(files []branch.File) (short []*branch.File, notes branch.Notes) {
	const maxNotes = 5
	for _, starts := range c.log.missed() {
		program, before := starts[0].program, len(short)
		for i := range files {
			if program.Holds(&files[i]) {
				short = append(short, &files[i])
			}
		}
		who, effect := nameProcess(starts[0].pid, starts[0].path), ""
		if len(starts) > 1 {
			who += fmt.Sprintf(" and %d more like it", len(starts)-1)
		}
		if len(short) > before {
			effect = ", so the counts of its code are lower bounds"
		}
		if effect != "" || program.Own {
			notes = append(notes, branch.RanUncounted.Notef("%s ran uncounted%s: %s", who, effect, program.Why).Fix(program.Remedy))
		}
	}
	if more := len(notes) - maxNotes; more > 0 {
		notes = append(notes[:maxNotes], branch.RanUncounted.Notef("%d more programs ran uncounted", more))
	}
	return short, notes
}

// missed returns the starts that no greeting answers, by program.
func (r *startLog) missed() (byProgram [][]start) {
	index := map[*Program]int{}
	for _, s := range r.starts {
		if s.program.HandsOver && r.heard[s.pid] >= r.started[s.pid] {
			continue
		}
		if _, known := index[s.program]; !known {
			index[s.program], byProgram = len(byProgram), append(byProgram, nil)
		}
		byProgram[index[s.program]] = append(byProgram[index[s.program]], s)
	}
	return byProgram
}

func nameProcess(pid int, program string) string {
	if program == "" {
		return fmt.Sprint("process ", pid)
	}
	return fmt.Sprintf("process %d (%q)", pid, path.Base(program))
}
