package process

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A Pause is a process while none of its code runs, or none that is behind its gate.
type Pause struct {
	// Threads are those that were stopped.
	Threads []Thread
	// Gated says that the rest were left alone.
	Gated bool

	tracer *tracer
	seized map[int]bool
}

// Progress must be called every second or so. Otherwise the kernel takes branchd to be stuck, and kills it.
func (s *Pause) Progress() { s.tracer.progress() }

// Read reads the process's memory up to the first page that it could not read itself, and returns how much that was.
func (s *Pause) Read(into []byte, at Address) int {
	local := unix.Iovec{Base: &into[0]}
	local.SetLen(len(into))
	n, _ := unix.ProcessVMReadv(s.Threads[0].ID, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(at), Len: len(into)}}, 0) // a failure reads nothing
	return max(n, 0)
}

// Held is what pauses took from a process.
type Held struct {
	// Wall runs from when the gate was shut, or the first thread interrupted, to when the last went on.
	Wall time.Duration
	// Stopped adds up how long each thread was stopped. One that waits for a CPU to stop on loses nothing yet.
	Stopped time.Duration
}

// Plus adds up two pauses.
func (h Held) Plus(other Held) Held { return Held{h.Wall + other.Wall, h.Stopped + other.Stopped} }

// WhilePaused stops every thread or, given a gate, those that are awake. It calls work as
// their tracer, and lets them go on. It returns how long the process was held, over all
// attempts. A process that was stopped stays stopped.
func (p *Process) WhilePaused(gate *Gate, work func(*Pause) error) (held Held, err error) {
	p.pausing.Lock()
	defer p.pausing.Unlock()
	if gate != nil && p.ids.nested {
		if err := p.ids.learn(p); err != nil {
			return held, err
		}
	}
	err = retrying(func(patience time.Duration) error {
		return p.trace(func(t *tracer) error {
			s := &Pause{tracer: t, seized: map[int]bool{}}
			// Some kernels let only the main thread's tracer write to code.
			if _, err := s.seize([]int{p.pid}); err != nil {
				return err
			}
			start := time.Now()
			defer func() {
				end := time.Now()
				held.Wall += end.Sub(start)
				for _, thread := range s.Threads {
					held.Stopped += end.Sub(thread.lastRan)
				}
			}()
			return s.hold(gate, patience, work)
		})
	})
	return held, err
}

func (s *Pause) hold(gate *Gate, patience time.Duration, work func(*Pause) error) (err error) {
	defer func() {
		for _, thread := range s.Threads {
			thread.resume()
		}
	}()
	var awake []int
	if gate != nil && gate.shut() {
		defer gate.open()
		awake, s.Gated = gate.Awake()
	}
	if s.Gated {
		err = s.stopSome(awake, patience)
	} else {
		err = s.stopAll(patience)
	}
	if err != nil {
		return err
	}
	return work(s)
}

func (s *Pause) stopSome(own []int, patience time.Duration) error {
	p := s.tracer.process
	tids, err := p.ids.translate(p, own)
	if err == nil {
		tids, err = s.seize(tids)
	}
	if err != nil {
		return err
	}
	return s.stop(tids, patience)
}

func (s *Pause) stopAll(patience time.Duration) error {
	// A thread can start another until it stops, so look again until none is new.
	for seen := map[int]bool{}; ; {
		tids, err := s.tracer.process.Threads()
		if err == nil {
			tids, err = s.seize(slices.DeleteFunc(tids, func(tid int) bool { return seen[tid] }))
		}
		switch {
		case err != nil:
			return err
		case len(tids) == 0 && len(s.Threads) == 0:
			return ErrExited
		case len(tids) == 0:
			return nil
		}
		for _, tid := range tids {
			seen[tid] = true
		}
		if err := s.stop(tids, patience); err != nil {
			return err
		}
	}
}

// seize returns those of the threads that still run, each once.
func (s *Pause) seize(tids []int) (live []int, err error) {
	slices.Sort(tids)
	for _, tid := range slices.Compact(tids) {
		if !s.seized[tid] {
			if s.seized[tid], err = s.tracer.seize(tid); err != nil {
				return nil, err
			}
		}
		if s.seized[tid] {
			live = append(live, tid)
		}
	}
	return live, nil
}

func (s *Pause) stop(tids []int, patience time.Duration) error {
	return s.tracer.stop(tids, patience, func(thread Thread) { s.Threads = append(s.Threads, thread) })
}

// Survey returns the registers of some threads, given by the ids that they see for themselves. Each is stopped
// only for as long as it takes to read them. It leaves out those that wait in a call that a stop would disturb.
func (p *Process) Survey(own []int) (threads []Thread, err error) {
	p.pausing.Lock()
	defer p.pausing.Unlock()
	tids, err := p.ids.translate(p, own)
	if err != nil {
		return nil, err
	}
	const atOnce = 128 // more would keep the first waiting while the last are woken
	for some := range slices.Chunk(tids, atOnce) {
		err := retrying(func(patience time.Duration) error {
			calm := slices.DeleteFunc(slices.Clone(some), p.inInterruptibleCall)
			return p.trace(func(t *tracer) error {
				live, err := (&Pause{tracer: t, seized: map[int]bool{}}).seize(calm)
				if err != nil {
					return err
				}
				return t.stop(live, patience, func(thread Thread) {
					thread.resume()
					threads = append(threads, thread)
				})
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return threads, nil
}
