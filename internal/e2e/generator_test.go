package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A twinned text is a piece of a random program, and the same piece of its twin.
// The twin counts for itself, by other means than branchd's. In the plain text,
// «n» stands before the token of decision n, and ‹n› before a counted line's statement.
type twinned struct{ plain, twin string }

func join(parts ...any) (t twinned) {
	for _, part := range parts {
		both, ok := part.(twinned)
		if !ok {
			both = twinned{fmt.Sprint(part), fmt.Sprint(part)}
		}
		t = twinned{t.plain + both.plain, t.twin + both.twin}
	}
	return t
}

func twinOnly(format string, args ...any) twinned { return twinned{"", fmt.Sprintf(format, args...)} }

// A goGenerator writes random Go programs that end, and that do the same on every run.
type goGenerator struct {
	*rand.Rand
	panics    bool
	kinds     []string // of each decision
	outcomes  []int    // how many each has
	lines     int
	functions int
	names     int
	exits     []*exit
}

// An exit is a statement that break can leave.
type exit struct {
	label  string
	isLoop bool
	used   bool
}

func (g *goGenerator) decision(kind string, outcomes int, token string) (int, twinned) {
	g.kinds, g.outcomes = append(g.kinds, kind), append(g.outcomes, outcomes)
	id := len(g.kinds) - 1
	return id, twinned{fmt.Sprintf("«%d»%s", id, token), token}
}

func (g *goGenerator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *goGenerator) condition(depth int) twinned {
	switch choice := g.IntN(12); {
	case depth > 0 && choice < 5:
		kind, token, helper := "and", "&&", "left"
		if choice < 2 {
			kind, token, helper = "or", "||", "leftOfOr"
		}
		left, right := g.condition(depth-1), g.condition(depth-1)
		if g.IntN(8) == 0 {
			left = join([]string{"always", "never"}[g.IntN(2)])
		}
		id, operator := g.decision(kind, 2, token)
		return join("(", twinOnly("%s(%d, ", helper, id), left, twinOnly(")"), " ", operator, []string{" ", "\n"}[g.IntN(2)], right, ")")
	case depth > 0 && choice == 5:
		return join("!", g.condition(depth-1))
	case g.panics && choice == 6:
		return join("risky()")
	case g.panics && choice < 10:
		return join("(", g.hazard(), " != 0)")
	case choice == 10:
		return join("(unknown(3) != 0)")
	}
	return join("(roll(", 2+g.IntN(3), ") != 0)")
}

// hazard returns a number whose evaluation may panic, in each way that tree placement tells apart.
func (g *goGenerator) hazard() string {
	kinds := []string{
		"digits[roll(8)]", "6/roll(7)", "cell().n", "p.n", "p.next.n", "p.get()", "boxes[roll(7)].(int)", "nested(roll(8))",
		"bits.OnesCount(1<<(roll(8)-1)+uint(roll(2)))-1", "strings.Count(strings.Repeat(\"a\", roll(7)-1), \"aa\")", "unknown(roll(7))", "rescued()",
		"keyed[boxes[roll(8)]]", "(*[1]int)(digits[:roll(7)])[0]", "digits[\nroll(8)]",
	}
	return kinds[g.IntN(len(kinds))]
}

func (g *goGenerator) block(depth int) (body twinned) {
	for range g.IntN(3) + min(depth, 1) {
		body = join(body, g.statement(depth), "\n")
	}
	return body
}

func (g *goGenerator) statement(depth int) twinned {
	if depth > 0 {
		switch depth--; g.IntN(12) {
		case 0, 1, 2:
			return g.ifStatement(depth)
		case 3, 4, 5:
			return g.labelled(true, func() twinned { return g.loop(depth) })
		case 6, 7:
			return g.labelled(false, func() twinned { return g.switchStatement(depth) })
		case 8:
			return g.labelled(false, func() twinned { return g.selectStatement(depth) })
		case 9:
			outer := g.exits
			g.exits = nil
			defer func() { g.exits = outer }()
			return join("func() {\ndefer func() { recover() }()\n", g.block(depth), "}()")
		case 10:
			label := g.name("skip")
			return join(g.guarded(join("goto ", label)), "\n{\n", g.block(depth), "}\n", label, ":\n", g.work())
		}
	}
	switch choice := g.IntN(10); {
	case choice < 3 && len(g.exits) > 0:
		return g.guarded(g.jump())
	case choice == 3:
		return g.guarded(join("return"))
	case choice == 4 && g.functions > 3:
		return join("f", g.IntN(3), "()")
	case choice == 5 && g.panics:
		return join([]string{"sum += uint64(", "cell().n = (", "maps[roll(6)][0] = ("}[g.IntN(3)], g.hazard(), ")")
	case choice == 6 && g.panics && g.IntN(3) == 0:
		return join("defer nested(roll(7))")
	case choice == 7:
		return join("flag = ", g.condition(1))
	case choice == 8:
		return join("unknown(2)")
	}
	return g.work()
}

func (g *goGenerator) work() twinned {
	g.lines++
	return join(twinned{fmt.Sprintf("‹%d›", g.lines-1), fmt.Sprintf("lines[%d]++; ", g.lines-1)}, "sum = sum*31 + ", g.lines)
}

func (g *goGenerator) guarded(action twinned) twinned {
	id, token := g.decision("if", 2, "if")
	return join(token, " ", twinOnly("left(%d, ", id), "roll(4) == 0", twinOnly(")"), " {", action, "}")
}

