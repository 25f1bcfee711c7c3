package encoded

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/branchd/branchd/internal/wire"
)

// A kind is a kind of message or string in a profile. The first few stand in tables, and are referred to by number.
type kind int

const (
	plain kind = iota // a field that refers to nothing
	textKind
	mappingKind
	functionKind
	locationKind
	tables // how many there are, with an unused one for plain
	lineKind
	labelKind
	valueTypeKind
	headKind
	ownID // the field by which a message is known in its table
	kinds
)

var tableFields = [tables]int{textKind: wire.ProfileString, mappingKind: wire.ProfileMapping, functionKind: wire.ProfileFunction, locationKind: wire.ProfileLocation}

// schema says what the fields of each kind of message hold, as profile.proto has it.
var schema = [kinds][16]kind{
	mappingKind:   {wire.MappingID: ownID, wire.MappingFile: textKind, wire.MappingBuildID: textKind},
	functionKind:  {wire.FunctionID: ownID, wire.FunctionName: textKind, wire.FunctionSymbol: textKind, wire.FunctionFile: textKind},
	locationKind:  {wire.LocationID: ownID, wire.LocationMapping: mappingKind, wire.LocationLine: lineKind},
	lineKind:      {wire.LineFunction: functionKind},
	labelKind:     {wire.LabelKey: textKind, wire.LabelText: textKind},
	valueTypeKind: {wire.ValueTypeName: textKind, wire.ValueTypeUnit: textKind},
	headKind:      {wire.ProfileSampleType: valueTypeKind, wire.ProfilePeriodType: valueTypeKind, wire.ProfileDefaultType: textKind},
}

// A source is a Portable profile, taken apart. Its ids count from 1, in the order of their messages.
type source struct {
	// entries has each table's messages or strings. Number 0 stands for none, or for "".
	entries [tables][][]byte
	head    []byte // the fields that are neither in a table nor samples
	samples []sample
}

type sample struct {
	from    *source
	content []byte
	// added is nil, or the values of equal samples that go with its own.
	added []uint64
}

func open(p Profile) *source {
	s := &source{samples: make([]sample, 0, p.Samples())}
	for k := mappingKind; k < tables; k++ {
		s.entries[k] = [][]byte{nil}
	}
	for f := range wire.Fields(p) {
		if k := slices.Index(tableFields[:], f.Number); k > 0 {
			s.entries[k] = append(s.entries[k], f.Content)
		} else if f.Number == wire.ProfileSample {
			s.samples = append(s.samples, sample{from: s, content: f.Content})
		} else {
			s.head = append(s.head, f.Whole...)
		}
	}
	return s
}

// values gives the sample's values, in buffer if that has room.
func (s sample) values(buffer []uint64) []uint64 {
	values := wire.Values(buffer[:0], s.content, wire.SampleValue)
	for i, value := range s.added {
		values[i] += value
	}
	return values
}

// absorb adds the values of another sample.
func (s *sample) absorb(other sample) {
	values := other.values(nil)
	for i, value := range s.added {
		values[i] += value
	}
	s.added = values
}

// appendKey spells out the sample's stack and labels, so that equal ones of two profiles have equal keys.
func (s sample) appendKey(key []byte) []byte {
	var buffer [4]uint64
	for _, id := range wire.Values(buffer[:0], s.content, wire.SampleLocation) {
		key = s.from.appendKey(key, locationKind, s.from.entries[locationKind][id])
	}
	for f := range wire.Fields(s.content) {
		if f.Number == wire.SampleLabel {
			key = s.from.appendKey(key, labelKind, f.Content)
		}
	}
	return key
}

func (s *source) appendKey(key []byte, k kind, content []byte) []byte {
	if k == textKind {
		return protowire.AppendBytes(key, content)
	}
	for f := range wire.Fields(content) {
		switch inner := schema[k][f.Number]; {
		case inner == ownID:
		case inner == plain:
			key = append(key, f.Whole...)
		case inner < tables:
			key = s.appendKey(append(key, f.Whole[0]), inner, s.entries[inner][f.Value()])
		default:
			key = s.appendKey(append(key, f.Whole[0]), inner, f.Content)
		}
	}
	return append(key, 0) // no field has that tag
}

// A part is a profile in the making, of samples from any sources and just what they refer to.
type part struct {
	data    Profile
	samples int
	last    [tables]uint32
	// ids has the number here of each entry of a source, or 0.
	ids map[*source]*[tables][]uint32
	// These are kept to spare allocations. No kind of message holds itself.
	scratch [kinds][]byte
	sample  []byte
	numbers []uint64
}

