package pprofexport

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/klauspost/compress/gzip"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/wire"
)

// Write writes p as gzipped pprof. It streams, and needs little memory beside p.
func Write(w io.Writer, p *branch.Profile) error {
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := WriteUncompressed(zipped, p); err != nil {
		return err
	}
	return zipped.Close()
}

// WriteUncompressed is Write without gzip.
func WriteUncompressed(w io.Writer, p *branch.Profile) error {
	if p.Altered != "" {
		return fmt.Errorf("the profile was %s, and cannot be stored as branchd's own", p.Altered)
	}
	s := newStream(w)
	writeHead(s, p)
	mappingIDs := writeMappings(s, &p.Samples)
	writeStacks(s, p, mappingIDs)
	writeBranches(s, &p.Samples.Branches, mappingIDs)
	for i := range p.Files {
		writeCounts(s, &p.Files[i])
	}
	for _, remark := range remarks(p) {
		s.comment(pieces{[]byte(remark)})
	}
	table, err := packTable(p, s.totals)
	if err != nil {
		return err
	}
	s.comment(table)
	s.flush()
	return s.err
}

func writeHead(s *stream, p *branch.Profile) {
	for i := range sampleTypes {
		s.valueType(wire.ProfileSampleType, i)
	}
	s.uint(wire.ProfileDefaultType, s.intern(sampleTypes[typeCPU].name))
	s.valueType(wire.ProfilePeriodType, typeCPU)
	s.uint(wire.ProfilePeriod, uint64(p.Samples.Period))
	if !p.Start.IsZero() {
		s.uint(wire.ProfileTime, uint64(p.Start.UnixNano()))
	}
	s.uint(wire.ProfileDuration, uint64(p.Duration))
}

