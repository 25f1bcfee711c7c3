package burst

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

// A model is a Target in simulated time, so that hundreds of windows take a moment and
// their truth is known. Each function is an entry and one `if`, with three counters.
type model struct {
	// behave gives each function's calls for a nanosecond of work, and its bias, after so much work.
	behave func(work float64) [modelFunctions]behaviour
	// price is what an increment really costs, and chained what it does on the busiest counter.
	price, chained float64
	// busy is the part of the wall time in which the process runs.
	busy float64
	// spell, if set, is the work that it does at a stretch before it idles for a while.
	spell      float64
	length     time.Duration
	overridden func(time.Duration) bool
	refuses    func(time.Duration) bool
	derived    bool
	// crowded says that it fills the machine, so that branchd must wait for a CPU unless it is idle or in a lull.
	crowded bool
	random  *rand.Rand

	wall, cpu, work, lost float64
	idleUntil             float64
	on                    [3 * modelFunctions]bool
	values, truth         [3 * modelFunctions]float64
}

const modelFunctions = 3

type behaviour struct{ rate, bias float64 }

const (
	modelThreads = 6
	modelPause   = 300 * time.Microsecond
)

var modelPrices = Prices{Increment: 0.15, Chained: 1.5, Stop: 10_000}

func (m *model) watch(share float64, seed uint64) (branch.Counts, error) {
	m.random = rand.New(rand.NewPCG(seed, 1))
	var functions [][]int
	for f := range modelFunctions {
		functions = append(functions, []int{3 * f, 3*f + 1, 3*f + 2})
	}
	options := Options{Share: share, Prices: modelPrices, Random: rand.New(rand.NewPCG(seed, 2))}
	if m.crowded {
		options.Cores = int(m.busy)
	}
	w := NewSwitcher(m, functions, options)
	first := m.pause()
	for i := range m.on {
		m.on[i] = true
	}
	w.Begin(first)
	w.Run()
	w.End(m.pause())
	return w.Counts()
}

func (m *model) Elapsed() time.Duration { return time.Duration(m.wall) }

func (m *model) Sleep(d time.Duration) bool {
	const step = float64(2 * time.Millisecond)
	late := m.random.ExpFloat64() * float64(200*time.Microsecond)
	for left := min(float64(d)+late, float64(m.length)-m.wall); left > 0; left -= step {
		m.run(min(left, step))
	}
	m.awaitCPU()
	return m.wall < float64(m.length)-1
}

func (m *model) awaitCPU() {
	const step, most = 250 * time.Microsecond, 24
	for left := most; m.crowded && left > 0 && m.wall >= m.idleUntil && m.behave(m.work)[0].rate > 0; left-- {
		m.run(float64(step))
	}
}

func (m *model) run(wall float64) {
	var rates [len(m.on)]float64
	var increments, busiest float64
	for f, b := range m.behave(m.work) {
		rates[3*f], rates[3*f+1], rates[3*f+2] = b.rate, b.rate*b.bias, b.rate*(1-b.bias)
	}
	for i, rate := range rates {
		if m.on[i] {
			increments, busiest = increments+rate, max(busiest, rate)
		}
	}
	cpu := min(max(m.wall+wall-m.idleUntil, 0), wall) * m.busy
	work := cpu / max(1+increments*m.price, busiest*m.chained)
	if left := m.spell - math.Mod(m.work, m.spell); m.spell > 0 && work >= left {
		cpu, work = cpu*left/work, left+1
		m.idleUntil = m.wall + wall + m.random.Float64()*8*m.spell/m.busy
	}
	for i, rate := range rates {
		if m.truth[i] += rate * work; m.on[i] {
			m.values[i] += rate * work
		}
	}
	m.wall, m.cpu, m.work, m.lost = m.wall+wall, m.cpu+cpu, m.work+work, m.lost+cpu-work
}

func (m *model) CPU() (time.Duration, error) { return time.Duration(m.cpu), nil }

func (m *model) Others() (all, bursts bool, err error) {
	return m.overridden != nil && m.overridden(m.Elapsed()), false, nil
}

func (m *model) Peek() (Instant, error) {
	instant := Instant{Values: make([]uint64, len(m.values))}
	for i, value := range m.values {
		instant.Values[i] = uint64(value)
	}
	if m.derived {
		instant.Caveats.InFlight.Anywhere = 4
	}
	return instant, nil
}

func (m *model) pause() Instant {
	const stopping = modelThreads * 6000
	m.wall, m.cpu, m.lost = m.wall+float64(modelPause), m.cpu+stopping, m.lost+stopping+m.busy*float64(modelPause)
	instant, _ := m.Peek()
	instant.CPU, instant.Held, instant.Threads = time.Duration(m.cpu), modelPause, modelThreads
	instant.Stopped = modelThreads * modelPause
	for _, on := range m.on {
		instant.WasOff = append(instant.WasOff, !on)
	}
	return instant
}

func (m *model) Keep(change Change) (Instant, error) {
	if m.refuses != nil && m.refuses(m.Elapsed()) {
		return Instant{}, errors.New("a debugger has it")
	}
	m.awaitCPU()
	instant := m.pause()
	if m.crowded {
		instant.Aside = 3 * time.Millisecond
	}
	if m.derived && change.On {
		instant.Values[0]-- // a call that has entered, and not yet decided
	}
	for _, f := range change.Hot[change.From:] {
		for i := 3 * f; i < 3*f+3; i++ {
			m.on[i] = change.On || slices.Contains(change.References, i)
		}
	}
	return instant, nil
}

var directUnit, derivedUnit = modelUnit(false), modelUnit(true)

// modelUnit puts a function on every ten lines. If derived, its "true" is its calls less its "false".
func modelUnit(derived bool) []byte {
	file := &table.File{Name: "model.go"}
	for f := range modelFunctions {
		entry, line := table.Counter(3*f), 10*f+1
		taken := &table.Outcome{Name: "true", Counter: entry + 1}
		if derived {
			taken.Sum = table.Derive([]*table.Flow{entry.Flow()}, []*table.Flow{(entry + 2).Flow()})
		}
		file.Functions = append(file.Functions, &table.Function{
			Entry: entry, Lines: branch.LineRange{First: line, Last: line + 5},
			Decisions: []*table.Decision{{Line: line + 1, Kind: "if", Outcomes: []*table.Outcome{taken, {Name: "false", Counter: entry + 2}}}},
		})
		file.MarkLine(line+2, taken.Flow())
	}
	return (&table.Unit{Counters: 3 * modelFunctions, Files: []*table.File{file}}).Encode()
}

func (m *model) Resolve(values []uint64, caveats Caveats, _ []int) (branch.Counts, []int, error) {
	resolver, unit := table.Resolver{Evidence: branch.Exact, To: table.End{InFlight: caveats.InFlight}}, directUnit
	if caveats.Switched {
		resolver.Evidence = branch.Partial
	}
	if m.derived {
		unit = derivedUnit
	}
	err := resolver.Add(unit, values)
	return resolver.Counts, []int{0}, err
}
