package pprofexport

import (
	"math"

	"github.com/branchd/branchd/branch"
)

// The fields of the table's messages for observations and value sites.
const (
	observedEvidence    = 1
	observedCounts      = 2
	observedMispredicts = 3
	observedEffective   = 4

	siteLine   = 1
	siteColumn = 2
	siteKind   = 3
	siteText   = 4
	siteValue  = 5
	siteOther  = 6

	valueName  = 1
	valueCount = 2
)

func packObservations(e *encoder, field int, o branch.Observations) {
	start := e.begin(field)
	e.string(observedEvidence, string(o.Evidence))
	e.packed(observedCounts, o.Counts)
	if len(o.Mispredicts) > 0 {
		e.packed(observedMispredicts, o.Mispredicts)
	}
	e.double(observedEffective, o.Effective)
	e.end(start)
}

func (u *unpacker) observations(message []byte) (o branch.Observations) {
	reservePacked(u, &o.Counts, message, observedCounts, 1)
	reservePacked(u, &o.Mispredicts, message, observedMispredicts, 1)
	for f := range u.fields(message) {
		switch f.number {
		case observedEvidence:
			o.Evidence = branch.Evidence(u.word(f.data))
		case observedCounts:
			o.Counts = u.varints(o.Counts, f)
		case observedMispredicts:
			o.Mispredicts = u.varints(o.Mispredicts, f)
		case observedEffective:
			// What is no number of trials is worth none, and the counts still stand.
			if n := u.double(f); n > 0 && n <= math.MaxUint64 {
				o.Effective = n
			}
		}
	}
	return o
}

// fits reports whether o has a count for each of so many outcomes.
func fits(o branch.Observations, outcomes int) bool {
	return len(o.Counts) == outcomes && (o.Mispredicts == nil || len(o.Mispredicts) == outcomes)
}

// observedValues returns the sample of one outcome.
func observedValues(o branch.Observations, outcome int) (v values) {
	if outcome < len(o.Counts) {
		v[typeBranchSamples] = o.Counts[outcome]
	}
	if outcome < len(o.Mispredicts) {
		v[typeMispredicts] = o.Mispredicts[outcome]
	}
	return v
}

func packSite(e *encoder, site *branch.ValueSite) {
	start := e.begin(functionSite)
	e.int(siteLine, site.Line)
	e.int(siteColumn, site.Column)
	e.string(siteKind, string(site.Kind))
	e.string(siteText, site.Text)
	for _, v := range site.Values {
		value := e.begin(siteValue)
		e.string(valueName, v.Name)
		e.uint(valueCount, v.Count)
		e.end(value)
	}
	e.uint(siteOther, site.Other)
	e.end(start)
}

func (u *unpacker) site(message []byte) (site branch.ValueSite) {
	reserve(u, &site.Values, message, siteValue)
	for f := range u.fields(message) {
		switch f.number {
		case siteLine:
			site.Line = int(f.value)
		case siteColumn:
			site.Column = int(f.value)
		case siteKind:
			site.Kind = branch.Kind(u.word(f.data))
		case siteText:
			site.Text = string(f.data)
		case siteValue:
			site.Values = append(site.Values, u.value(f.data))
		case siteOther:
			site.Other = f.value
		}
	}
	return site
}

func (u *unpacker) value(message []byte) (v branch.Value) {
	for f := range u.fields(message) {
		switch f.number {
		case valueName:
			v.Name = u.word(f.data)
		case valueCount:
			v.Count = f.value
		}
	}
	return v
}
