// Package pprofexport writes a profile as gzipped pprof, and reads it back.
//
// The file serves two kinds of reader. Other tools see ordinary samples, of the types
// in sampleTypes. branchd also needs what pprof has no place for, or drops: outcomes
// that were never taken, conditions, hashes. That is the table, packed into one hidden
// comment. docs/profile.md specifies the samples, and table.proto the table.
//
// The package computes nothing: it stores what package merge has joined.
package pprofexport

// version is that of the format that Write stores. A field that old readers may ignore needs
// no new version; a change that they would misread does.
const version = 4

// The sample types, as indexes into a sample's values.
const (
	typeSamples = iota
	typeCPU
	typePath
	typeBranches
	typeCalls
	typeBranchSamples
	typeMispredicts
	typeRanges
	typeValues
	typeCount
)

var sampleTypes = [typeCount]struct{ name, unit string }{
	typeSamples:  {"samples", "count"},
	typeCPU:      {"cpu", "nanoseconds"},
	typePath:     {"path", "nanoseconds"},
	typeBranches: {"branches", "count"},
	typeCalls:    {"calls", "count"},

	typeBranchSamples: {"branch_samples", "count"},
	typeMispredicts:   {"mispredicts", "count"},
	typeRanges:        {"ranges", "count"},
	typeValues:        {"values", "count"},
}

// values holds one value for each sample type.
type values [typeCount]uint64
