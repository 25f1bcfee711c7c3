package instrument

import (
	"errors"
	"fmt"
	"strings"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/gaps"
	"github.com/branchd/branchd/engine/js/internal/match"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
)

var errMisfit = errors.New("the source map does not fit its text: build again")

// countOriginals puts sites in compiled code, and describes them in its originals' terms.
func (j *job) countOriginals(m *loadedMap) error {
	originals, bySource, err := j.loadOriginals(m)
	if len(originals) == 0 {
		return err
	}
	// A build may leave JSX for the next tool, and a loader may hand Bun TypeScript.
	dialect, _ := dialectOf(j.Path, true)
	dialect.TypeScript = dialect.TypeScript && j.Types != TypesNone
	outline, err := rewrite.Survey(j.Code, dialect)
	if err != nil {
		return fmt.Errorf("in its compiled form, %w", err)
	}
	texts := make([]match.Text, len(originals))
	for i, o := range originals {
		texts[i] = o.Text
	}
	compiled := match.Text{Code: j.Code, Outline: outline}
	tokens, misfit := m.tokens(originals, bySource, istanbulsOwn(compiled))
	pairs := match.Find(compiled, texts, tokens)

	kept := map[int]bool{}
	for i := range originals {
		if misfit[i] {
			j.skip(originals[i].path, errMisfit)
			continue
		}
		for _, offset := range pairs[i].Partners {
			kept[offset] = true
		}
		if pairs[i].Top == match.Unknown && len(m.Sources) == 1 {
			pairs[i].Top = match.TopLevel
		}
		kept[pairs[i].Top] = true
	}
	if len(kept) == 0 {
		return errNoOriginals
	}
	spare := spareOriginals(originals, pairs)
	counted, err := rewriteCode(j.Code, rewrite.Options{
		Dialect: dialect, Global: j.global(), NoCalls: j.onBun(), Spare: spare, ExactLines: j.pairedLines(pairs),
		Keep: func(p rewrite.Point) bool { return kept[p.Offset] },
	})
	if err != nil {
		return fmt.Errorf("in its compiled form, %w", err)
	}
	counted.Unit.Files = nil
	for i, o := range originals {
		if !misfit[i] {
			j.addOriginal(o, pairs[i], counted)
		}
	}
	j.result.Code, j.result.Unit = m.relink(counted.Code, counted.Moved), counted.Unit
	j.result.Undo = j.undo(counted, counted.Code, 0)
	return nil
}

func (j *job) addOriginal(o *original, pairs match.Pairs, counted *rewrite.Result) {
	var top *table.Flow
	if pairs.Top == match.TopLevel {
		top = counted.Top
	} else if wrapper := counted.Sites.At(pairs.Top); wrapper != nil {
		top = wrapper.Function.Entry.Flow()
	}
	projection, err := rewrite.Project(o.Code, o.dialect, top, reached(pairs, counted), func(p rewrite.Point) *rewrite.Site {
		if offset, paired := pairs.Partners[p.Offset]; paired {
			return counted.Sites.At(offset)
		}
		return nil
	})
	if err != nil {
		j.skip(o.path, err)
		return
	}
	j.describe(projection.File, o.path, o.Code, o.dialect)
	counted.Unit.Files = append(counted.Unit.Files, projection.File)
	if lacking := lacks(o.Points, projection.Sites); lacking != "" {
		j.skip(o.path, fmt.Errorf("the compiler removed or reshaped %s; to count more, run the source itself, or a build that changes less", lacking))
		j.addOutline(o, counted.Unit)
	}
}

// addOutline keeps all of an original in its coverage, though some of it has no counters.
func (j *job) addOutline(o *original, unit *table.Unit) {
	var whole table.Resolver
	if j.resolveZeros(&whole, o.path, o.Code) == nil {
		unit.Files = append(unit.Files, gaps.Outline(whole.Counts.Files[0], unit.Files[len(unit.Files)-1].Ignored, unit.NewCounter()))
	}
}

// lacks says how many of the points have no site, if any.
func lacks(points []rewrite.Point, sites rewrite.Sites) string {
	tallies := [...]struct {
		noun         string
		lost, listed int
	}{{noun: "decisions"}, {noun: "functions"}}
	for _, p := range points {
		tally := &tallies[0]
		if p.Kind == rewrite.Function {
			tally = &tallies[1]
		}
		if tally.listed++; sites.At(p.Offset) == nil {
			tally.lost++
		}
	}
	var parts []string
	for _, t := range tallies {
		if t.lost > 0 {
			parts = append(parts, fmt.Sprintf("%d of %d %s", t.lost, t.listed, t.noun))
		}
	}
	return strings.Join(parts, " and ")
}
