// Package push sends profiles to Pyroscope: it splits them to fit, keeps the parts in
// a spool on disk, and sends each until it is taken. It knows nothing of processes.
package push

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// Pyroscope's defaults refuse a profile of over 16,000 samples or 4 MiB unpacked, and
// throttle for good one that is larger than their burst of 2 MiB.
const (
	maxSamples = 16_000
	maxBytes   = 1 << 20
)

// split returns parts that add up to a profile, as far as Pyroscope would keep it. A profile with no samples has none.
func split(data []byte) ([]*profile.Profile, error) {
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, err
	}
	p.Comments = nil // Pyroscope has no use for the table
	for _, s := range p.Sample {
		// Each label multiplies the series, and this one is in the frame's name too.
		delete(s.Label, "kind")
	}
	for _, t := range p.SampleType {
		t.Type = strings.ReplaceAll(t.Type, "-", "_")
	}
	samples := p.Sample
	var parts []*profile.Profile
	for chunk := range slices.Chunk(samples, maxSamples) {
		parts = appendFitting(parts, p, chunk)
	}
	return parts, nil
}

// appendFitting halves the samples until they fit. One alone is left to the receiver to judge.
func appendFitting(parts []*profile.Profile, whole *profile.Profile, samples []*profile.Sample) []*profile.Profile {
	whole.Sample = samples
	part := whole.Compact()
	var size sizeWriter
	_ = part.WriteUncompressed(&size) // this writer cannot fail
	switch {
	case len(part.Sample) == 0:
		return parts
	case size <= maxBytes || len(samples) == 1:
		return append(parts, part)
	}
	half := len(samples) / 2
	return appendFitting(appendFitting(parts, whole, samples[:half]), whole, samples[half:])
}

type sizeWriter int

func (s *sizeWriter) Write(b []byte) (int, error) {
	*s += sizeWriter(len(b))
	return len(b), nil
}

func pack(p *profile.Profile) []byte {
	var data bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid, and a buffer takes all
	_ = p.WriteUncompressed(zipped)
	_ = zipped.Close()
	return data.Bytes()
}
