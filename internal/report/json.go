package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/branchd/branchd/branch"
)

// The field names below are promised to users: add to them, and change none.
// docs/reports.md describes each.

type jsonHead struct {
	Version     int       `json:"version"`
	Target      string    `json:"target,omitempty"`
	Start       time.Time `json:"start,omitzero"`
	Duration    int64     `json:"duration_ns"`
	Whole       bool      `json:"whole"`
	Event       string    `json:"event,omitempty"`
	Samples     uint64    `json:"samples"`
	LostSamples uint64    `json:"lost_samples"`
	CPU         int64     `json:"cpu_ns"`
	Coverage    struct {
		Lines     jsonTally `json:"lines"`
		Functions jsonTally `json:"functions"`
		Outcomes  jsonTally `json:"outcomes"`
	} `json:"coverage"`
	Notes []string `json:"notes"`
}

type jsonTally struct {
	Total  int `json:"total"`
	Seen   int `json:"seen"`
	Unseen int `json:"unseen"`
}

type jsonSkipped struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

type jsonFile struct {
	File    string `json:"file"`
	Path    string `json:"path"`
	Hash    string `json:"hash"`
	Watched int64  `json:"watched_ns"`
}

type jsonPosition struct {
	File string `json:"file"`
	// Hash is set only where File alone would not tell which version is meant.
	Hash   string `json:"hash,omitempty"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

type jsonFunction struct {
	jsonPosition
	Function string          `json:"function"`
	Evidence branch.Evidence `json:"evidence"`
	Calls    uint64          `json:"calls"`
	Ignored  bool            `json:"ignored,omitempty"`
	CPU      int64           `json:"cpu_ns,omitempty"`
	HotPath  []jsonStep      `json:"hot_path,omitempty"`
}

type jsonStep struct {
	Line    int         `json:"line"`
	Column  int         `json:"column"`
	Kind    branch.Kind `json:"kind"`
	Outcome string      `json:"outcome"`
}

type jsonDecision struct {
	jsonPosition
	Function string          `json:"function"`
	Kind     branch.Kind     `json:"kind"`
	Text     string          `json:"text,omitempty"`
	Evidence branch.Evidence `json:"evidence"`
	Outcomes []jsonOutcome   `json:"outcomes"`
}

type jsonOutcome struct {
	Name    string   `json:"name"`
	Count   uint64   `json:"count"`
	Share   *float64 `json:"share,omitempty"`
	CPU     int64    `json:"cpu_ns,omitempty"`
	Each    float64  `json:"ns_per_execution,omitempty"`
	Ignored bool     `json:"ignored,omitempty"`
}

// JSON writes the report for programs. Each file, function and decision takes one
// line, so that it streams, and so that grep and diff work on it.
func JSON(w io.Writer, p *branch.Profile, o Options) error {
	if err := NeedIntact(p); err != nil {
		return err
	}
	out := &jsonWriter{Writer: bufio.NewWriter(w)}
	out.write(bytes.TrimSuffix(out.encode(headOf(p)), []byte("}")))
	out.list("skipped", func(yield func(any) bool) {
		for _, f := range p.Skipped {
			if !yield(jsonSkipped{f.Name, f.Reason}) {
				return
			}
		}
	})
	out.list("files", func(yield func(any) bool) {
		for _, f := range p.Files {
			if !yield(jsonFile{f.Name, f.Path, f.Hash, int64(f.Watched)}) {
				return
			}
		}
	})
	out.list("functions", func(yield func(any) bool) {
		for at, f := range eachFunction(p) {
			if !f.TopLevel && !yield(functionOf(at, f)) {
				return
			}
		}
	})
	out.list("decisions", func(yield func(any) bool) {
		for at, f := range eachFunction(p) {
			for i := range f.Decisions {
				if !yield(decisionOf(at, f, &f.Decisions[i])) {
					return
				}
			}
		}
	})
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
	samples, cpu := sampled(p)
	h := jsonHead{
		Version: 1, Target: p.Target, Start: p.Start.UTC(), Duration: int64(p.Duration), Whole: p.Whole,
		Event: p.Samples.Event, Samples: samples, LostSamples: p.Samples.Lost, CPU: int64(cpu),
		Notes: append([]string{}, p.Notes...),
	}
	of := func(t tally) jsonTally { return jsonTally{t.total(), t.seen, t.unseen} }
	c := totalCoverage(p)
	h.Coverage.Lines, h.Coverage.Functions, h.Coverage.Outcomes = of(c.lines), of(c.functions), of(c.outcomes)
	return h
}

func eachFunction(p *branch.Profile) iter.Seq2[jsonPosition, *branch.Function] {
	return func(yield func(jsonPosition, *branch.Function) bool) {
		for i, file := range p.Files {
			at := jsonPosition{File: file.Name}
			if hasVersions(p.Files, i) {
				at.Hash = file.Hash
			}
			for j, f := range file.Functions {
				if at.Line, at.Column = f.Lines.First, f.Column; !yield(at, &file.Functions[j]) {
					return
				}
			}
		}
	}
}

func functionOf(at jsonPosition, f *branch.Function) jsonFunction {
	j := jsonFunction{jsonPosition: at, Function: f.Name, Evidence: f.Evidence, Calls: f.Calls, Ignored: f.Ignored, CPU: int64(f.CPU)}
	for _, step := range f.HotPath {
		j.HotPath = append(j.HotPath, jsonStep{step.Line, step.Column, step.Kind, step.Outcome})
	}
	return j
}

func decisionOf(at jsonPosition, f *branch.Function, d *branch.Decision) jsonDecision {
	at.Line, at.Column = d.Line, d.Column
	j := jsonDecision{at, f.Name, d.Kind, d.Text, d.Evidence, make([]jsonOutcome, len(d.Outcomes))}
	total := decided(d)
	for i, o := range d.Outcomes {
		j.Outcomes[i] = jsonOutcome{Name: o.Name, Count: o.Count, CPU: int64(o.CPU), Each: timeEach(d, o), Ignored: o.Ignored}
		if total > 0 {
			j.Outcomes[i].Share = new(float64(o.Count) / float64(total))
		}
	}
	return j
}

// A jsonWriter leaves write errors to Flush, and keeps the first error of encoding.
type jsonWriter struct {
	*bufio.Writer
	scratch bytes.Buffer
	err     error
}

func (w *jsonWriter) list(name string, items iter.Seq[any]) {
	fmt.Fprintf(w, ",\n%q:[", name)
	separator := "\n"
	for item := range items {
		fmt.Fprint(w, separator)
		w.write(w.encode(item))
		separator = ",\n"
	}
	fmt.Fprint(w, "]")
}

// encode returns bytes that are valid until the next call.
func (w *jsonWriter) encode(v any) []byte {
	w.scratch.Reset()
	encoder := json.NewEncoder(&w.scratch)
	encoder.SetEscapeHTML(false) // conditions are full of < and &&
	if err := encoder.Encode(v); err != nil && w.err == nil {
		w.err = err
	}
	return bytes.TrimSpace(w.scratch.Bytes())
}

// write escapes what encoding/json lets through and a terminal would obey, such as U+009B.
func (w *jsonWriter) write(encoded []byte) {
	for _, r := range string(encoded) {
		if unicode.IsPrint(r) {
			_, _ = w.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(w, `\u%04x`, unit)
		}
	}
}
