package rewrite

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/branchd/branchd/engine/golang/internal/plan"
	"github.com/branchd/branchd/engine/internal/table"
)

// The compiler turns a loop that only clears into one call, which is many times as fast, unless
// its body holds a site. But the loop's trips are its operand's length, so they are counted
// outside it. A site can only add 1, so there is one for each octal digit of that length,
// and the table weighs their counters.
const radix, digits = 8, 4

// shortArray is the length up to which going round costs less than the call that counts.
const shortArray = 16

// countClearing takes the site of a loop's body out of it, if it is such a loop.
func (fn *function) countClearing(s *ast.RangeStmt, body *table.Outcome) {
	length, clears := fn.facts.Clears(s)
	// Under a sanitizer the compiler leaves the loop as it is.
	if !clears || length >= 0 && length <= shortArray || !hasSite(body) || fn.sites.sanitized || fn.text.isTranslated() {
		return
	}
	if _, planned := fn.planned.Sites[plan.Spot{Pos: s.Body.List[0].End(), Which: plan.Point}]; planned {
		return
	}
	counters := []table.Counter{body.Counter}
	for len(counters) < digits {
		counters = append(counters, fn.sites.unit.NewCounter())
	}
	if length < 0 {
		fn.text.insert(s.For, fn.sites.add(counters, "len("+types.ExprString(s.X)+")", fn.helperInlines))
	} else { // the first trip panics if the array lies behind a nil pointer
		fn.text.insert(s.For, fn.site(body.Counter))
		fn.text.insert(s.End(), ";"+fn.sites.add(counters, fmt.Sprint(length-1), fn.helperInlines))
	}
	for _, counter := range slices.Backward(counters) {
		body.Sum = table.Join(append(slices.Repeat([]*table.Flow{body.Sum}, radix), counter.Flow())...)
	}
}

// add returns a statement that adds an amount to the number whose digits are the counters, the lowest first.
func (s *sites) add(counters []table.Counter, amount string, helperInlines bool) string {
	name, loops, weight := fmt.Sprint("_branchd_add", counters[0]), "", 1
	for _, counter := range counters {
		site, _ := s.increment(counter, false)
		loops = fmt.Sprintf("for ; n >= %[1]d; n -= %[1]d { %s }; ", weight, site) + loops
		weight *= radix
	}
	fmt.Fprintf(&s.helpers, "//go:noinline\n//go:nosplit\nfunc %s(n _branchd_runtime.Int) { %s}\n", name, loops)
	if !helperInlines || s.noInlining {
		return fmt.Sprintf("%s(%s);", name, amount)
	}
	// Within the site of a spare counter, the call costs the inliner nothing.
	fmt.Fprintf(&s.helpers, "func %[1]s_two(n _branchd_runtime.Int) _branchd_runtime.Uint64 { %[1]s(n); %s return 2 }\n", name, barrier)
	return fmt.Sprintf("%[1]s[%[2]d]=%[3]s_two(%[4]s)+%[1]s[%[2]d];", CountersVar, s.unit.NewCounter(), name, amount)
}
