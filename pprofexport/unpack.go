package pprofexport

import (
	"compress/zlib"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
)

// A table is the content of the hidden comment.
type table struct {
	// profile lacks what pprof's own fields hold: stacks, period and times.
	profile branch.Profile
	// totals are the sums of the samples as written, by sample type.
	totals map[string]uint64
}

func unpackTable(comment string, b *budget) (*table, error) {
	keys := map[string]string{}
	for word := range strings.FieldsSeq(strings.TrimPrefix(comment, tablePrefix)) {
		key, value, _ := strings.Cut(word, "=")
		if key == "version" || key == "decisions" || key == "table" {
			keys[key] = value
		}
	}
	switch stored, err := strconv.Atoi(keys["version"]); {
	case err != nil || stored < 1:
		return nil, damaged(errors.New("it states no format version"))
	case stored > version:
		return nil, fmt.Errorf("the profile has format version %d, and this branchd reads up to %d: upgrade branchd", stored, version)
	}
	data, err := inflate(b, func() (io.Reader, error) {
		return zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(keys["table"])))
	})
	if err != nil {
		return nil, err
	}
	u := unpacker{words: map[string]string{}, budget: b}
	t := u.table(data)
	switch held := countDecisions(t.profile.Files); {
	case b.left < 0:
		return nil, b.spent
	case u.malformed:
		return nil, damaged(errors.New("its table of decisions is malformed"))
	case strconv.Itoa(held) != keys["decisions"]:
		return nil, damaged(fmt.Errorf("it holds %d decisions but states %.20q", held, keys["decisions"]))
	}
	return t, nil
}

// entryCost is about what an entry of a map takes, in bytes, though it may be stored in two.
const entryCost = 256

// An unpacker decodes the table. It ignores fields that it does not know.
type unpacker struct {
	decoder
	words  map[string]string
	budget *budget
}

// require marks the table as malformed unless what its readers rely on holds.
func (u *unpacker) require(holds bool) { u.malformed = u.malformed || !holds }

// word returns a string that many records share.
func (u *unpacker) word(b []byte) string {
	s, known := u.words[string(b)]
	if !known {
		u.charge(entryCost / 4)
		s = string(b)
		u.words[s] = s
	}
	return s
}

// pair takes two varints off a packed list.
func (u *unpacker) pair(b []byte) (first, second uint64, rest []byte) {
	first, b = u.varint(b)
	second, b = u.varint(b)
	return first, second, b
}

func (u *unpacker) table(message []byte) *table {
	t := &table{totals: map[string]uint64{}}
	p, classified := &t.profile, 0
	reserve(u, (*[]branch.Note)(&p.Notes), message, tableNote)
	reserve(u, &p.Skipped, message, tableSkipped)
	reserve(u, &p.Files, message, tableFile)
	for f := range u.fields(message) {
		switch f.number {
		case tableTotal:
			u.charge(entryCost)
			name, sum := u.total(f.data)
			t.totals[name] = sum
		case tableWhole:
			p.Whole = f.value != 0
		case tableTarget:
			p.Target = string(f.data)
		case tableEvent:
			p.Samples.Event = string(f.data)
		case tableLost:
			p.Samples.Lost = f.value
		case tableNote:
			p.Notes = append(p.Notes, branch.Note{Code: branch.Unclassified, Cause: string(f.data)})
		case tableNoteKind:
			if classified < len(p.Notes) {
				u.classify(&p.Notes[classified], f.data)
			}
			classified++
		case tableSkipped:
			p.Skipped = append(p.Skipped, u.skipped(f.data))
		case tableFile:
			p.Files = append(p.Files, u.file(f.data))
		case tableEnclosing:
			if p.Enclosing == nil {
				p.Enclosing = map[branch.Frame][]branch.Step{}
			}
			u.charge(entryCost)
			frame, steps := u.enclosing(f.data)
			p.Enclosing[frame] = steps
		case tableBranches:
			p.Samples.Branches = u.branches(f.data)
		}
	}
	return t
}

