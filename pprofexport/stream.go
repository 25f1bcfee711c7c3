package pprofexport

import (
	"bytes"
	"io"

	"github.com/branchd/branchd/branch"
)

// The fields of the Profile message in pprof's profile.proto. Those of the nested
// messages are named where they are written.
const (
	profileSampleType  = 1
	profileSample      = 2
	profileMapping     = 3
	profileLocation    = 4
	profileFunction    = 5
	profileString      = 6
	profileTime        = 9
	profileDuration    = 10
	profilePeriodType  = 11
	profilePeriod      = 12
	profileComment     = 13
	profileDefaultType = 14
)

// A stream writes a pprof profile piece by piece. Repeated fields may interleave, so
// each string, function and location is written when first needed. Their ids are
// sequential, which Parca requires.
type stream struct {
	encoder
	w   io.Writer
	err error

	strings, functions, locations, mappings uint64 // how many were written
	stringIDs                               map[string]uint64
	functionIDs                             map[branch.Frame]uint64
	// totals are the sums of the values written, modulo 2⁶⁴.
	totals values
}

func newStream(w io.Writer) *stream {
	s := &stream{w: w, stringIDs: map[string]uint64{}, functionIDs: map[branch.Frame]uint64{}}
	s.intern("") // pprof wants it first
	return s
}

// spill passes on what has gathered, if that is much. No message may be open.
func (s *stream) spill() {
	if len(s.buf) >= 64<<10 {
		s.flush()
	}
}

func (s *stream) flush() {
	if s.err == nil {
		_, s.err = s.w.Write(s.buf)
	}
	s.buf = s.buf[:0]
}

// intern returns the index of a string that may be used again. No message may be open.
func (s *stream) intern(text string) uint64 {
	id, known := s.stringIDs[text]
	if !known {
		id = s.once(text)
		s.stringIDs[text] = id
	}
	return id
}

// once is intern for a string that is not worth remembering.
func (s *stream) once(text string) uint64 {
	s.string(profileString, text)
	return s.countString()
}

// countString returns the index of the string that was just written.
func (s *stream) countString() uint64 {
	s.strings++
	return s.strings - 1
}

func (s *stream) valueType(field, sampleType int) {
	name, unit := s.intern(sampleTypes[sampleType].name), s.intern(sampleTypes[sampleType].unit)
	start := s.begin(field)
	s.uint(1, name) // type
	s.uint(2, unit) // unit
	s.end(start)
}

func (s *stream) mapping(m *branch.Mapping) (id uint64) {
	file, buildID := s.intern(m.File), s.intern(m.BuildID)
	s.mappings++
	start := s.begin(profileMapping)
	s.uint(1, s.mappings) // id
	s.uint(2, m.Start)    // memory_start
	s.uint(3, m.Limit)    // memory_limit
	s.uint(4, m.Offset)   // file_offset
	s.uint(5, file)       // filename
	s.uint(6, buildID)    // build_id
	// These keep pprof from looking for the binary.
	s.bool(7, true)  // has_functions
	s.bool(8, true)  // has_filenames
	s.bool(9, true)  // has_line_numbers
	s.bool(10, true) // has_inline_frames
	s.end(start)
	return s.mappings
}

// function takes indexes of strings. With no symbol, pprof leaves the name as it is.
func (s *stream) function(name, symbol, file uint64, startLine int) (id uint64) {
	s.functions++
	start := s.begin(profileFunction)
	s.uint(1, s.functions) // id
	s.uint(2, name)        // name
	s.uint(3, symbol)      // system_name
	s.uint(4, file)        // filename
	s.int(5, startLine)    // start_line
	s.end(start)
	return s.functions
}

// A line is a position in a function that was written.
type line struct {
	function uint64
	number   int
}

// line returns the position of a frame, and writes its function if that is new.
func (s *stream) line(frame branch.Frame) line {
	number := frame.Line
	frame.Line = 0
	id, known := s.functionIDs[frame]
	if !known {
		id = s.function(s.intern(frame.Function), s.intern(frame.Symbol), s.intern(frame.File), frame.StartLine)
		s.functionIDs[frame] = id
	}
	return line{id, number}
}

// location takes lines innermost first.
func (s *stream) location(mapping, address uint64, lines ...line) (id uint64) {
	s.locations++
	start := s.begin(profileLocation)
	s.uint(1, s.locations) // id
	s.uint(2, mapping)     // mapping_id
	s.uint(3, address)     // address
	for _, l := range lines {
		inner := s.begin(4)   // line
		s.uint(1, l.function) // function_id
		s.int(2, l.number)    // line
		s.end(inner)
	}
	s.end(start)
	return s.locations
}

// A label is a pair of indexes of strings.
type label struct{ key, value uint64 }

// sample takes locations leaf first.
func (s *stream) sample(locations []uint64, v values, labels ...label) {
	for i := range v {
		v[i] = min(v[i], 1<<63-1) // pprof's values are signed
		s.totals[i] += v[i]
	}
	start := s.begin(profileSample)
	s.packed(1, locations) // location_id
	s.packed(2, v[:])      // value
	for _, l := range labels {
		inner := s.begin(3) // label
		s.uint(1, l.key)    // key
		s.uint(2, l.value)  // str
		s.end(inner)
	}
	s.end(start)
	s.spill()
}

// pieces gather a long text without the copies that a growing buffer makes.
type pieces [][]byte

func (p *pieces) Write(b []byte) (int, error) {
	*p = append(*p, bytes.Clone(b))
	return len(b), nil
}

func (s *stream) comment(text pieces) {
	size := 0
	for _, piece := range text {
		size += len(piece)
	}
	s.varint(profileString<<3 | wireBytes)
	s.varint(uint64(size))
	for _, piece := range text {
		s.buf = append(s.buf, piece...)
		s.spill()
	}
	s.packed(profileComment, []uint64{s.countString()})
}
