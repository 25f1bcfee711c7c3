package stacks

import (
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/jit"
	"github.com/branchd/branchd/internal/stacks/lbr"
	"github.com/branchd/branchd/sampler"
)

// A tracker follows the sampler's stream, and so knows at each sample what its
// addresses meant. Only the sampler calls it, but for the time of a cut.
type tracker struct {
	// roots are the attached processes, by pid. There are none for a launched command, or in a replay.
	roots  map[int]*root
	execed chan struct{}
	spaces map[int]*space // by pid
	files  *files
	// ended have ended since the last sweep, and doomed before it.
	ended, doomed []*space
	swept         time.Time
	count         atomic.Uint64 // of samples, in all windows

	hooks *Hooks
	// Each of these may be nil.
	caller    *caller
	observer  func(*Sample) bool
	prober    Prober
	started   func(pid int, path string, program *os.File)
	generates func(pid int)

	// These are of the window at hand.
	table *table
	tally *lbr.Tally

	// These are of generated code.
	jitQuota             jit.Quota
	unnamed, unnamedJava uint64 // samples
	notes                branch.Notes
	exhausted            bool
}

type root struct {
	*process.Process
	program string // when last looked at
}

func newTracker(o Options) *tracker {
	hooks := o.Hooks.withDefaults()
	files := newFiles(o.Library, hooks)
	files.withLabels, files.symfs, files.continuous = o.Labels, o.Symfs, o.Continuous
	return &tracker{
		roots: map[int]*root{}, execed: make(chan struct{}), spaces: map[int]*space{}, files: files,
		hooks: hooks, observer: o.Observe, prober: o.Probes, started: o.Started, generates: o.Generates,
		table: newTable(files, hooks), tally: lbr.NewTally(),
	}
}

func (t *tracker) close() {
	t.finishProbes(&branch.Samples{})
	for _, s := range t.spaces {
		if s.generated != nil {
			s.generated.names.Close()
			s.generated = nil
		}
	}
	t.files.close()
}

func (t *tracker) space(pid int) *space {
	s := t.spaces[pid]
	if s == nil {
		s = &space{pid: pid, threads: uncounted, stale: true}
		t.spaces[pid] = s
	}
	return s
}

// withProcess calls use with a handle on the process, or with nil if it is gone or not the caller's.
func (t *tracker) withProcess(pid int, use func(*process.Process)) {
	if r := t.roots[pid]; r != nil {
		use(r.Process)
		return
	}
	p, err := process.Open(pid)
	if err == nil {
		defer p.Close()
		p = t.caller.lend(p)
	}
	use(p)
}

func (t *tracker) Map(pid int, m process.Mapping) {
	s := t.space(pid)
	if s.justExeced { // the first mapping is the program itself
		s.justExeced = false
		s.tool = len(t.roots) == 0 && t.hooks.IsTool(m.Path, s.tool)
		s.branchd = len(t.roots) == 0 && isBranchd(m.Path)
		t.noteProgram(s, m)
	}
	if s.tool {
		return
	}
	if m = t.original(s, m); t.tellsOfGenerated(s, m) {
		return
	}
	if t.files.needsOpening(m) {
		t.withProcess(pid, func(p *process.Process) { t.files.open(p, m) })
	}
	s.insert(t.files.mapping(m))
	s.forgetCopy(m)
}

// tellsOfGenerated looks at each mapping, and reports whether it only announces a file of names.
func (t *tracker) tellsOfGenerated(s *space, m process.Mapping) bool {
	if isGenerated(m) && !t.hooks.MayBeCopy(m) {
		t.noteGenerating(s)
		t.generatedIn(s)
	}
	kind := jit.Announces(m, t.hooks.CodeLog, t.hooks.CodeDump)
	if kind != jit.NoNames {
		t.generatedIn(s).names.Announce(m, kind)
	}
	return kind != jit.NoNames
}

func (t *tracker) Fork(parent, child int) {
	from := t.spaces[parent]
	if old := t.spaces[child]; old != nil && parent != child { // its exit was missed
		t.endGenerated(old)
	}
	switch {
	case parent == child:
		t.space(child).threads++
		t.noteThread(t.space(child))
	case from == nil:
		t.spaces[child] = &space{pid: child, threads: 1, stale: true}
	default:
		t.spaces[child] = &space{pid: child, threads: 1, stale: from.stale, tool: from.tool, mappings: slices.Clone(from.mappings)}
	}
}