// classify gives a note its code, and parts its text into cause and remedy.
func (u *unpacker) classify(note *branch.Note, message []byte) {
	for f := range u.fields(message) {
		switch f.number {
		case kindCode:
			note.Code = branch.NoteCode(f.data)
		case kindRemedy:
			if cause, found := strings.CutSuffix(note.Cause, ": "+string(f.data)); found && len(f.data) > 0 {
				note.Cause, note.Remedy = cause, note.Cause[len(cause)+2:]
			}
		}
	}
}

func (u *unpacker) total(message []byte) (name string, sum uint64) {
	for f := range u.fields(message) {
		switch f.number {
		case totalType:
			name = string(f.data)
		case totalSum:
			sum = f.value
		}
	}
	return name, sum
}

func (u *unpacker) skipped(message []byte) (file branch.SkippedFile) {
	for f := range u.fields(message) {
		switch f.number {
		case skippedName:
			file.Name = string(f.data)
		case skippedReason:
			file.Reason = u.word(f.data)
		}
	}
	return file
}

func (u *unpacker) file(message []byte) (file branch.File) {
	reserve(u, &file.Functions, message, fileFunction)
	reserve(u, &file.Seams, message, fileSeam)
	reservePacked(u, &file.Lines, message, fileLines, 2)
	for f := range u.fields(message) {
		switch f.number {
		case fileName:
			file.Name = u.word(f.data)
		case filePath:
			file.Path = u.word(f.data)
		case fileSource:
			file.Source = u.word(f.data)
		case fileIdentity:
			file.Identity = u.word(f.data)
		case fileGaps:
			file.Gaps = u.gaps(f.data)
		case fileHash:
			file.Hash = string(f.data)
		case fileWatched:
			file.Watched = time.Duration(f.value)
		case fileBound:
			file.Bound = f.value
		case fileSeam:
			file.Seams = append(file.Seams, u.seam(f.data))
		case fileFunction:
			file.Functions = append(file.Functions, u.function(f.data))
		case fileLines:
			for line, rest := 0, f.data; len(rest) > 0 && !u.malformed; {
				var advance, count uint64
				advance, count, rest = u.pair(rest)
				line += int(advance)
				file.Lines = append(file.Lines, branch.LineCount{Line: line, Count: count})
			}
		}
	}
	// Fields may come in any order, so only now are the lines sure to be known.
	for f := range u.fields(message) {
		switch f.number {
		case fileIgnored:
			u.mark(file.Lines, f.data, ignoredMark)
		case fileAtMost:
			u.mark(file.Lines, f.data, atMostMark)
		}
	}
	spreadBound(&file)
	return file
}

func (u *unpacker) gaps(message []byte) *branch.Gaps {
	gaps := &branch.Gaps{}
	reservePacked(u, &gaps.Lines, message, gapsLines, 1)
	for f := range u.fields(message) {
		switch f.number {
		case gapsFunctions:
			gaps.Functions = int(min(f.value, math.MaxInt32))
		case gapsOutcomes:
			gaps.Outcomes = int(min(f.value, math.MaxInt32))
		case gapsLines:
			for line, rest := 0, f.data; len(rest) > 0 && !u.malformed; {
				var advance uint64
				advance, rest = u.varint(rest)
				line += int(advance)
				gaps.Lines = append(gaps.Lines, line)
			}
		}
	}
	return gaps
}

// mark marks the lines at a packed list of indexes.
func (u *unpacker) mark(lines []branch.LineCount, indexes []byte, flag mark) {
	for len(indexes) > 0 && !u.malformed {
		var i uint64
		if i, indexes = u.varint(indexes); i >= uint64(len(lines)) {
			u.malformed = true
			return
		}
		*flag(&lines[i]) = true
	}
}

