package pprofexport

import (
	"bytes"
	"io"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/wire"
)

// A stream writes a pprof profile piece by piece. Repeated fields may interleave, so
// each string, function and location is written when first needed. Their ids are
// sequential, which Parca requires.
type stream struct {
	buf []byte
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

// uint writes a field, unless it is 0.
func (s *stream) uint(field int, v uint64) {
	if v != 0 {
		s.buf = wire.AppendValue(s.buf, field, v)
	}
}

// begin opens a nested message. Its result goes to end.
func (s *stream) begin(field int) (start int) {
	s.buf = wire.AppendHeader(s.buf, field, 0)
	return len(s.buf)
}

func (s *stream) end(start int) { s.buf = wire.SetLength(s.buf, start) }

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
	s.buf = append(wire.AppendHeader(s.buf, wire.ProfileString, len(text)), text...)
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
	s.uint(wire.ValueTypeName, name)
	s.uint(wire.ValueTypeUnit, unit)
	s.end(start)
}

func (s *stream) mapping(m *branch.Mapping, named bool) (id uint64) {
	file, buildID := s.intern(m.File), s.intern(m.BuildID)
	s.mappings++
	start := s.begin(wire.ProfileMapping)
	s.uint(wire.MappingID, s.mappings)
	s.uint(wire.MappingStart, m.Start)
	s.uint(wire.MappingLimit, m.Limit)
	s.uint(wire.MappingOffset, m.Offset)
	s.uint(wire.MappingFile, file)
	s.uint(wire.MappingBuildID, buildID)
	if named { // which keeps pprof from looking for the binary
		for _, field := range [...]int{wire.MappingHasFunctions, wire.MappingHasFiles, wire.MappingHasLines, wire.MappingHasInlined} {
			s.uint(field, 1)
		}
	}
	s.end(start)
	return s.mappings
}

// function takes indexes of strings. With no symbol, pprof leaves the name as it is.
func (s *stream) function(name, symbol, file uint64, startLine int) (id uint64) {
	s.functions++
	start := s.begin(wire.ProfileFunction)
	s.uint(wire.FunctionID, s.functions)
	s.uint(wire.FunctionName, name)
	s.uint(wire.FunctionSymbol, symbol)
	s.uint(wire.FunctionFile, file)
	s.uint(wire.FunctionStartLine, uint64(startLine))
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
	start := s.begin(wire.ProfileLocation)
	s.uint(wire.LocationID, s.locations)
	s.uint(wire.LocationMapping, mapping)
	s.uint(wire.LocationAddress, address)
	for _, l := range lines {
		inner := s.begin(wire.LocationLine)
		s.uint(wire.LineFunction, l.function)
		s.uint(wire.LineNumber, uint64(l.number))
		s.end(inner)
	}
	s.end(start)
	return s.locations
}

// A label has the index of its key, and either that of a text or a number.
type label struct{ key, text, number uint64 }

func (s *stream) label(key, text string) label {
	return label{key: s.intern(key), text: s.intern(text)}
}

// sample takes locations leaf first.
func (s *stream) sample(locations []uint64, v values, labels ...label) {
	for i := range v {
		v[i] = min(v[i], 1<<63-1) // pprof's values are signed
		s.totals[i] += v[i]
	}
	start := s.begin(wire.ProfileSample)
	s.buf = wire.AppendPacked(s.buf, wire.SampleLocation, locations)
	s.buf = wire.AppendPacked(s.buf, wire.SampleValue, v[:])
	for _, l := range labels {
		inner := s.begin(wire.SampleLabel)
		s.uint(wire.LabelKey, l.key)
		s.uint(wire.LabelText, l.text)
		s.uint(wire.LabelNumber, l.number)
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
	s.buf = wire.AppendHeader(s.buf, wire.ProfileString, size)
	for _, piece := range text {
		s.buf = append(s.buf, piece...)
		s.spill()
	}
	s.buf = wire.AppendPacked(s.buf, wire.ProfileComment, []uint64{s.countString()})
}
