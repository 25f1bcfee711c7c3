package pprofexport

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/branchd/branchd/branch"
)

// tablePrefix begins the table's comment. pprof hides comments that begin with '#'.
const tablePrefix = "#branchd "

// The fields of the table's messages, as docs/profile.md lists them. A number is
// never used for anything else.
const (
	tableTotal     = 1
	tableWhole     = 2
	tableTarget    = 3
	tableEvent     = 4
	tableLost      = 5
	tableNote      = 6
	tableSkipped   = 7
	tableFile      = 8
	tableEnclosing = 9
	tableBranches  = 10
	tableNoteKind  = 11

	kindCode   = 1
	kindRemedy = 2

	totalType = 1
	totalSum  = 2

	skippedName   = 1
	skippedReason = 2

	fileName     = 1
	filePath     = 2
	fileHash     = 3
	fileWatched  = 4
	fileFunction = 5
	fileLines    = 6
	fileIgnored  = 7
	fileBound    = 8
	fileAtMost   = 9
	fileSeam     = 10
	fileSource   = 11
	fileIdentity = 12
	fileGaps     = 13

	gapsFunctions = 1
	gapsOutcomes  = 2
	gapsLines     = 3

	functionName     = 1
	functionFirst    = 2
	functionLast     = 3
	functionColumn   = 4
	functionTopLevel = 5
	functionCalls    = 6
	functionEvidence = 7
	functionDecision = 8
	functionCPU      = 9
	functionHotPath  = 10
	functionIgnored  = 11
	functionMargin   = 12
	functionSite     = 13
	functionBound    = 14

	decisionLine     = 1
	decisionColumn   = 2
	decisionKind     = 3
	decisionText     = 4
	decisionEvidence = 5
	decisionOutcome  = 6
	decisionMargin   = 7
	decisionObserved = 8

	outcomeName     = 1
	outcomeCount    = 2
	outcomeEncloses = 3
	outcomeCPU      = 4
	outcomeIgnored  = 5
	outcomeText     = 6

	enclosingFunction  = 1
	enclosingSymbol    = 2
	enclosingFile      = 3
	enclosingLine      = 4
	enclosingStartLine = 5
	enclosingStep      = 6

	stepFile    = 1
	stepLine    = 2
	stepColumn  = 3
	stepKind    = 4
	stepOutcome = 5
)

// packers are kept, as each takes about a megabyte.
var packers = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	return w
}}

// packTable returns the comment that holds all of p but its stacks. It also holds the
// totals of the samples, by which Read can tell that another tool has changed them.
func packTable(p *branch.Profile, totals values) (pieces, error) {
	var comment pieces
	fmt.Fprintf(&comment, "%sversion=%d decisions=%d table=", tablePrefix, versionFor(p), countDecisions(p.Files))
	text := base64.NewEncoder(base64.StdEncoding, &comment)
	zipped := packers.Get().(*zlib.Writer)
	defer packers.Put(zipped)
	zipped.Reset(text)
	defer zipped.Reset(nil) // so that the pool does not keep the comment
	var e encoder
	var err error
	flush := func() {
		if err == nil {
			_, err = zipped.Write(e.buf)
		}
		e.buf = e.buf[:0]
	}
	packHead(&e, p, totals)
	for i := range p.Files {
		packFile(&e, &p.Files[i])
		flush()
	}
	for _, frame := range slices.SortedFunc(maps.Keys(p.Enclosing), compareFrames) {
		packEnclosing(&e, frame, p.Enclosing[frame])
		flush()
	}
	packBranches(&e, &p.Samples.Branches)
	flush()
	err = cmp.Or(err, zipped.Close(), text.Close())
	return comment, err
}

// versionFor returns the earliest version whose readers understand p. Those of version 1
// take any count for a lower bound, which an estimate or a count with a bound is not.
// Those of version 2 know neither a function's bound nor that a line's count may be too high.
func versionFor(p *branch.Profile) int {
	earliest := 1
	for _, file := range p.Files {
		switch {
		case slices.ContainsFunc(file.Functions, hasBound) || slices.ContainsFunc(file.Lines, func(l branch.LineCount) bool { return l.AtMost }):
			return 3
		case file.Bound > 0 || slices.ContainsFunc(file.Functions, holdsEstimate):
			earliest = 2
		}
	}
	return earliest
}

func holdsEstimate(f branch.Function) bool {
	return f.Evidence == branch.Burst || f.Margin > 0 ||
		slices.ContainsFunc(f.Decisions, func(d branch.Decision) bool { return d.Evidence == branch.Burst || d.Margin > 0 })
}

func countDecisions(files []branch.File) int {
	n := 0
	for _, file := range files {
		for _, f := range file.Functions {
			n += len(f.Decisions)
		}
	}
	return n
}

func compareFrames(a, b branch.Frame) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.StartLine, b.StartLine),
		cmp.Compare(a.Function, b.Function), cmp.Compare(a.Symbol, b.Symbol))
}

func packHead(e *encoder, p *branch.Profile, totals values) {
	for i, sum := range totals {
		start := e.begin(tableTotal)
		e.string(totalType, sampleTypes[i].name)
		e.uint(totalSum, sum)
		e.end(start)
	}
	e.bool(tableWhole, p.Whole)
	e.string(tableTarget, p.Target)
	e.string(tableEvent, p.Samples.Event)
	e.uint(tableLost, p.Samples.Lost)
	for _, note := range p.Notes {
		e.string(tableNote, note.String())
		kind := e.begin(tableNoteKind)
		e.string(kindCode, string(note.Code))
		e.string(kindRemedy, note.Remedy)
		e.end(kind)
	}
	for _, f := range p.Skipped {
		start := e.begin(tableSkipped)
		e.string(skippedName, f.Name)
		e.string(skippedReason, f.Reason)
		e.end(start)
	}
}

