package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/branchd/branchd/branch"
)

// Lcov writes a tracefile for lcov 1 and 2. It looks for moved source in the folder
// source, if that is not empty, and in the current one. A file whose source is missing
// or has changed is left out. The warnings say so, escaped for a terminal.
func Lcov(w io.Writer, p *branch.Profile, source string) (warnings []string, err error) {
	if err := NeedIntact(p); err != nil {
		return nil, err
	}
	if len(p.Files) == 0 {
		return nil, errNoCounts
	}
	p = shown(p)
	if !slices.ContainsFunc(p.Files, func(f branch.File) bool { return f.Binary == nil }) {
		return nil, errors.New("the counted code has no line tables, which lcov needs: build it with -g, or read its counts with --format json")
	}
	finder := newSourceFinder(source)
	out := lcovWriter{Writer: bufio.NewWriter(w)}
	var lost []string
	unread := 0
	for i := range p.Files {
		counted := measured(&p.Files[i])
		file := settled(counted)
		lines, capped := lcovLines(counted, file)
		if len(lines) == 0 {
			continue
		}
		if file.Hash == "" && file.Build.Key != "" {
			unread++
			continue
		}
		path, err := finder.find(file)
		if strings.ContainsFunc(path, unicode.IsControl) {
			err = errors.New("lcov cannot name its path")
		}
		if err != nil {
			lost = append(lost, Escape(fmt.Sprintf("%s is left out: %v", file.Name, err)))
			continue
		}
		out.capped += capped
		out.file(path, file, lines)
	}
	if warnings = first(lost, 10); len(lost) > len(warnings) {
		warnings = append(warnings, fmt.Sprintf("and %s more", grouped(len(lost)-len(warnings))))
	}
	if unread > 0 {
		text := "left out " + plural(unread, "file") + " whose source was missing, or not that of the binary, during the recording"
		if out.files == 0 && len(lost) == 0 {
			return nil, errors.New(text + ": record with the source at the paths that it was built at")
		}
		warnings = append(warnings, text)
	}
	const remedy = "check out the version that was profiled, and name its folder with --source"
	if len(lost) > 0 && out.files == 0 {
		return warnings, errors.New("none of the profile's source was found: " + remedy)
	}
	if len(lost) > 0 {
		warnings = append(warnings, "for complete coverage, "+remedy)
	}
	if slices.ContainsFunc(p.Files, isBinary) {
		warnings = append(warnings, "these are counts of machine code: only lines with a function's entry or a jump are listed, and a jump that is not known as its decision has the branches taken and not taken")
	}
	if !p.Whole {
		warnings = append(warnings, "this is a window, not a whole run: a zero means "+strings.ToLower(absence(p)))
	}
	if out.inexact > 0 {
		warnings = append(warnings, fmt.Sprintf("counts in %s may be short, which lcov cannot mark; their zeros prove nothing and are left out, so its percentages are too high", plural(out.inexact, "file")))
	}
	if out.estimated > 0 {
		warnings = append(warnings, fmt.Sprintf("the counts of hot functions in %s are estimates from bursts, which lcov cannot mark; their zeros prove nothing and are left out, so its percentages are too high", plural(out.estimated, "file")))
	}
	if out.bounded > 0 {
		warnings = append(warnings, fmt.Sprintf("derived counts in %s may be off by %s either way, which lcov cannot mark; those that do not show that code ran are written as 0, so a 0 there does not show that it did not: for exact coverage, use --placement direct", plural(out.bounded, "file"), grouped(out.bound)))
	}
	if out.capped > 0 {
		warning := plural(out.capped, "line") + " after a call that may not have returned can be counted only as an upper bound, which lcov cannot mark; each is left out unless a decision or a function begins on it"
		if !p.Whole {
			warning += ": for exact line coverage, use `branchd run`"
		}
		warnings = append(warnings, warning)
	}
	if out.moved > 0 {
		warnings = append(warnings, fmt.Sprintf("listed %s on a line nearby, since lcov 2 refuses a line that ran and decided nothing; --format json has the true positions", plural(out.moved, "untaken decision")))
	}
	if out.unplaced > 0 {
		warnings = append(warnings, fmt.Sprintf("left out %s never decided on a line that ran, which lcov 2 would refuse; --format json has all", plural(out.unplaced, "decision")))
	}
	if slices.ContainsFunc(p.Files, hasGaps) {
		warnings = append(warnings, "code without counters is left out, since lcov cannot mark it, so its percentages are too high; --fail-under allows for it")
	}
	for _, f := range p.Skipped {
		warnings = append(warnings, Escape(explainSkip(p, f)))
	}
	return warnings, out.Flush()
}

// lcovLines returns the lines of a file and its settled form sure, and how many have an
// upper bound. In lcov that would say that the line ran, and a zero that it did not, so
// such a line is listed only for the sake of a function or a decision on it.
func lcovLines(file, sure *branch.File) (lines []branch.LineCount, capped int) {
	all, needed := lineCounts(sure), lineCounts(&branch.File{Functions: sure.Functions})
	for i, r := range lineReadings(file) {
		if r.atMost {
			capped++
			// In code that a minifier has joined, most such lines would get the zero of a function that they define.
			if _, found := lineFrom(needed, r.line); !found || file.Gaps != nil && all[i].Count < r.count {
				continue
			}
			all[i].Count = min(all[i].Count, r.count)
		}
		lines = append(lines, all[i])
	}
	return lines, capped
}

