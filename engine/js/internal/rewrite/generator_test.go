package rewrite

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A pair is the same code twice: plain, where a comment before each decision's
// token gives its number, and as a twin that counts through testdata/twins.cjs.
type pair struct{ plain, twin string }

// fill puts pairs, strings and numbers into two formats.
func fill(plain, twin string, parts ...any) pair {
	var p, t []string
	for i, part := range parts {
		both, ok := part.(pair)
		if !ok {
			both = pair{fmt.Sprint(part), fmt.Sprint(part)}
		}
		p, t = append(p, fmt.Sprint("%", i), both.plain), append(t, fmt.Sprint("%", i), both.twin)
	}
	return pair{strings.NewReplacer(p...).Replace(plain), strings.NewReplacer(t...).Replace(twin)}
}

func same(format string, parts ...any) pair { return fill(format, format, parts...) }

type generator struct {
	*rand.Rand
	decisions, labels, lines int
}

// A place says what the code at hand may hold.
type place struct {
	depth            int
	yields, breaks   bool
	loops            []int
	inParameterScope bool
}

func (p place) deeper() place { p.depth--; return p }

func (g *generator) id() int { g.decisions++; return g.decisions }

func (g *generator) expression(p place) pair {
	e := func() pair { return g.expression(p.deeper()) }
	if p.depth <= 0 {
		leaves := []string{"v()", "see(v())", "1", "a"}
		if p.inParameterScope {
			leaves = leaves[:3]
		}
		return same(leaves[g.IntN(len(leaves))])
	}
	operator := g.IntN(3)
	symbol, helper := []string{"&&", "||", "??"}[operator], []string{"and", "or", "nullish"}[operator]
	switch g.IntN(11) {
	case 0, 1, 2:
		run := e()
		for range 1 + g.IntN(3) {
			run = fill("%1 /*%0*/%3 %2", "%4(%0,%1) %3 %2", g.id(), run, e(), symbol, helper)
		}
		return same("(%0)", run)
	case 3:
		return fill("(%2 /*%0*/? %3 : %4 /*%1*/? %5 : v())", "(truth(%0,%2) ? %3 : truth(%1,%4) ? %5 : v())", g.id(), g.id(), e(), e(), e(), e())
	case 4:
		return fill("(%4 /*%0*/%2= %1)", "(%3(%0,%4) %2 (%4 = %1))", g.id(), e(), symbol, helper, "module.kept")
	case 5, 6:
		return g.chain(p)
	case 7:
		if p.yields {
			return same("(yield %0)", e())
		}
		return same("!%0", e())
	case 8:
		return same("new class { f = %0 }().f", g.expression(place{depth: p.depth - 1, inParameterScope: true}))
	case 9:
		return same("(() => %0)()", g.expression(place{depth: p.depth - 1, inParameterScope: p.inParameterScope}))
	}
	return g.expression(place{inParameterScope: p.inParameterScope})
}

func (g *generator) chain(p place) pair {
	rest := pair{"", "t"}
	for range 1 + g.IntN(3) {
		argument := same("")
		if g.IntN(2) == 0 {
			argument = g.expression(p.deeper())
		}
		switch g.IntN(3) {
		case 0:
			rest = fill("/*%0*/?.p%1", "present(%0,t) ? (t = t.p, %1) : undefined", g.id(), rest)
		case 1:
			rest = fill(`/*%0*/?.["p"]%1`, "present(%0,t) ? (t = t.p, %1) : undefined", g.id(), rest)
		default:
			rest = fill(".m/*%0*/?.(%2)%1", "(t = [t, t.m], present(%0,t[1])) ? (t = t[1].call(t[0], %2), %1) : undefined", g.id(), rest, argument)
		}
	}
	return fill("object()%0", "(t = object(), %0)", rest)
}

func (g *generator) block(p place) pair {
	list := same("")
	for range 1 + g.IntN(3) {
		list = same("%0%1\n", list, g.line(g.statement(p.deeper())))
	}
	return same("{\n%0}", list)
}

// line has a statement begin a line, after one that numbers it. The twin counts how often it is reached.
func (g *generator) line(statement pair) pair {
	g.lines++
	return fill("// line %0\n%1", "ran(%0); %1", g.lines, statement)
}

