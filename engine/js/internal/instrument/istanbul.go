package instrument

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"sort"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/match"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
	"github.com/branchd/branchd/internal/sourcemap"
)

// Under nyc or Jest's --coverage, istanbul has put counters of its own in the code, and
// a function that holds them. It changes no decision.
var (
	istanbulHead    = regexp.MustCompile(`function cov_\w+ ?\(\)|var cov_\w+ ?= ?function`)
	istanbulCounter = regexp.MustCompile(`(?:\+\+)?cov_\w+(?:(?:\(\))?\.[sfb]\[\d+\](?:\[\d+\])?(?:\+\+)?|\(\);)`)
)

// istanbulsOwn returns the text that istanbul added to some code, in ascending order.
// That takes in the comments, which its printer adds and moves.
func istanbulsOwn(compiled match.Text) []syntax.Span {
	if !bytes.Contains(compiled.Code, []byte(" cov_")) {
		return nil
	}
	head := istanbulHead.FindIndex(compiled.Code)
	i := slices.IndexFunc(compiled.Points, func(p rewrite.Point) bool { return head != nil && p.Offset >= head[0] })
	if i < 0 {
		return nil
	}
	end := compiled.Points[i].Extent.End
	spans := []syntax.Span{{Start: head[0], End: end}}
	for _, at := range istanbulCounter.FindAllIndex(compiled.Code[end:], -1) {
		spans = append(spans, syntax.Span{Start: end + at[0], End: end + at[1]})
	}
	for _, comment := range compiled.Comments {
		if comment.Start >= end {
			spans = append(spans, comment)
		}
	}
	slices.SortFunc(spans, func(a, b syntax.Span) int { return a.Start - b.Start })
	return spans
}

func inAny(spans []syntax.Span, offset int) bool {
	n := sort.Search(len(spans), func(n int) bool { return spans[n].End > offset })
	return n < len(spans) && spans[n].Start <= offset
}

// mapOfIstanbul makes the map that istanbul may not have given, if nothing else changed the file.
func (j *job) mapOfIstanbul() (m *loadedMap, ok bool) {
	if !istanbulHead.Match(j.Code) {
		return nil, false
	}
	content, err := j.read(j.Path, table.MaxFileSize)
	content = bytes.TrimPrefix(content, bom)
	dialect, _ := dialectOf(j.Path, true)
	before, beforeErr := rewrite.Survey(content, dialect)
	after, afterErr := rewrite.Survey(j.Code, dialect)
	if err != nil || beforeErr != nil || afterErr != nil {
		return nil, false
	}
	added := append([]syntax.Span{{End: j.Prefix}}, istanbulsOwn(match.Text{Code: j.Code, Outline: after})...)
	pairs, ok := align(lexemes(j.Code, after.Comments, added), lexemes(content, before.Comments, nil))
	source := sourcemap.Source{URL: filepath.Base(j.Path), Content: new(string(content))}
	m = &loadedMap{Map: &sourcemap.Map{Sources: []sourcemap.Source{source}}, folder: filepath.Dir(j.Path), index: sourcemap.NewIndex(j.Code)}
	index := sourcemap.NewIndex(content)
	for _, pair := range pairs {
		m.Segments = append(m.Segments, sourcemap.Segment{Generated: m.index.Position(pair[0]), Original: index.Position(pair[1]), Name: sourcemap.None})
	}
	return m, ok
}

// A lexeme is a word or any other character but a space. Strings need not be told from code,
// since they are printed as they were written.
type lexeme struct {
	offset int
	text   string
}

var lexemeForm = regexp.MustCompile(`\A#!.*|[\w$]+|\S`)

func lexemes(code []byte, comments, added []syntax.Span) (list []lexeme) {
	for _, at := range lexemeForm.FindAllIndex(code, -1) {
		if text := code[at[0]:at[1]]; !inAny(comments, at[0]) && !inAny(added, at[0]) && !bytes.HasPrefix(text, []byte("#!")) {
			list = append(list, lexeme{at[0], string(text)})
		}
	}
	return list
}

// loose is true of what istanbul or its printer may add or drop.
func (l lexeme) loose() bool {
	return slices.Contains([]string{"(", ")", "{", "}", ",", ";", "else", "return"}, l.text)
}

// align pairs the offsets of two lists' lexemes, in ascending order. It fails unless they differ
// only in loose ones. It goes backward, since an opening bracket belongs with what follows it.
func align(compiled, original []lexeme) (pairs [][2]int, ok bool) {
	i := len(compiled) - 1
	for _, want := range slices.Backward(original) {
		at := i
		for at >= 0 && compiled[at].text != want.text && compiled[at].loose() {
			at--
		}
		if at >= 0 && compiled[at].text == want.text {
			pairs, i = append(pairs, [2]int{compiled[at].offset, want.offset}), at-1
		} else if !want.loose() {
			return nil, false
		}
	}
	slices.Reverse(pairs)
	return pairs, !slices.ContainsFunc(compiled[:i+1], func(l lexeme) bool { return !l.loose() })
}