// writeMappings returns the id of each sampled mapping. Equal ones share theirs.
func writeMappings(s *stream, samples *branch.Samples) map[*branch.Mapping]uint64 {
	ids := map[*branch.Mapping]uint64{nil: 0}
	var mappings []*branch.Mapping
	// pprof may name a stripped file from a copy. It then names all of the mapping anew, and would lose inlined frames.
	unnamed, hasLines := map[string]bool{}, map[string]bool{}
	note := func(location *branch.Location) {
		if m := location.Mapping; m != nil && location.Unnamed() {
			unnamed[m.File] = unnamed[m.File] || len(location.Frames) > 0 || m.BuildID != ""
		} else if m != nil && location.Frames[0].Line > 0 {
			hasLines[m.File] = true
		}
		if _, known := ids[location.Mapping]; !known {
			ids[location.Mapping] = 0
			mappings = append(mappings, location.Mapping)
		}
	}
	samples.EachLocation(note)
	if len(mappings) == 0 {
		// Without one, pprof complains that it cannot find the binary.
		mappings = append(mappings, &branch.Mapping{})
	}
	// pprof takes the first for the executable, which Linux maps below its libraries.
	slices.SortStableFunc(mappings, func(a, b *branch.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	written := map[branch.Mapping]uint64{}
	for _, m := range mappings {
		if written[*m] == 0 {
			written[*m] = s.mapping(m, !unnamed[m.File] || hasLines[m.File])
		}
		ids[m] = written[*m]
	}
	return ids
}

func (s *stream) plainLocation(l *branch.Location, mapping uint64) uint64 {
	lines := make([]line, len(l.Frames))
	for i, frame := range l.Frames {
		lines[i] = s.line(frame)
	}
	return s.location(mapping, l.Address, lines...)
}

// writeStep writes an outcome's frame, such as "[if true] app/a.go:44:3", and returns its location.
func writeStep(s *stream, step branch.Step, path uint64) uint64 {
	if step.Kind == branch.JumpKind { // in a binary, whose lines are addresses
		return s.leaf(jumpName(step.Outcome, "", step.File, uint64(step.Line)), path, step.Line)
	}
	// The name is spelled in place: as strings, these would be most of Write's garbage.
	start := s.begin(wire.ProfileString)
	for _, part := range [...]string{"[", string(step.Kind), " ", step.Outcome, "] ", step.File} {
		s.buf = append(s.buf, part...)
	}
	for _, n := range [...]int{step.Line, step.Column} {
		s.buf = strconv.AppendInt(append(s.buf, ':'), int64(n), 10)
	}
	s.end(start)
	return s.location(0, 0, line{s.function(s.countString(), 0, path, 0), step.Line})
}

// writeCounts writes the calls, branches, observations and values of a file. Zeros are in the table alone.
func writeCounts(s *stream, file *branch.File) {
	path := s.intern(cmp.Or(file.Path, file.Name))
	for i := range file.Functions {
		f := &file.Functions[i]
		if f.InSource {
			continue
		}
		evidence := f.Evidence
		if f.CallsUnknown {
			evidence = branch.Partial
		}
		var id uint64 // written on first use, so that what never ran takes no room
		at := func(number int) uint64 {
			if id == 0 {
				id = s.function(s.once(f.Name), 0, path, f.Lines.First)
			}
			return s.location(0, 0, line{id, number})
		}
		if f.Calls > 0 && !f.TopLevel {
			s.sample([]uint64{at(f.Lines.First)}, values{typeCalls: f.Calls}, s.label("evidence", string(evidence)))
		}
		for _, d := range f.Decisions {
			var caller uint64
			for j, o := range d.Outcomes {
				var leaf uint64
				write := func(v values, evidence branch.Evidence) {
					if v == (values{}) {
						return
					}
					if caller == 0 {
						caller = at(d.Line)
					}
					if leaf == 0 && d.Address != 0 {
						leaf = writeJump(s, file, &d, o.Name, path)
					} else if leaf == 0 {
						leaf = writeStep(s, branch.Step{File: file.Name, Line: d.Line, Column: d.Column, Kind: d.Kind, Outcome: o.Name}, path)
					}
					s.sample([]uint64{leaf, caller}, v, s.label("evidence", string(evidence)), s.label("kind", string(d.Kind)))
				}
				write(values{typeBranches: o.Count}, d.Evidence)
				for _, observed := range d.Observed {
					// A burst's observations are the counts above, before they were scaled.
					if observed.Evidence != branch.Burst {
						write(observedValues(observed, j), observed.Evidence)
					}
				}
			}
		}
		for _, site := range f.Values {
			for _, v := range append(slices.Clip(site.Values), branch.Value{Name: "(other)", Count: site.Other}) {
				if v.Count > 0 {
					leaf := writeStep(s, branch.Step{File: file.Name, Line: site.Line, Column: site.Column, Kind: site.Kind, Outcome: v.Name}, path)
					s.sample([]uint64{leaf, at(site.Line)}, values{typeValues: v.Count}, s.label("kind", string(site.Kind)))
				}
			}
		}
	}
}

// remarks returns the comments that pprof shows above its reports. They are for
// people: Read takes the same facts from the table.
func remarks(p *branch.Profile) []string {
	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, printable(fmt.Sprintf(format, args...)))
	}
	if p.Target != "" {
		add("Target: %s", p.Target)
	}
	if p.Samples.Event != "" {
		add("Event: %s", p.Samples.Event)
		add("Lost samples: %d", p.Samples.Lost)
	}
	if b := p.Samples.Branches; b.Source != "" {
		add("Branches: %s", b.Source)
		if b.Records > 0 {
			add("Branch records: %d read; dropped %d duplicate, %d kernel, %d unresolved, %d impossible", b.Records, b.Duplicates, b.Kernel, b.Unresolved, b.Impossible)
		}
	}
	for _, f := range p.Skipped {
		add("Skipped: %s: %s", f.Name, f.Reason)
	}
	for _, note := range p.Notes {
		add("Note: %s", note)
	}
	return lines
}

// printable is for comments and labels, which pprof prints to the terminal as they are.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
