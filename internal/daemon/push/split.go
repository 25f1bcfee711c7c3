// Package push sends profiles to Pyroscope: it splits them to fit, keeps the parts in
// a spool on disk, and sends each until it is taken. It knows nothing of processes.
package push

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/internal/daemon/rewrite"
)

// Pyroscope's defaults refuse a profile of over 16,000 samples or 4 MiB unpacked, and
// throttle for good one that is larger than their burst of 2 MiB.
const (
	maxSamples = rewrite.MaxSamples
	maxBytes   = 1 << 20
)

// split returns parts that add up to a profile, as far as Pyroscope would keep it. A profile with no samples has none.
func split(whole rewrite.Profile) (parts []rewrite.Profile, err error) {
	whole = whole.Portable()
	switch samples := whole.Samples(); {
	case samples == 0:
		return nil, nil
	case samples <= maxSamples && len(whole) <= maxBytes:
		return []rewrite.Profile{whole}, nil
	}
	p, err := profile.ParseUncompressed(whole)
	if err != nil {
		return nil, err
	}
	each := len(p.Sample)/(len(whole)/maxBytes+1) + 1 // a guess that mostly fits
	for chunk := range slices.Chunk(p.Sample, min(each, maxSamples)) {
		parts = appendFitting(parts, p, chunk)
	}
	return parts, nil
}

// appendFitting halves the samples until they fit. One alone is left to the receiver to judge.
func appendFitting(parts []rewrite.Profile, whole *profile.Profile, samples []*profile.Sample) []rewrite.Profile {
	if part := rewrite.Part(whole, samples); len(part) <= maxBytes || len(samples) == 1 {
		return append(parts, part)
	}
	half := len(samples) / 2
	return appendFitting(appendFitting(parts, whole, samples[:half]), whole, samples[half:])
}
