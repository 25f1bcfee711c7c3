package perfimport

import (
	"fmt"
	"time"

	"github.com/branchd/branchd/internal/perfimport/perfdata"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/sampler"
)

// A feed passes a recording's records on to a replay, and keeps what notes are made of.
type feed struct {
	reader   *perfdata.Reader
	binaries *binaries
	to       *stacks.Replay

	roles   []*role // nil until the first sample, before which a pipe tells of its events
	byEvent map[*perfdata.Event]*role
	speeds  map[int]*speedometer // by PMU
	idle    uint64               // samples

	live    map[int]*task
	busiest *task
	sampled int // processes
}

// A task is a process.
type task struct {
	pid     int
	name    string
	samples uint64
	// loading is set from an exec until the kernel has mapped the vdso, which it does
	// last. Meanwhile the user's registers are those of the old program.
	loading bool
}

func newFeed(reader *perfdata.Reader, all *binaries, to *stacks.Replay) *feed {
	return &feed{reader: reader, binaries: all, to: to, byEvent: map[*perfdata.Event]*role{}, speeds: map[int]*speedometer{}, live: map[int]*task{}}
}

func (f *feed) task(pid int) *task {
	t := f.live[pid]
	if t == nil {
		t = &task{pid: pid}
		f.live[pid] = t
	}
	return t
}

func (f *feed) Map(pid int, m perfdata.Mapping) {
	if m.Path == "[vdso]" {
		f.task(pid).loading = false
	}
	mapping, buildID := f.binaries.add(m)
	f.to.Map(pid, mapping, buildID)
}

func (f *feed) Fork(parent, child int) {
	f.live[child] = &task{pid: child, name: f.task(parent).name}
	f.to.Fork(parent, child)
}

func (f *feed) Exec(pid int) {
	f.task(pid).loading = true
	f.to.Exec(pid)
}

func (f *feed) Name(pid int, name string) { f.task(pid).name = name }

func (f *feed) Exit(pid int) {
	delete(f.live, pid)
	f.to.Exit(pid)
}

func (f *feed) roleOf(e *perfdata.Event) *role {
	if f.roles == nil {
		f.roles = assign(f.reader.Events)
		for _, r := range f.roles {
			f.byEvent[r.Event] = r
		}
	}
	r := f.byEvent[e]
	if r == nil { // it was announced late, and is only counted
		r = &role{Event: e, measure: nothing}
		f.roles, f.byEvent[e] = append(f.roles, r), r
	}
	return r
}

func (f *feed) Sample(s *perfdata.Sample) {
	r := f.roleOf(s.Event)
	if s.PID == 0 && s.InKernel {
		f.idle++
		return
	}
	r.samples++
	t := f.task(s.PID)
	t.loading = t.loading && s.InKernel
	if !r.branches {
		s.Branches = nil
	}
	var weight stacks.Weight
	switch {
	case r.stacks:
		weight = stacks.Weight{Unit: pmuOf(r.Event), Amount: f.weigh(r, s)}
		if t.loading {
			s.Stack = nil
		}
	case r.measure == mispredictions:
		if s.Trigger = sampler.ByMisses; s.InKernel {
			return
		}
	case r.branches:
		s.Trigger = sampler.ByBranches
	default:
		return
	}
	f.count(t)
	f.to.Sample(s.Sample, weight)
}

func (f *feed) weigh(r *role, s *perfdata.Sample) uint64 {
	const maxPeriod = 1 << 40 // over five minutes' worth, and so damage
	if r.measure == somethingElse {
		return 0
	}
	if s.Period == 0 && r.Frequency > 0 { // under `perf record --no-period`
		if s.Period = uint64(time.Second) / r.Frequency; r.measure == cycles {
			s.Period = s.Period * usualSpeed / 1000
		}
	} else if r.measure == cycles {
		f.speedOf(pmuOf(r.Event)).add(s)
	}
	return min(max(s.Period, 1), maxPeriod)
}

func (f *feed) speedOf(pmu int) *speedometer {
	if f.speeds[pmu] == nil {
		f.speeds[pmu] = new(speedometer)
	}
	return f.speeds[pmu]
}

// cycleLengths gives the nanoseconds in a cycle of each kind of core, once all samples are in.
func (f *feed) cycleLengths() map[int]float64 {
	lengths := map[int]float64{}
	for _, r := range f.roles {
		if r.stacks && r.measure == cycles {
			speed, _ := f.speedOf(pmuOf(r.Event)).gigahertz()
			lengths[pmuOf(r.Event)] = 1 / speed
		}
	}
	return lengths
}

func (f *feed) count(t *task) {
	if t.samples++; t.samples == 1 {
		f.sampled++
	}
	if f.busiest == nil || t.samples > f.busiest.samples {
		f.busiest = t
	}
}

// target names the process that has most samples.
func (f *feed) target() string {
	text := fmt.Sprintf("pid %d", f.busiest.pid)
	if f.busiest.name != "" {
		text = fmt.Sprintf("%s (%s)", f.busiest.name, text)
	}
	switch others := f.sampled - 1; others {
	case 0:
		return text
	case 1:
		return text + " and 1 other process"
	default:
		return fmt.Sprintf("%s and %d other processes", text, others)
	}
}
