package rewrite

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"
)

// maxScrapeBytes stays under Pyroscope's burst of 2 MiB, beyond which it throttles a profile for good.
const maxScrapeBytes = 1792 << 10

// otherStacks holds the CPU time of the stacks that found no room.
const otherStacks = "[other stacks]"

// A Backlog is what one scraper is still to get. A scrape is one profile, which Pyroscope
// takes whole or not at all. So counts that do not fit wait for the next, the oldest first,
// and add up meanwhile: they never outgrow the program's outcomes. The zero Backlog is empty.
type Backlog struct {
	// held is packed, as it may wait long. fresh is what came since, the latest last.
	held  []byte
	fresh []Profile
}

// Add takes a window, which must be Portable.
func (b *Backlog) Add(p Profile) { b.fresh = append(b.fresh, p) }

// Empty reports whether no sample waits.
func (b *Backlog) Empty() bool {
	return b.held == nil && !slices.ContainsFunc(b.fresh, func(p Profile) bool { return p.Samples() > 0 })
}

// Take gives the next scrape, with the time of the latest window. It is called after an Add, or unless Empty.
func (b *Backlog) Take() (Profile, error) {
	held, waiting := b.held, b.fresh
	*b = Backlog{}
	if held != nil {
		older, err := Unpack(held)
		if err != nil {
			return nil, err
		}
		waiting = slices.Insert(waiting, 0, older)
	}
	if only := waiting[0]; len(waiting) == 1 && len(only) <= maxScrapeBytes && only.Samples() <= MaxSamples {
		return only, nil
	}
	sum, err := sumOf(waiting)
	if err != nil {
		return nil, err
	}
	now, later := ration(sum)
	scrape := Part(sum, now)
	if len(later) > 0 {
		sum.TimeNanos += int64(time.Millisecond) // if it goes alone, or Pyroscope would take it for a replica
		b.held = bytes.Clone(Part(sum, later).Pack())
	}
	return scrape, nil
}

// sumOf keeps the samples in the order in which they first appear.
func sumOf(profiles []Profile) (*profile.Profile, error) {
	parsed := make([]*profile.Profile, len(profiles))
	for i, p := range profiles {
		var err error
		if parsed[i], err = profile.ParseUncompressed(p); err != nil {
			return nil, err
		}
	}
	latest := parsed[len(parsed)-1]
	if len(parsed) == 1 {
		return latest, nil
	}
	sum, err := profile.Merge(parsed)
	if err == nil {
		sum.TimeNanos, sum.DurationNanos = latest.TimeNanos, latest.DurationNanos
	}
	return sum, err
}

// Part encodes some samples of a profile, with just what they refer to.
func Part(whole *profile.Profile, samples []*profile.Sample) Profile {
	whole.Sample = samples
	var part bytes.Buffer
	_ = whole.Compact().WriteUncompressed(&part) // a buffer takes all
	return part.Bytes()
}

// ration parts the samples. CPU time never waits, as stacks have no bound: past three
// quarters of the room, the lightest become one.
func ration(p *profile.Profile) (now, later []*profile.Sample) {
	weight := func(s *profile.Sample) (most int64) {
		for i, value := range s.Value {
			if p.SampleType[i].Unit == "nanoseconds" {
				most = max(most, value)
			}
		}
		return most
	}
	var stacks, counts []*profile.Sample
	for _, s := range p.Sample {
		if weight(s) > 0 {
			stacks = append(stacks, s)
		} else {
			counts = append(counts, s)
		}
	}
	slices.SortStableFunc(stacks, func(a, b *profile.Sample) int { return cmp.Compare(weight(b), weight(a)) })
	const headSize = 8 << 10 // sample types, the first mapping, and the sample for other stacks
	size := estimate{bytes: headSize, seen: map[any]bool{}}
	n := size.fit(stacks, MaxSamples*3/4, maxScrapeBytes*3/4)
	if now = slices.Clone(stacks[:n]); n < len(stacks) {
		now = append(now, fold(p, stacks[n:]))
	}
	n = size.fit(counts, MaxSamples-len(now), maxScrapeBytes)
	return append(now, counts[:n]...), counts[n:]
}

func fold(p *profile.Profile, stacks []*profile.Sample) *profile.Sample {
	// Ids count from 1, so these are free.
	function := &profile.Function{ID: uint64(len(p.Function) + 1), Name: otherStacks}
	location := &profile.Location{ID: uint64(len(p.Location) + 1), Line: []profile.Line{{Function: function}}}
	p.Function, p.Location = append(p.Function, function), append(p.Location, location)
	sum := &profile.Sample{Location: []*profile.Location{location}, Value: make([]int64, len(p.SampleType))}
	for _, s := range stacks {
		for i, value := range s.Value {
			sum.Value[i] += value
		}
	}
	return sum
}

// An estimate is never below the encoded size of the samples that fitted. It gives a tag
// and a length, or a tag and an id, 4 bytes.
type estimate struct {
	bytes int
	seen  map[any]bool
}

// fit adds samples from the front for as long as they fit, and returns how many did.
func (e *estimate) fit(samples []*profile.Sample, mostSamples, mostBytes int) int {
	for i, s := range samples {
		var news []any
		size := sizeOf(s, func(part any) bool {
			if e.seen[part] {
				return false
			}
			e.seen[part], news = true, append(news, part)
			return true
		})
		if i == mostSamples || e.bytes+size > mostBytes {
			for _, part := range news {
				delete(e.seen, part)
			}
			return i
		}
		e.bytes += size
	}
	return len(samples)
}

// sizeOf counts a sample, and those of its locations, functions, mappings and strings that are new.
func sizeOf(s *profile.Sample, isNew func(part any) bool) int {
	size := 12 + 3*len(s.Location)
	addText := func(texts ...string) {
		for _, text := range texts {
			if isNew(text) {
				size += 4 + len(text)
			}
		}
	}
	for _, value := range s.Value {
		size += protowire.SizeVarint(uint64(value))
	}
	for key, values := range s.Label {
		size += 10 * len(values)
		addText(key)
		addText(values...)
	}
	for _, l := range s.Location {
		if !isNew(l) {
			continue
		}
		size += 13 + protowire.SizeVarint(l.Address)
		if m := l.Mapping; m != nil && isNew(m) {
			size += 60
			addText(m.File, m.BuildID)
		}
		for _, line := range l.Line {
			size += 7 + protowire.SizeVarint(uint64(line.Line))
			if f := line.Function; isNew(f) {
				size += 19 + protowire.SizeVarint(uint64(f.StartLine))
				addText(f.Name, f.SystemName, f.Filename)
			}
		}
	}
	return size
}
