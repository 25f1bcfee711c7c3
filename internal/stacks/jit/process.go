package jit

import (
	"math"
	"os"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// A Host gives access to the process whose code is named.
type Host interface {
	// WithProcess calls use with a handle on the process, or with nil if it is gone.
	WithProcess(use func(*process.Process))
	// Open opens a regular file inside the process's root.
	Open(path string) (*os.File, error)
	// TakeLog gives away a Log or a KeptDump that the process has handed over, or returns nil.
	TakeLog(process.FileID) *os.File
	// BytecodeSizes returns the content of BytecodeSizesSymbol in the process's V8, or nil.
	BytecodeSizes() []byte
}

// A source is a history of a process's code.
type source interface {
	// advance replays it up to a time, and reports whether it knows that time.
	advance(Time) bool
	find(process.Address) Spot
}

const (
	endOfTime = math.MaxUint64
	// searchInterval is how often files that were missing are looked for again.
	searchInterval = time.Second
	maxAnnounced   = 64
)

// A Process is the generated code of one process, from one exec to the next. It is
// not safe for concurrent use.
type Process struct {
	host     Host
	account  *account
	identity identity

	announced []announcement
	unopened  []announcement
	searched  time.Time
	files     []*os.File

	log     *v8Log
	dump    *jitDump
	perfMap *perfMap
	current []source // those that know the time in hand, best first
	// transformed is set once a script's lines have proved not to be its file's.
	transformed bool
}

// New begins to follow a process.
func New(host Host, quota *Quota) *Process {
	p := &Process{host: host, account: &account{Quota: quota}}
	host.WithProcess(func(target *process.Process) {
		if target != nil {
			p.identity, _ = identify(target) // without it there is no perf map
		}
	})
	return p
}

type announcement struct {
	process.Mapping
	kind Kind
}

// Announce takes a mapping that Announces has recognized. It opens the file at once, so
// that the names outlive the process.
func (p *Process) Announce(mapping process.Mapping, kind Kind) {
	m := announcement{mapping, kind}
	if slices.Contains(p.announced, m) || len(p.announced) == maxAnnounced {
		return
	}
	p.announced = append(p.announced, m)
	if !p.open(m) {
		p.unopened = append(p.unopened, m)
	}
}

func (p *Process) open(m announcement) bool {
	if p.account.files >= maxFiles {
		return false
	}
	var file *os.File
	if m.kind != Dump {
		file = p.host.TakeLog(m.File)
	}
	if file == nil {
		p.host.WithProcess(func(target *process.Process) { file, _ = openAnnounced(target, m.Mapping) })
	}
	if file == nil {
		return false
	}
	p.keep(file)
	switch {
	case m.kind == Log:
		// Each log ends before the next begins.
		if l := newV8Log(file, p.account); p.log == nil || l.ended == 0 || p.log.ended < l.ended {
			p.log = l
		}
	case m.kind == KeptDump || p.dump == nil: // the addon's copy takes the place of Bun's file
		p.dump = newJITDump(file, p.account)
	}
	return true
}

func (p *Process) keep(file *os.File) {
	p.files = append(p.files, file)
	p.account.files++
}

func (p *Process) search() {
	p.searched = time.Now()
	p.unopened = slices.DeleteFunc(p.unopened, p.open)
	if p.perfMap != nil && p.perfMap.rewritten() {
		p.perfMap.rewind()
	}
	if p.perfMap != nil || p.identity.ownPID == 0 || p.account.files >= maxFiles {
		return
	}
	if file, size, ok := p.identity.openPerfMap(p.host); ok {
		p.keep(file)
		p.perfMap = newPerfMap(file, size, p.account)
	}
}

// Advance moves to the time of a sample. Times must not fall.
func (p *Process) Advance(now Time) {
	defer p.account.timed()()
	p.current = p.current[:0]
	if p.log != nil && p.log.advance(now) {
		p.current = append(p.current, p.log)
		return
	}
	if time.Since(p.searched) > searchInterval {
		p.search()
	}
	p.advanceForeign(now)
}

func (p *Process) advanceForeign(now Time) {
	if p.dump != nil && p.dump.advance(now) {
		p.current = append(p.current, p.dump)
	}
	if p.perfMap != nil && p.perfMap.advance(now) {
		p.current = append(p.current, p.perfMap)
	}
}

// Find returns the code that is at an address now.
func (p *Process) Find(address process.Address) Spot {
	for _, s := range p.current {
		if spot := s.find(address); spot.Code != nil {
			return spot
		}
	}
	return Spot{}
}

// Interpreted returns the bytecode that a frame runs now, if V8's interpreter made it.
// liveOffset is the interpreter's register for the innermost frame, and else 0.
func (p *Process) Interpreted(frame InterpreterFrame, liveOffset uint64) Spot {
	if len(p.current) == 0 || p.current[0] != source(p.log) {
		return Spot{}
	}
	return p.log.interpreted(frame, liveOffset)
}

// V8Address returns an address in the process's V8, or 0 if the addon keeps no log.
func (p *Process) V8Address() process.Address {
	if p.log == nil {
		return 0
	}
	return p.log.v8Address
}

// HasNames reports whether any source of names was found.
func (p *Process) HasNames() bool { return len(p.current) > 0 }

// CatchUp reads what was written late, for FindLate. Node buffers its jitdump, and
// some runtimes write their perf map only as they end.
func (p *Process) CatchUp() {
	defer p.account.timed()()
	p.search()
	p.current = p.current[:0]
	p.advanceForeign(endOfTime)
}

// FindLate returns the code that was at an address at a time when Find knew of none.
func (p *Process) FindLate(address process.Address, then Time) Spot {
	if spot := p.Find(address); spot.Code != nil && spot.Code.since <= then {
		return spot
	}
	return Spot{}
}

// Frames returns the frames at a spot, innermost first.
func (p *Process) Frames(spot Spot) []branch.Frame {
	defer p.account.timed()()
	switch {
	case spot.Code == nil:
		return nil
	case spot.Code.log == nil:
		return []branch.Frame{parseName(spot.Code.name).Frame}
	case p.account.left():
		return p.v8Frames(spot)
	}
	return nil
}

// Notes says which names were missing.
func (p *Process) Notes() (notes branch.Notes) {
	if p.log != nil && p.log.stale {
		notes = append(notes, branch.JITNamesMissing.Notef("later samples lack JavaScript names, as the log of Node's code reached its %d MiB", maxLog>>20).Fix("switch counters off and on, or use a shorter window"))
	}
	if p.log != nil && p.log.v8Version == 0 {
		notes = append(notes, branch.JITNamesMissing.Notef("JavaScript frames lack lines, and interpreted ones names, as branchd does not know this build of V8").Fix("use an official Node 20, 22, 24 or 26"))
	}
	if p.log != nil && p.log.unlisted {
		notes = append(notes, branch.JITNamesMissing.Notef("JavaScript that was compiled before counters went on lacks names, as this build of Node could list it only by stalling for a walk of its whole heap").Fix("use an official Node 20, 22, 24 or 26, or run `branchd counters on` as the process starts"))
	}
	if p.dump != nil && p.dump.stale {
		notes = append(notes, branch.JITNamesMissing.Notef("later samples lack JavaScript names, as the log of Bun's code reached its 64 MiB").Fix("restart the process"))
	}
	if p.transformed {
		notes = append(notes, branch.JITNamesMissing.Notef("some JavaScript frames have no lines, and so their outcomes no time, as their code was transformed in memory or its file has changed"))
	}
	if p.account.spent {
		notes = append(notes, branch.JITNamesMissing.Notef("some JIT code is unnamed, as its names took over %d MiB or %v to read", maxBytes>>20, maxTime))
	}
	return notes
}

// Unread reports whether a file of names was announced that could not be opened, and that no other stands in for.
func (p *Process) Unread() bool {
	return p.perfMap == nil && slices.ContainsFunc(p.unopened, func(m announcement) bool {
		return m.kind == KeptDump || m.kind == Log && p.log == nil || m.kind == Dump && p.dump == nil
	})
}

// Exhausted reports whether names have run out in a way that a new recording cures,
// if the counters are switched off before it.
func (p *Process) Exhausted() bool { return p.log != nil && p.log.stale || p.account.spent }

// Close lets go of the files.
func (p *Process) Close() {
	for _, file := range p.files {
		file.Close()
	}
	p.account.files -= len(p.files)
	p.account.charge(-p.account.own)
	*p = Process{}
}