type lcovWriter struct {
	*bufio.Writer
	files, inexact, estimated, bounded int
	// capped is the number of lines with an upper bound.
	capped int
	// bound is the largest of the files'.
	bound uint64
	// The numbers of decisions that were listed nearby, and left out; see branchLines.
	moved, unplaced int
}

func (w *lcovWriter) file(path string, file *branch.File, lines []branch.LineCount) {
	if holds(file, mayBeShort) {
		w.inexact++
	}
	if holds(file, estimated) {
		w.estimated++
	}
	if file.Bound > 0 {
		w.bounded, w.bound = w.bounded+1, max(w.bound, file.Bound)
	}
	kept := lines[:0]
	for i, doubt := range lineDoubts(file, lines) {
		if lines[i].Count > 0 || !doubt.unwatched {
			kept = append(kept, lines[i])
		}
	}
	if lines = kept; len(lines) == 0 {
		return
	}
	w.files++
	fmt.Fprintf(w, "TN:\nSF:%s\n", path)
	w.functions(file, lines)
	w.branches(file, lines)
	hit := 0
	for _, l := range lines {
		fmt.Fprintf(w, "DA:%d,%d\n", l.Line, l.Count)
		hit += int(min(l.Count, 1))
	}
	fmt.Fprintf(w, "LF:%d\nLH:%d\nend_of_record\n", len(lines), hit)
}

// lineFrom returns the index of the first of the lines that is not before line.
func lineFrom(lines []branch.LineCount, line int) (i int, exactly bool) {
	return slices.BinarySearchFunc(lines, line, func(l branch.LineCount, line int) int { return cmp.Compare(l.Line, line) })
}

func (w *lcovWriter) functions(file *branch.File, lines []branch.LineCount) {
	var calls strings.Builder
	taken := map[string]bool{}
	hit := 0
	for _, f := range file.Functions {
		if _, listed := lineFrom(lines, f.Lines.First); !listed || f.TopLevel || f.Calls == 0 && !watchedThroughout(callsOf(&f).evidence) {
			continue
		}
		// A comma would end the name, and lcov keys functions by name.
		name := strings.ReplaceAll(Escape(cmp.Or(f.Name, "(anonymous)")), ",", ";")
		for taken[name] {
			name += fmt.Sprintf("@%d:%d", f.Lines.First, f.Column)
		}
		taken[name] = true
		fmt.Fprintf(w, "FN:%d,%s\n", f.Lines.First, name)
		fmt.Fprintf(&calls, "FNDA:%d,%s\n", f.Calls, name)
		hit += int(min(f.Calls, 1))
	}
	fmt.Fprintf(w, "%sFNF:%d\nFNH:%d\n", &calls, len(taken), hit)
}

func (w *lcovWriter) branches(file *branch.File, lines []branch.LineCount) {
	byLine := w.branchLines(file, lines)
	found, hit := 0, 0
	for _, l := range lines {
		for block, d := range byLine[l.Line] {
			reached, number := decided(d) > 0, 0
			for _, o := range d.Outcomes {
				if o.Count == 0 && !watchedThroughout(d.Evidence) {
					continue
				}
				taken := "-"
				if reached {
					taken = strconv.FormatUint(o.Count, 10)
				}
				fmt.Fprintf(w, "BRDA:%d,%d,%d,%s\n", l.Line, block, number, taken)
				number++
				found++
				hit += int(min(o.Count, 1))
			}
		}
	}
	fmt.Fprintf(w, "BRF:%d\nBRH:%d\n", found, hit)
}

// branchLines returns the decisions to list on each line, left to right.
//
// A line can run and decide nothing: a condition panics, a select waits for good.
// lcov 2 refuses that as inconsistent. To keep every count and total true, such a
// decision is listed on the first line that it guards, which cannot have run. One that
// guards none, as in a one-line closure that was never called, goes to the next line
// that lcov lets it stand on.
func (w *lcovWriter) branchLines(file *branch.File, lines []branch.LineCount) map[int][]*branch.Decision {
	var all []*branch.Decision
	decides := map[int]bool{}
	for _, f := range file.Functions {
		for i := range f.Decisions {
			d := &f.Decisions[i]
			decides[d.Line] = decides[d.Line] || decided(d) > 0
			if decided(d) > 0 || watchedThroughout(d.Evidence) {
				all = append(all, d)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *branch.Decision) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	// The operators in a condition guard no line themselves, and go with their statement.
	guarded := map[int]int{}
	for _, d := range all {
		for _, o := range d.Outcomes {
			for _, r := range o.Encloses {
				i, _ := lineFrom(lines, r.First)
				if guarded[d.Line] == 0 && i < len(lines) && lines[i].Line <= r.Last && lines[i].Count == 0 {
					guarded[d.Line] = lines[i].Line
				}
			}
		}
	}
	hosts := slices.DeleteFunc(slices.Clone(lines), func(l branch.LineCount) bool { return l.Count > 0 && !decides[l.Line] })
	byLine := map[int][]*branch.Decision{}
	for _, d := range all {
		switch i, listed := lineFrom(lines, d.Line); {
		case !listed:
		case lines[i].Count == 0 || decides[d.Line]:
			byLine[d.Line] = append(byLine[d.Line], d)
		case guarded[d.Line] != 0:
			byLine[guarded[d.Line]] = append(byLine[guarded[d.Line]], d)
		case len(hosts) > 0:
			next, _ := lineFrom(hosts, d.Line)
			host := hosts[min(next, len(hosts)-1)].Line
			byLine[host] = append(byLine[host], d)
			w.moved++
		default:
			w.unplaced++
		}
	}
	return byLine
}