func packFile(e *encoder, file *branch.File) {
	start := e.begin(tableFile)
	e.string(fileName, file.Name)
	e.string(filePath, file.Path)
	e.string(fileHash, file.Hash)
	e.string(fileSource, file.Source)
	e.string(fileIdentity, file.Identity)
	e.uint(fileWatched, uint64(file.Watched))
	e.uint(fileBound, file.Bound)
	for i := range file.Functions {
		packFunction(e, &file.Functions[i])
	}
	lines, previous := e.begin(fileLines), 0
	for _, l := range file.Lines {
		e.varint(uint64(l.Line - previous))
		e.varint(l.Count)
		previous = l.Line
	}
	e.end(lines)
	packMarks(e, fileIgnored, file.Lines, ignoredMark)
	packMarks(e, fileAtMost, file.Lines, atMostMark)
	for _, seam := range file.Seams {
		packSeam(e, seam)
	}
	if file.Gaps != nil {
		packGaps(e, file.Gaps)
	}
	e.end(start)
}

func packGaps(e *encoder, gaps *branch.Gaps) {
	start := e.begin(fileGaps)
	e.int(gapsFunctions, gaps.Functions)
	e.int(gapsOutcomes, gaps.Outcomes)
	lines, previous := e.begin(gapsLines), 0
	for _, line := range gaps.Lines {
		e.varint(uint64(line - previous))
		previous = line
	}
	e.end(lines)
	e.end(start)
}

// A mark picks one of a line's flags.
type mark func(*branch.LineCount) *bool

func ignoredMark(l *branch.LineCount) *bool { return &l.Ignored }
func atMostMark(l *branch.LineCount) *bool  { return &l.AtMost }

// packMarks writes the indexes of the lines that have a mark.
func packMarks(e *encoder, field int, lines []branch.LineCount, flag mark) {
	var indexes []uint64
	for i := range lines {
		if *flag(&lines[i]) {
			indexes = append(indexes, uint64(i))
		}
	}
	if len(indexes) > 0 {
		e.packed(field, indexes)
	}
}

func packFunction(e *encoder, f *branch.Function) {
	start := e.begin(fileFunction)
	e.string(functionName, f.Name)
	e.int(functionFirst, f.Lines.First)
	e.int(functionLast, f.Lines.Last)
	e.int(functionColumn, f.Column)
	e.bool(functionTopLevel, f.TopLevel)
	e.uint(functionCalls, f.Calls)
	e.string(functionEvidence, string(f.Evidence))
	for i := range f.Decisions {
		packDecision(e, &f.Decisions[i])
	}
	e.uint(functionCPU, uint64(f.CPU))
	packSteps(e, functionHotPath, f.HotPath)
	e.bool(functionIgnored, f.Ignored)
	e.uint(functionMargin, f.Margin)
	e.uint(functionBound, f.Bound)
	for i := range f.Values {
		packSite(e, &f.Values[i])
	}
	e.end(start)
}

func packDecision(e *encoder, d *branch.Decision) {
	start := e.begin(functionDecision)
	e.int(decisionLine, d.Line)
	e.int(decisionColumn, d.Column)
	e.string(decisionKind, string(d.Kind))
	e.string(decisionText, d.Text)
	e.string(decisionEvidence, string(d.Evidence))
	for _, o := range d.Outcomes {
		outcome := e.begin(decisionOutcome)
		e.string(outcomeName, o.Name)
		e.string(outcomeText, o.Text)
		e.uint(outcomeCount, o.Count)
		if len(o.Encloses) > 0 {
			ranges := e.begin(outcomeEncloses)
			for _, r := range o.Encloses {
				// Relative lines repeat, and so compress.
				e.varint(uint64(r.First - d.Line))
				e.varint(uint64(r.Last - r.First))
			}
			e.end(ranges)
		}
		e.uint(outcomeCPU, uint64(o.CPU))
		e.bool(outcomeIgnored, o.Ignored)
		e.end(outcome)
	}
	e.uint(decisionMargin, d.Margin)
	for _, o := range d.Observed {
		packObservations(e, decisionObserved, o)
	}
	e.end(start)
}

func packEnclosing(e *encoder, frame branch.Frame, steps []branch.Step) {
	start := e.begin(tableEnclosing)
	packFrame(e, frame)
	packSteps(e, enclosingStep, steps)
	e.end(start)
}

// packFrame writes the fields that a Frame message shares with an Enclosing.
func packFrame(e *encoder, frame branch.Frame) {
	e.string(enclosingFunction, frame.Function)
	e.string(enclosingSymbol, frame.Symbol)
	e.string(enclosingFile, frame.File)
	e.int(enclosingLine, frame.Line)
	e.int(enclosingStartLine, frame.StartLine)
}

func packSteps(e *encoder, field int, steps []branch.Step) {
	for _, step := range steps {
		start := e.begin(field)
		e.string(stepFile, step.File)
		e.int(stepLine, step.Line)
		e.int(stepColumn, step.Column)
		e.string(stepKind, string(step.Kind))
		e.string(stepOutcome, step.Outcome)
		e.end(start)
	}
}
