package report

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// The field names below are promised to users: add to them, and change none.
// docs/reports.md describes each.

type jsonHead struct {
	Version     int          `json:"version"`
	Target      string       `json:"target,omitempty"`
	Start       time.Time    `json:"start,omitzero"`
	Duration    int64        `json:"duration_ns"`
	Whole       bool         `json:"whole"`
	Event       string       `json:"event,omitempty"`
	Samples     uint64       `json:"samples"`
	LostSamples uint64       `json:"lost_samples"`
	CPU         int64        `json:"cpu_ns"`
	User        *int64       `json:"user_ns,omitempty"`
	System      *int64       `json:"system_ns,omitempty"`
	Unsampled   int64        `json:"unsampled_ns,omitempty"`
	Truncated   uint64       `json:"truncated_samples,omitempty"`
	Broken      uint64       `json:"broken_samples,omitempty"`
	Records     *jsonRecords `json:"branch_records,omitempty"`
	Coverage    struct {
		Lines     jsonTally `json:"lines"`
		Functions jsonTally `json:"functions"`
		Outcomes  jsonTally `json:"outcomes"`
	} `json:"coverage"`
	Notes      []string   `json:"notes"`
	TypedNotes []jsonNote `json:"typed_notes"`
}

type jsonNote struct {
	Code   branch.NoteCode `json:"code"`
	Cause  string          `json:"cause"`
	Remedy string          `json:"remedy,omitempty"`
}

type jsonTally struct {
	Total  int `json:"total"`
	Seen   int `json:"seen"`
	Unseen int `json:"unseen"`
	AtMost int `json:"at_most,omitempty"`
}

func tallyOf(t tally) jsonTally { return jsonTally{t.total(), t.seen, t.unseen, t.reached} }

type jsonSkipped struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

type jsonFile struct {
	File    string `json:"file"`
	Path    string `json:"path"`
	Hash    string `json:"hash"`
	Watched int64  `json:"watched_ns"`
	Bound   uint64 `json:"bound,omitempty"`
	// These are for counts of machine code.
	Binary   string `json:"binary,omitempty"`
	BuildID  string `json:"build_id,omitempty"`
	Build    string `json:"build,omitempty"`
	Unchosen int    `json:"unchosen,omitempty"`
}

func fileOf(f branch.File) jsonFile {
	j := jsonFile{f.Name, f.Path, f.Hash, int64(f.Watched), f.Bound, f.Build.Path, f.Build.ID, f.Build.Key, 0}
	if f.Binary != nil {
		j.Unchosen = f.Binary.Unchosen
	}
	return j
}