func (g *generator) statement(p place) pair {
	e := func() pair { return g.expression(place{depth: g.IntN(3), yields: p.yields}) }
	if p.depth <= 0 {
		return g.simpleStatement(p, e)
	}
	g.labels++
	label, loop := g.labels, p
	loop.breaks, loop.loops = true, append(p.loops[:len(p.loops):len(p.loops)], label)
	switch g.IntN(11) {
	case 0:
		return fill("/*%0*/if (%1) %2", "if (truth(%0,%1)) %2", g.id(), e(), g.statement(p.deeper()))
	case 1:
		return fill("/*%0*/if (%2) %3 else /*%1*/if (%4) %5 else %6", "if (truth(%0,%2)) %3 else if (truth(%1,%4)) %5 else %6",
			g.id(), g.id(), e(), g.block(p), e(), g.block(p), g.statement(p.deeper()))
	case 2:
		return fill("l%1: /*%0*/while (more()) %2", "l%1: while (truth(%0,more())) %2", g.id(), label, g.block(loop))
	case 3:
		return fill("l%1: do %2 /*%0*/while (more());", "l%1: do %2 while (truth(%0,more()));", g.id(), label, g.block(loop))
	case 4:
		return fill("l%1: /*%0*/for (const [x /*%3*/= 1] of list()) %2", "l%1: for (const y of each(%0,list())) { missing(%3,y[0]); %2 }",
			g.id(), label, g.block(loop), g.id())
	case 5:
		p.breaks = true
		labels, clauses := []string{"0", "1", "null", `"default"`}, same("")
		g.Shuffle(len(labels), func(i, j int) { labels[i], labels[j] = labels[j], labels[i] })
		labels = labels[:1+g.IntN(4)]
		for _, l := range labels {
			body := []pair{same(""), same("break;"), same("")}[g.IntN(3)]
			if g.IntN(3) > 0 {
				body = same("%0%1", g.line(g.statement(p.deeper())), body)
			}
			clauses = same("%0%1: %2\n", clauses, strings.Replace("case "+l, `case "default"`, "default", 1), body)
		}
		return fill("/*%0*/switch (%1) {%2}", "switch (match(%0,%1,[%3])) {%2}", g.id(), e(), clauses, strings.Join(labels, ","))
	case 6, 7:
		finally := same("")
		if g.IntN(3) == 0 {
			finally = g.block(p)
		}
		if finally.plain != "" {
			finally.plain = "finally " + finally.plain
		}
		return fill("/*%0*/try %1 catch %2 %3",
			"try { let ok = true; try %1 catch { ok = false; count(%0,0); %2 } finally { if (ok) count(%0,1) } } finally {%3}",
			g.id(), g.block(p), g.block(p), finally)
	case 8:
		return fill("{ const {q /*%0*/= %2, p: r /*%1*/= %3} = object(); see(q), see(r) }",
			"{ const o = object(), q = missing(%0,t = o.q) ? %2 : t, r = missing(%1,t = o.p) ? %3 : t; see(q), see(r) }", g.id(), g.id(), e(), e())
	case 9:
		guard := fill("/*%0*/if (!more()) break;", "if (truth(%0,!more())) break;", g.id())
		return same("l%0: for (;;) {\n%1\n%2}", label, g.line(guard), g.block(loop))
	}
	return g.simpleStatement(p, e)
}

func (g *generator) simpleStatement(p place, e func() pair) pair {
	switch n := g.IntN(12); {
	case n == 0:
		return same("return %0;", e())
	case n == 1 && p.breaks:
		return same("break;")
	case n <= 3 && len(p.loops) > 0:
		return same("%0 l%1;", []string{"break", "continue"}[g.IntN(2)], p.loops[g.IntN(len(p.loops))])
	case n == 4:
		return same("%0;", e())
	}
	return same("a = see(%0);", e())
}

func (g *generator) function() pair {
	yields := g.IntN(3) == 0
	value := func() pair { return g.expression(place{depth: g.IntN(2), inParameterScope: true}) }
	parts := []any{g.id(), g.id(), value(), value(), g.block(place{depth: 4, yields: yields})}
	const defaults = "if (missing(%0,a)) a = %2; if (missing(%1,b)) b = %3;"
	if yields {
		return fill("(x, y) => drive(function* (a /*%0*/= %2, b /*%1*/= %3) %4(x, y))",
			"(a, b) => { "+defaults+" return drive(function* () %4()) }", parts...)
	}
	return fill("function (a /*%0*/= %2, b /*%1*/= %3) %4", "function (a, b) { "+defaults+" %4 }", parts...)
}

// program returns a module that exports functions with at least a number of decisions in all.
func (g *generator) program(decisions int) pair {
	var plain, twin strings.Builder
	for g.decisions < decisions {
		f := g.function()
		plain.WriteString(f.plain + ",\n")
		twin.WriteString(f.twin + ",\n")
	}
	return same("module.exports = [\n%0];\n", pair{plain.String(), twin.String()})
}