func (t *tracker) Exec(pid int) {
	s := t.space(pid)
	t.endGenerated(s)
	*s = space{pid: pid, threads: 1, justExeced: true, tool: s.tool}
	if t.roots[pid] != nil {
		select {
		case <-t.execed:
		default:
			close(t.execed)
		}
	}
}

func (t *tracker) Exit(pid int) {
	s := t.spaces[pid]
	if s == nil || t.roots[pid] != nil {
		return
	}
	if s.threads--; s.threads != 0 {
		return
	}
	t.endGenerated(s)
	s.mappings = nil
	// It is kept for a while, so that the samples of its end are still known to be a tool's.
	if t.ended = append(t.ended, s); time.Since(t.swept) > time.Second {
		t.sweep()
	}
}

// sweep forgets the processes that had ended by the last sweep, and the files that only they mapped.
func (t *tracker) sweep() {
	for _, s := range t.doomed {
		if t.spaces[s.pid] == s {
			t.endGenerated(s)
			delete(t.spaces, s.pid)
		}
	}
	t.doomed, t.ended, t.swept = t.ended, nil, time.Now()
	t.files.sweep(maps.Values(t.spaces))
}

func (t *tracker) Gap() {
	for _, s := range t.spaces {
		s.stale = true
	}
	// While the process is known to be there, which it may not be at its next sample.
	for pid, r := range t.roots {
		s := t.space(pid)
		if program, _ := r.Readlink("exe"); program != r.program {
			r.program, s.readTook = program, 0 // neither the start nor an exec can wait
		}
		t.refresh(s, false)
	}
}

// refresh brings a stale space up to date. Reading /proc holds the target's mmap
// lock, so it gets 0.2% of the time, or 2% while samples fall in unknown memory.
func (t *tracker) refresh(s *space, urgent bool) {
	pause := 500 * s.readTook
	if urgent {
		pause /= 10
	}
	if s.stale && time.Since(s.readAt) >= min(pause, 5*time.Second) {
		_ = t.reread(s) // a process that has exited keeps the mappings last seen
	}
}

// reread takes a space's mappings from /proc.
func (t *tracker) reread(s *space) (err error) {
	t.withProcess(s.pid, func(p *process.Process) {
		s.stale = false
		if p == nil {
			err = process.ErrExited
			return
		}
		start := time.Now()
		var current []process.Mapping
		current, err = p.Mappings()
		s.readAt, s.readTook = start, time.Since(start)
		for _, m := range current {
			if m = t.original(s, m); t.tellsOfGenerated(s, m) {
				continue
			}
			if t.files.needsOpening(m) {
				t.files.open(p, m)
			}
			s.insert(t.files.mapping(m))
		}
	})
	return err
}

func (t *tracker) Sample(sample sampler.Sample) {
	s := t.space(sample.PID)
	if s.branchd {
		s.branchd = false
		t.withProcess(s.pid, func(p *process.Process) { s.own = t.isOwnCommand(p) })
	}
	if s.tool || s.own || !t.vet(s, &sample) {
		return
	}
	// Until its program is mapped, a process has the old one's registers.
	if s.justExeced {
		sample.Stack = nil
	}
	t.followSpace(s, &sample)
	t.refresh(s, len(sample.Stack) > 0 && s.find(sample.Stack[0]) == nil)
	t.finishWalk(s, &sample)
	t.leaveCopies(s, sample.Stack)
	if sample, keep := t.observe(s, sample); keep {
		t.add(s, sample, Weight{})
	}
}

// followSpace notices an exec of which there was no record.
func (t *tracker) followSpace(s *space, sample *sampler.Sample) {
	if sample.Space == nil || len(sample.Stack) == 0 {
		return
	}
	if s.unwinder != nil && sample.Space.Succeeds(s.unwinder) {
		t.Exec(s.pid)
		s.justExeced, s.stale, s.threads = false, true, uncounted
	}
	s.unwinder = sample.Space
}

// add counts a sample. Its weight is zero where all samples stand for the same.
func (t *tracker) add(s *space, sample sampler.Sample, weight Weight) {
	if len(sample.Branches) > 0 {
		t.tally.Add(&codeSpace{tracker: t, space: s}, sample.Branches)
	}
	switch {
	case sample.Trigger == sampler.ByTime:
		if t.table.add(s, &sample, weight) {
			t.count.Add(1)
		}
	case sample.Trigger == sampler.ByMisses && len(sample.Stack) > 0:
		t.tally.AddMiss(&codeSpace{tracker: t, space: s}, sample.Stack[0])
	}
}