type jsonPosition struct {
	File string `json:"file"`
	// Hash and Build are set only where File alone would not tell which version is meant.
	Hash   string `json:"hash,omitempty"`
	Build  string `json:"build,omitempty"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

type jsonFunction struct {
	jsonPosition
	Function string `json:"function"`
	*jsonAddress
	Evidence branch.Evidence `json:"evidence"`
	Calls    uint64          `json:"calls"`
	Bound    uint64          `json:"bound,omitempty"`
	Margin   uint64          `json:"margin,omitempty"`
	Unseen   bool            `json:"unseen,omitempty"`
	Ignored  bool            `json:"ignored,omitempty"`
	CPU      int64           `json:"cpu_ns,omitempty"`
	HotPath  []jsonStep      `json:"hot_path,omitempty"`
}

type jsonStep struct {
	Line    int         `json:"line"`
	Column  int         `json:"column"`
	Kind    branch.Kind `json:"kind"`
	Outcome string      `json:"outcome"`
	Address string      `json:"address,omitempty"`
}

// A jsonDecisionName is how the list of decisions, and each answer, names a decision.
type jsonDecisionName struct {
	jsonPosition
	Function string      `json:"function"`
	Kind     branch.Kind `json:"kind"`
	Text     string      `json:"text,omitempty"`
	*jsonAddress
	Evidence branch.Evidence `json:"evidence"`
	Bound    uint64          `json:"bound,omitempty"`
	Margin   uint64          `json:"margin,omitempty"`
}

type jsonDecision struct {
	jsonDecisionName
	CPU      int64          `json:"cpu_ns,omitempty"`
	Outcomes []jsonOutcome  `json:"outcomes"`
	Observed []jsonObserved `json:"observed,omitempty"`
}

type jsonOutcome struct {
	Name     string    `json:"name"`
	Text     string    `json:"text,omitempty"`
	Count    uint64    `json:"count"`
	Share    *float64  `json:"share,omitempty"`
	Interval *interval `json:"interval,omitempty"`
	Unseen   bool      `json:"unseen,omitempty"`
	CPU      int64     `json:"cpu_ns,omitempty"`
	Each     float64   `json:"ns_per_execution,omitempty"`
	Ignored  bool      `json:"ignored,omitempty"`
	LeadsTo  *jsonLead `json:"leads_to,omitempty"`
}

// JSON writes the report for programs. Each file, function and decision takes one
// line, so that it streams, and so that grep and diff work on it.
func JSON(w io.Writer, p *branch.Profile, o Options) error {
	if err := NeedIntact(p); err != nil {
		return err
	}
	all := p
	p = shown(p)
	out := &jsonWriter{Writer: bufio.NewWriter(w)}
	out.write(bytes.TrimSuffix(out.encode(headOf(p)), []byte("}")))
	if processes := processesOf(p); processes != nil {
		writeList(out, "processes", slices.Values(processes), func(j jsonProcess) jsonProcess { return j })
	}
	writeList(out, "skipped", slices.Values(p.Skipped), func(f branch.SkippedFile) jsonSkipped { return jsonSkipped{f.Name, f.Reason} })
	writeList(out, "files", slices.Values(p.Files), fileOf)
	writeList(out, "functions", func(yield func(locatedFunction) bool) {
		for f := range eachFunction(p) {
			if !f.TopLevel && !yield(f) {
				return
			}
		}
	}, func(f locatedFunction) jsonFunction { return functionOf(f, p.Whole) })
	jumps := hottestJumps(p)
	writeList(out, "decisions", func(yield func(located) bool) {
		for i := range p.Files {
			for d := range eachDecision(p, i) {
				if !yield(d) {
					return
				}
			}
		}
		slices.Values(jumps)(yield)
	}, decisionTimesOf(p).decisionOf)
	writeList(out, "values", slices.Values(hottestSites(p)), siteOf)
	writeList(out, "indirect_calls", slices.Values(hottestCalls(p)), callOf)
	addressed := jumpsByAddress(jumps)
	writeList(out, "jump_paths", slices.Values(hottestPaths(p)), func(path branch.JumpPath) jsonPath { return pathOf(path, addressed) })
	writeList(out, "misses", slices.Values(hottestMisses(p)), missesOf)
	out.machineCode(all)
	out.answers(p, shown(o.Base), jumps)
	fmt.Fprint(out, "}\n")
	if out.err != nil {
		return out.err
	}
	return out.Flush()
}

// NeedIntact refuses a profile whose counts are gone, lest "no decisions" pass for a result.
func NeedIntact(p *branch.Profile) error {
	if p.Altered != "" {
		return fmt.Errorf("the profile was %s, so it gives no counts or coverage: give branchd report the original files, which it adds up itself", p.Altered)
	}
	return nil
}

func headOf(p *branch.Profile) jsonHead {
	u := usageOf(p)
	h := jsonHead{
		Version: 1, Target: p.Target, Start: p.Start.UTC(), Duration: int64(p.Duration), Whole: p.Whole,
		Event: p.Samples.Event, Samples: u.samples, LostSamples: p.Samples.Lost, CPU: int64(u.cpu),
		Unsampled: int64(p.Samples.Unsampled), Truncated: u.truncated, Broken: u.broken,
		Notes: p.Notes.Lines(), TypedNotes: []jsonNote{},
	}
	if p.Samples.SystemKnown {
		h.User, h.System = new(int64(u.cpu-u.system)), new(int64(u.system))
	}
	for _, note := range p.Notes {
		h.TypedNotes = append(h.TypedNotes, jsonNote(note))
	}
	if b := p.Samples.Branches; b.Source != "" {
		h.Records = &jsonRecords{b.Source, b.Records, b.Duplicates, b.Kernel, b.Unresolved, b.Impossible}
	}
	c := totalCoverage(p)
	h.Coverage.Lines, h.Coverage.Functions, h.Coverage.Outcomes = tallyOf(c.lines), tallyOf(c.functions), tallyOf(c.outcomes)
	return h
}

func positionOf(file *branch.File, versioned bool, line, column int) jsonPosition {
	at := jsonPosition{File: file.Name, Line: line, Column: column}
	if versioned {
		at.Hash, at.Build = file.Hash, file.Build.Key
	}
	if byAddress(file) {
		at.Line = 0
	}
	return at
}

func functionOf(f locatedFunction, whole bool) jsonFunction {
	j := jsonFunction{
		jsonPosition: positionOf(f.file, f.versioned, f.Lines.First, f.Column), Function: f.Name, jsonAddress: entryAddress(f), Evidence: callsOf(f.Function).evidence,
		Calls: f.Calls, Bound: callsOf(f.Function).bound, Margin: f.Margin, Unseen: entryOf(f.Function, whole).missed(),
		Ignored: f.Ignored, CPU: int64(f.CPU),
	}
	for _, step := range f.HotPath {
		s := jsonStep{step.Line, step.Column, step.Kind, step.Outcome, ""}
		if byAddress(f.file) {
			s.Line, s.Address = 0, fmt.Sprintf("%#x", step.Line)
		}
		j.HotPath = append(j.HotPath, s)
	}
	return j
}

func nameOf(d located) jsonDecisionName {
	j := jsonDecisionName{
		jsonPosition: positionOf(d.file, d.versioned, d.Line, d.Column), Function: d.function, Kind: d.Kind, Text: d.Text,
		Evidence: d.Evidence, Bound: d.count(branch.Outcome{}).bound, Margin: d.Margin,
	}
	if d.jump != nil {
		at := instructionOf(d.jump.At)
		j.Function, j.jsonAddress = at.Function, &at.jsonAddress
	} else if d.Address != 0 {
		j.jsonAddress = addressIn(d.file, d.Address)
	}
	return j
}

func (t decisionTimes) decisionOf(d located) jsonDecision {
	j := jsonDecision{nameOf(d), int64(t.of(d)), make([]jsonOutcome, len(d.Outcomes)), observedOf(d.Decision)}
	for i, o := range d.Outcomes {
		count := d.count(o)
		j.Outcomes[i] = jsonOutcome{
			Name: o.Name, Text: o.Text, Count: o.Count, Interval: d.interval(o), Unseen: count.absent() && count.exact(),
			CPU: int64(o.CPU), Each: timeEach(d, o), Ignored: o.Ignored,
		}
		if d.decided > 0 {
			j.Outcomes[i].Share = new(d.share(o))
		}
		if d.jump != nil {
			j.Outcomes[i].LeadsTo = leadOf(d.jump.Leads[i])
		}
	}
	return j
}