func (g *goGenerator) jump() twinned {
	index := g.IntN(len(g.exits))
	target, verb := g.exits[index], "break"
	if target.isLoop && g.IntN(2) == 0 {
		verb = "continue"
	}
	if index == len(g.exits)-1 && g.IntN(3) > 0 {
		return join(verb)
	}
	target.used = true
	return join(verb, " ", target.label)
}

func (g *goGenerator) labelled(isLoop bool, statement func() twinned) twinned {
	e := &exit{label: g.name("out"), isLoop: isLoop}
	g.exits = append(g.exits, e)
	text := statement()
	if g.exits = g.exits[:len(g.exits)-1]; e.used {
		return join(e.label, ":\n", text)
	}
	return text
}

func (g *goGenerator) ifStatement(depth int) twinned {
	id, token := g.decision("if", 2, "if")
	text := join(token, " ", twinOnly("left(%d, ", id), g.condition(2), twinOnly(")"), " {\n", g.block(depth), "}")
	switch g.IntN(4) {
	case 0:
		return join(text, " else {\n", g.block(depth), "}")
	case 1:
		return join(text, " else ", g.ifStatement(depth))
	}
	return text
}

func (g *goGenerator) loop(depth int) twinned {
	switch i := g.name("i"); g.IntN(4) {
	case 0:
		id, token := g.decision("loop", 2, "for")
		condition := join(i, " > 0")
		if g.IntN(2) == 0 {
			and, operator := g.decision("and", 2, "&&")
			condition = join(twinOnly("left(%d, ", and), condition, twinOnly(")"), " ", operator, " ", g.condition(1))
		}
		return join(token, " ", i, " := roll(4); ", twinOnly("left(%d, ", id), condition, twinOnly(")"), "; ", i, "-- {\n", g.block(depth), "}")
	case 1:
		return join("for {\n", g.work(), "\n", g.guarded(join("break")), "\n", g.guarded(join("break")), "\n", g.block(depth), "}")
	}
	id, token := g.decision("range", 2, "for")
	operand := []string{"roll(4)", `"abc"[:roll(4)]`, "make([]int, roll(4))", "filled(roll(4))", "upTo(roll(4))"}[g.IntN(5)]
	return join(token, " range ", twinned{operand, fmt.Sprintf("counted(%d, roll(4))", id)}, " {\n", g.block(depth), "}")
}

func (g *goGenerator) switchStatement(depth int) twinned {
	// Clause n matches the value n, and the default, if there is one, all that no other does.
	clauses, style := 1+g.IntN(4), g.IntN(3)
	fallback, outcomes := g.IntN(2*clauses), clauses
	if fallback >= clauses {
		fallback, outcomes = clauses, clauses+1
	}
	id, token := g.decision("switch", outcomes, "switch")
	value := join(twinOnly("pick(%d, %d, %d, ", id, clauses, fallback), "roll(", clauses+1, ")", twinOnly(")"))
	text := join(token, []twinned{join(" ", value), join(" v := ", value, "; v >= 0"), join(" typed[", value, "].(type)")}[style], " {\n")
	for n := range clauses {
		head := []string{fmt.Sprint("case ", n), fmt.Sprint("case v == ", n), fmt.Sprintf("case [%d]int", n)}[style]
		if n == fallback {
			head = "default"
		}
		if text = join(text, head, ":\n", g.block(depth)); style != 2 && n < clauses-1 && g.IntN(3) == 0 {
			text = join(text, "fallthrough\n")
		}
	}
	return join(text, "}")
}

func (g *goGenerator) selectStatement(depth int) twinned {
	id, token := g.decision("select", 2, "select")
	clauses := []string{"case <-filled(1 - roll(2)*2):", "default:"}
	if g.IntN(2) == 0 {
		slices.Reverse(clauses)
	}
	text := join(token, " {\n")
	for n, head := range clauses {
		text = join(text, head, twinOnly("counts[%d][%d]++", id, n), "\n", g.block(depth))
	}
	return join(text, "}")
}

// program returns a program with at least that many decisions, and its twin.
func (g *goGenerator) program(decisions int) twinned {
	var plain, twin, calls strings.Builder
	for ; len(g.kinds) < decisions; g.functions++ {
		parameters, arguments := "", ""
		if g.functions > 3 && g.IntN(5) == 0 {
			parameters, arguments = "[T any]", []string{"[int]", "[string]"}[g.IntN(2)]
		}
		// The first few are small, so that the others inline them.
		depth := min(g.functions/2, 3)
		text := join("func f", g.functions, parameters, "() {\n", twinOnly("calls[%d]++\n", g.functions), "p := cell()\n_ = p\n", g.block(depth), g.block(depth), "}\n")
		plain.WriteString(text.plain)
		twin.WriteString(text.twin)
		fmt.Fprintf(&calls, "f%d%s, ", g.functions, arguments)
	}
	return join("package main\nimport (\"math/bits\"; \"strings\")\nvar _, _ = bits.Len, strings.Cut\n", twinned{plain.String(), twin.String()}, "var functions = []func(){", calls.String(), "}\n",
		fmt.Sprintf("var counts [%d][5]uint64\nvar lines [%d]uint64\nvar calls [%d]uint64\n", len(g.kinds), g.lines, g.functions))
}
