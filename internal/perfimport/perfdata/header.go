package perfdata

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfrecord"
)

const (
	pipeHeaderSize = 16
	fileHeaderSize = 104
	// maxSection bounds each part that is read whole.
	maxSection = 64 << 20
	bufferSize = 256 << 10 // a record has under 64 KiB
)

// The features that matter here, by their bit in the header.
const (
	featureBuildID    = 2
	featureHostname   = 3
	featureEventDesc  = 12
	featureAuxtrace   = 18
	featureStat       = 19
	featureDirectory  = 24
	featureCompressed = 27
	featureClockData  = 29
)

var refusedFeatures = map[uint64]error{
	featureAuxtrace: errTrace, featureStat: errStat, featureDirectory: errDirectory, featureCompressed: errCompressed,
}

// Open reads a recording's header. The file format needs to be read out of order: for
// that, whole is called with all of the input, and gives it back as a file.
func Open(input io.Reader, whole func(io.Reader) (*io.SectionReader, error)) (*Reader, error) {
	r := &Reader{
		in: bufio.NewReaderSize(input, bufferSize), end: -1,
		BuildIDs: map[string][]string{}, byID: map[uint64]*Event{}, threads: map[int]map[int]bool{}, names: map[int]string{},
	}
	head, err := r.in.Peek(pipeHeaderSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := checkMagic(head); err != nil {
		return nil, err
	}
	if order.Uint64(head[8:]) == pipeHeaderSize {
		r.offset = pipeHeaderSize
		_, err := r.in.Discard(pipeHeaderSize)
		return r, err
	}
	file, err := whole(r.in)
	if err != nil {
		return nil, err
	}
	return r, r.readFileHeader(file)
}

func checkMagic(head []byte) error {
	begins := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case len(head) == 0:
		return errEmpty
	case begins("PERFILE2") && len(head) == pipeHeaderSize:
		return nil
	case begins("PERFILE2") || strings.HasPrefix("PERFILE2", string(head)):
		return truncated("its header")
	case begins("2ELIFREP"):
		return errBigEndian
	case begins("PERFFILE"):
		return errVersion1
	case begins("\x1f\x8b") || begins("\x28\xb5\x2f\xfd") || begins("\xfd7zXZ"):
		return errPacked
	}
	return errNotPerf
}

// A section is a struct perf_file_section.
type section struct{ offset, size uint64 }

func readSection(f *fields) section { return section{f.U64(), f.U64()} }

func (s section) within(file *io.SectionReader) bool {
	return s.offset <= uint64(file.Size()) && s.size <= uint64(file.Size())-s.offset
}

func (s section) read(file *io.SectionReader, part string) (*fields, error) {
	if !s.within(file) {
		return nil, truncated(part)
	}
	if s.size > maxSection {
		return nil, damaged("there are over %d MiB in %s", maxSection>>20, part)
	}
	content := make([]byte, s.size)
	if n, err := file.ReadAt(content, int64(s.offset)); n < len(content) {
		return nil, readFailure(part, err)
	}
	return &fields{Rest: content}, nil
}

func (r *Reader) readFileHeader(file *io.SectionReader) error {
	header, err := section{0, fileHeaderSize}.read(file, "its header")
	if err != nil {
		return err
	}
	header.Take(8) // the magic
	size, attrSize, attrs, data := header.U64(), header.U64(), readSection(header), readSection(header)
	readSection(header) // event types, long unused
	var features []uint64
	for word := range uint64(4) {
		for set := header.U64(); set != 0; set &= set - 1 {
			features = append(features, 64*word+uint64(bits.TrailingZeros64(set)))
		}
	}
	if size < fileHeaderSize {
		return damaged("its header has %d bytes", size)
	}
	for _, feature := range features {
		if err := refusedFeatures[feature]; err != nil {
			return err
		}
	}
	if data.size == 0 {
		return errUnfinished
	}
	if !data.within(file) {
		return truncated(fmt.Sprintf("its records, after %d bytes of at least %d", file.Size(), data.offset+data.size))
	}
	if err := r.readAttrs(file, attrs, attrSize); err != nil {
		return err
	}
	r.offset, r.end = int64(data.offset), int64(data.offset+data.size)
	r.in.Reset(io.NewSectionReader(file, r.offset, int64(data.size)))
	return r.readFeatures(file, features)
}

func (r *Reader) readAttrs(file *io.SectionReader, at section, size uint64) error {
	const part, sectionSize = "its list of events", 16
	attrs, err := at.read(file, part)
	if err != nil {
		return err
	}
	if size < unix.PERF_ATTR_SIZE_VER0+sectionSize || at.size%size != 0 {
		return damaged("an event's attributes have %d bytes", size)
	}
	for total := uint64(0); len(attrs.Rest) > 0; {
		attr, where := attrs.Take(size-sectionSize), readSection(attrs)
		ids, err := where.read(file, part)
		if err != nil {
			return err
		}
		if total += where.size; total > maxSection {
			return damaged("its events have too many ids")
		}
		if err := r.addEvent(attr, ids); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readFeatures(file *io.SectionReader, features []uint64) error {
	const part = "the build ids and other facts that follow its records"
	table, err := section{uint64(r.end), 16 * uint64(len(features))}.read(file, part)
	if err != nil {
		return err
	}
	for _, feature := range features {
		at := readSection(table)
		if !at.within(file) {
			return truncated(part)
		}
		if !slices.Contains([]uint64{featureBuildID, featureHostname, featureEventDesc, featureClockData}, feature) {
			continue
		}
		content, err := at.read(file, part)
		if err != nil {
			return err
		}
		if err := r.readFeature(feature, content); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readFeature(feature uint64, f *fields) error {
	switch feature {
	case featureBuildID:
		for len(f.Rest) > 0 {
			_, misc, size := f.Header()
			r.addBuildID(misc, &fields{Rest: f.Take(uint64(size) - recordHeaderSize)})
		}
	case featureHostname:
		r.Host = sizedText(f)
	case featureEventDesc:
		n, attrSize := f.U32(), f.U32()
		for _, e := range r.Events[:min(int(n), len(r.Events))] {
			f.Take(uint64(attrSize))
			ids := f.U32()
			e.Name = sizedText(f)
			f.Array(uint64(ids), 8)
		}
	case featureClockData:
		f.Take(8) // the version, and which clock
		r.clock.wall, r.clock.perf = f.U64(), f.U64()
	}
	if f.Short {
		return damaged("its feature %d is cut short", feature)
	}
	return nil
}

// Bounds on the build ids that are kept. A file without one is used with more care.
const (
	maxPaths      = 1 << 18
	maxIDsPerPath = 64
)

// addBuildID reads the body of a struct perf_record_header_build_id.
func (r *Reader) addBuildID(misc uint16, f *fields) {
	const miscHasSize = 1 << 15
	f.ID()
	id, path := f.Take(24), f.Text()
	if f.Short || !perfrecord.InUser(misc) || len(r.BuildIDs) >= maxPaths {
		return
	}
	size := byte(perfrecord.MaxBuildID)
	if misc&miscHasSize != 0 {
		size = min(size, id[perfrecord.MaxBuildID])
	}
	known, text := r.BuildIDs[path], hex.EncodeToString(id[:size])
	if strings.Trim(text, "0") != "" && !slices.Contains(known, text) && len(known) < maxIDsPerPath {
		r.BuildIDs[path] = append(known, text)
	}
}

// sizedText reads a struct perf_header_string.
func sizedText(f *fields) string { return unix.ByteSliceToString(f.Take(uint64(f.U32()))) }