// newPart takes the sample types and the time from a source.
func newPart(s *source, sizeHint int) *part {
	p := &part{data: wire.AppendBytes(make([]byte, 0, sizeHint), wire.ProfileString, nil), ids: map[*source]*[tables][]uint32{}}
	head := p.copy(s, headKind, s.head)
	p.data = append(p.data, head...)
	if len(s.entries[mappingKind]) > 1 {
		p.refer(s, mappingKind, 1) // pprof takes the first for the executable
	}
	return p
}

// refer gives the number here of a source's entry, which it copies the first time.
func (p *part) refer(s *source, k kind, id uint64) uint64 {
	ids := p.ids[s]
	if ids == nil {
		ids = new([tables][]uint32)
		for each := range ids {
			ids[each] = make([]uint32, len(s.entries[each]))
		}
		p.ids[s] = ids
	}
	if id != 0 && ids[k][id] == 0 {
		p.last[k]++
		ids[k][id] = p.last[k]
		content := s.entries[k][id]
		if k != textKind {
			content = p.copy(s, k, content)
		}
		p.data = wire.AppendBytes(p.data, tableFields[k], content)
	}
	return uint64(ids[k][id])
}

// copy gives a message with the numbers that hold here. The result lasts until the next of its kind.
func (p *part) copy(s *source, k kind, content []byte) []byte {
	result := p.scratch[k][:0]
	for f := range wire.Fields(content) {
		switch inner := schema[k][f.Number]; {
		case inner == ownID:
			result = wire.AppendValue(result, f.Number, uint64(p.last[k]))
		case inner == plain:
			result = append(result, f.Whole...)
		case inner < tables:
			result = wire.AppendValue(result, f.Number, p.refer(s, inner, f.Value()))
		default:
			result = wire.AppendBytes(result, f.Number, p.copy(s, inner, f.Content))
		}
	}
	p.scratch[k] = result
	return result
}

func (p *part) add(s sample) {
	p.numbers = wire.Values(p.numbers[:0], s.content, wire.SampleLocation)
	for i, id := range p.numbers {
		p.numbers[i] = p.refer(s.from, locationKind, id)
	}
	p.sample = wire.AppendPacked(p.sample[:0], wire.SampleLocation, p.numbers)
	p.numbers = s.values(p.numbers)
	p.sample = wire.AppendPacked(p.sample, wire.SampleValue, p.numbers)
	for f := range wire.Fields(s.content) {
		if f.Number == wire.SampleLabel {
			p.sample = wire.AppendBytes(p.sample, wire.SampleLabel, p.copy(s.from, labelKind, f.Content))
		}
	}
	p.data = wire.AppendBytes(p.data, wire.ProfileSample, p.sample)
	p.samples++
}

// fill adds samples from the front for as long as the part stays within bounds, and returns the others.
func (p *part) fill(samples []sample, mostSamples, mostBytes int) (rest []sample) {
	for ; len(samples) > 0 && p.samples < mostSamples; samples = samples[1:] {
		size, last := len(p.data), p.last
		if p.add(samples[0]); len(p.data) > mostBytes {
			p.data, p.last, p.samples = p.data[:size], last, p.samples-1
			p.forgetUndone()
			break
		}
	}
	return samples
}

func (p *part) forgetUndone() {
	for _, ids := range p.ids {
		for k := range ids {
			for i, id := range ids[k] {
				if id > p.last[k] {
					ids[k][i] = 0
				}
			}
		}
	}
}

// Split returns parts that add up to a Portable profile, each within MaxSamples and a size. One
// sample that is larger is a part by itself. A profile with no samples has none.
func (p Profile) Split(mostBytes int) (parts []Profile) {
	if n := p.Samples(); n > 0 && n <= MaxSamples && len(p) <= mostBytes {
		return []Profile{p}
	}
	whole := open(p)
	for rest := whole.samples; len(rest) > 0; {
		next := newPart(whole, min(len(p), mostBytes))
		next.add(rest[0])
		rest = next.fill(rest[1:], MaxSamples, mostBytes)
		parts = append(parts, next.data)
	}
	return parts
}

// timeScales has, for each sample type, the CPU time in a unit of it: 0 if it is not of
// stacks. Samples count too, as those of a stack in the kernel stand apart from its time.
func (s *source) timeScales() (scales []uint64) {
	for f := range wire.Fields(s.head) {
		if f.Number != wire.ProfileSampleType {
			continue
		}
		spells := func(field int, text string) bool {
			return string(s.entries[textKind][wire.Value(f.Content, field)]) == text
		}
		switch {
		case spells(wire.ValueTypeUnit, "nanoseconds"):
			scales = append(scales, 1)
		case spells(wire.ValueTypeName, "samples"):
			scales = append(scales, max(wire.Value(s.head, wire.ProfilePeriod), 1))
		default:
			scales = append(scales, 0)
		}
	}
	return scales
}