func (u *unpacker) function(message []byte) (function branch.Function) {
	reserve(u, &function.Decisions, message, functionDecision)
	reserve(u, &function.Values, message, functionSite)
	reserve(u, &function.HotPath, message, functionHotPath)
	for f := range u.fields(message) {
		switch f.number {
		case functionName:
			function.Name = string(f.data)
		case functionFirst:
			function.Lines.First = int(f.value)
		case functionLast:
			function.Lines.Last = int(f.value)
		case functionColumn:
			function.Column = int(f.value)
		case functionTopLevel:
			function.TopLevel = f.value != 0
		case functionCalls:
			function.Calls = f.value
		case functionEvidence:
			function.Evidence = branch.Evidence(u.word(f.data))
		case functionDecision:
			function.Decisions = append(function.Decisions, u.decision(f.data))
		case functionCPU:
			function.CPU = time.Duration(f.value)
		case functionIgnored:
			function.Ignored = f.value != 0
		case functionMargin:
			function.Margin = f.value
		case functionBound:
			function.Bound = f.value
		case functionSite:
			function.Values = append(function.Values, u.site(f.data))
		case functionHotPath:
			function.HotPath = append(function.HotPath, u.step(f.data))
		}
	}
	return function
}

func (u *unpacker) decision(message []byte) (d branch.Decision) {
	reserve(u, &d.Outcomes, message, decisionOutcome)
	reserve(u, &d.Observed, message, decisionObserved)
	for f := range u.fields(message) {
		switch f.number {
		case decisionLine:
			d.Line = int(f.value)
		case decisionColumn:
			d.Column = int(f.value)
		case decisionKind:
			d.Kind = branch.Kind(u.word(f.data))
		case decisionText:
			d.Text = string(f.data)
		case decisionEvidence:
			d.Evidence = branch.Evidence(u.word(f.data))
		case decisionOutcome:
			d.Outcomes = append(d.Outcomes, u.outcome(f.data))
		case decisionMargin:
			d.Margin = f.value
		case decisionObserved:
			d.Observed = append(d.Observed, u.observations(f.data))
		}
	}
	for _, o := range d.Observed {
		u.require(fits(o, len(d.Outcomes)))
	}
	// Fields may come in any order, so only now is the line sure to be known.
	for _, o := range d.Outcomes {
		for i := range o.Encloses {
			o.Encloses[i].First += d.Line
			o.Encloses[i].Last += d.Line
		}
	}
	return d
}

// outcome returns lines relative to the decision's.
func (u *unpacker) outcome(message []byte) (o branch.Outcome) {
	reservePacked(u, &o.Encloses, message, outcomeEncloses, 2)
	for f := range u.fields(message) {
		switch f.number {
		case outcomeName:
			o.Name = u.word(f.data)
		case outcomeText:
			o.Text = string(f.data)
		case outcomeCount:
			o.Count = f.value
		case outcomeEncloses:
			for rest := f.data; len(rest) > 0 && !u.malformed; {
				var first, more uint64
				first, more, rest = u.pair(rest)
				o.Encloses = append(o.Encloses, branch.LineRange{First: int(first), Last: int(first + more)})
			}
		case outcomeIgnored:
			o.Ignored = f.value != 0
		case outcomeCPU:
			o.CPU = time.Duration(f.value)
		}
	}
	return o
}

func (u *unpacker) enclosing(message []byte) (frame branch.Frame, steps []branch.Step) {
	reserve(u, &steps, message, enclosingStep)
	for f := range u.fields(message) {
		switch f.number {
		case enclosingFunction:
			frame.Function = u.word(f.data)
		case enclosingSymbol:
			frame.Symbol = u.word(f.data)
		case enclosingFile:
			frame.File = u.word(f.data)
		case enclosingLine:
			frame.Line = int(f.value)
		case enclosingStartLine:
			frame.StartLine = int(f.value)
		case enclosingStep:
			steps = append(steps, u.step(f.data))
		}
	}
	return frame, steps
}

func (u *unpacker) step(message []byte) (step branch.Step) {
	for f := range u.fields(message) {
		switch f.number {
		case stepFile:
			step.File = u.word(f.data)
		case stepLine:
			step.Line = int(f.value)
		case stepColumn:
			step.Column = int(f.value)
		case stepKind:
			step.Kind = branch.Kind(u.word(f.data))
		case stepOutcome:
			step.Outcome = u.word(f.data)
		}
	}
	return step
}
