//go:build amd64

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A cGenerator writes a random program on testdata/programs/exact/random.h. Every function
// takes and gives a number x, and what it does depends on nothing but the numbers before.
type cGenerator struct {
	*rand.Rand
	// throws makes it C++.
	throws bool
	// leavesFaults lets a handler leave a function from the middle, by siglongjmp.
	leavesFaults bool
	// subtractsLabels allows computed gotos by distances, whose functions branchd leaves out.
	subtractsLabels bool
	functions       int
	names           int
}

func (g *cGenerator) program() string {
	var text strings.Builder
	text.WriteString("#include \"random.h\"\n")
	for f := range g.functions {
		fmt.Fprintf(&text, "%s u64 f%d(u64 x);\n", g.pick("static", "static", "", "__attribute__((noinline))", "__attribute__((cold))"), f)
	}
	fmt.Fprintf(&text, "static u64 call_any(u64 which, u64 x) {\nstatic u64 (*const all[])(u64) = {%s};\nreturn all[which %% %d](x);\n}\n",
		repeatText(g.functions, func(f int) string { return fmt.Sprintf("f%d, ", f) }), g.functions)
	for f := range g.functions {
		body, attribute := g.block(3), ""
		if g.IntN(4) == 0 {
			body += g.interpreter()
		}
		if strings.Contains(body, "(char *)&&") { // gcc cannot subtract the labels of a function that it splits
			attribute = `__attribute__((optimize("no-reorder-blocks-and-partition")))`
		}
		fmt.Fprintf(&text, "%s u64 f%d(u64 x) {\nif (fuel-- <= 0) return x;\n%sreturn %s;\n}\n", attribute, f, body, g.pick("x", g.value(), g.call(), g.call()))
	}
	return text.String()
}

func repeatText(n int, each func(int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(each(i))
	}
	return text.String()
}

func (g *cGenerator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *cGenerator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *cGenerator) bits() string { return fmt.Sprintf("(x >> %d)", g.IntN(40)) }

func (g *cGenerator) value() string {
	n := 1 + g.IntN(1000)
	return g.pick(fmt.Sprintf("mix(x + %d)", n), fmt.Sprintf("x * %d + 1", 2*n+1), "x ^ "+g.bits(), "x + state",
		fmt.Sprintf("x + %s %% %d", g.bits(), n))
}

func (g *cGenerator) call() string {
	if g.IntN(4) == 0 {
		return fmt.Sprintf("call_any(%s, %s)", g.bits(), g.value())
	}
	return fmt.Sprintf("f%d(%s)", g.IntN(g.functions), g.value())
}

// condition has comparisons of every kind, some of which compile to two jumps on the same flags.
func (g *cGenerator) condition() string {
	a, b, relation := g.bits(), g.bits(), g.pick("<", "<=", ">", ">=")
	switch g.IntN(9) {
	case 0:
		return fmt.Sprintf("(%s %s %s)", g.condition(), g.pick("&&", "||"), g.condition())
	case 1:
		return fmt.Sprintf("(signed char)%s %s (signed char)%s", a, relation, b)
	case 2:
		return fmt.Sprintf("(unsigned short)%s %s (unsigned short)%s", a, relation, b)
	case 3:
		return fmt.Sprintf("(double)(%s & 3) / (double)(%s & 3) %s 1.0", a, b, g.pick("==", "!=", relation))
	case 4:
		return fmt.Sprintf("({ int sum; __builtin_add_overflow((int)%s, (int)%s, &sum); })", a, b)
	case 5:
		return fmt.Sprintf("__builtin_expect(%s %% 3 == 0, %d)", a, g.IntN(2))
	case 6:
		return fmt.Sprintf("__builtin_parityll(%s)", a)
	}
	return fmt.Sprintf("(%s & %d)", a, 1+g.IntN(3))
}

// rarely guards what disturbs the flow.
func (g *cGenerator) rarely(statement string) string {
	return fmt.Sprintf("if (%s %% %d == 0 && !calm) { %s }\n", g.bits(), 2+g.IntN(4), statement)
}

func (g *cGenerator) block(depth int) string {
	return "{\n" + repeatText(1+g.IntN(depth+1), func(int) string {
		if depth > 0 && g.IntN(3) > 0 {
			return g.compound(depth - 1)
		}
		return g.simple()
	}) + "}\n"
}

func (g *cGenerator) simple() string {
	switch n := g.IntN(20); {
	case n < 3:
		return fmt.Sprintf("x += %s;\n", g.call())
	case n == 3:
		return fmt.Sprintf("if (%s) return %s;\n", g.condition(), g.pick(g.call(), g.value()))
	case n == 4:
		return fmt.Sprintf("x += guarded(f%d, x);\n", g.IntN(g.functions))
	case n == 5:
		return g.rarely("state = x; siglongjmp(*escape, 1);")
	case n == 6:
		return g.rarely("raise(SIGUSR1);")
	case n == 7, n == 8:
		return fmt.Sprintf("shut(%s);\nif (%s) x++;\nx += *page;\n", map[bool]string{true: g.bits() + " & 1", false: "0"}[g.leavesFaults], g.condition())
	case n == 9:
		return g.pick("*page = x;\n", "if (*page & 1) x = mix(x);\n")
	case n == 10 && g.leavesFaults:
		return g.rarely(g.pick("state = x / zero;", "__builtin_trap();"))
	case (n == 11 || n == 12) && g.throws:
		return g.rarely(g.pick("throw x;", "throw (int)x;"))
	}
	return fmt.Sprintf("%s = %s;\n", g.pick("x", "x", "state"), g.value())
}

func (g *cGenerator) compound(depth int) string {
	switch n := g.IntN(11); {
	case n == 0:
		i := g.name("i")
		return fmt.Sprintf("for (int %s = %s & 3; %[1]s >= 0 && fuel-- > 0; %[1]s--) {\nx = mix(x + 1);\nif (%[3]s) %s;\n%s}\n",
			i, g.bits(), g.condition(), g.pick("break", "continue"), g.block(depth))
	case n == 1:
		return fmt.Sprintf("do %swhile (fuel-- > 0 && %s);\n", g.block(depth), g.condition())
	case n == 2:
		label := g.name("again")
		return fmt.Sprintf("if (%s) goto %s_within;\n%[2]s: x = mix(x);\n%[2]s_within: %[3]sif (fuel-- > 0 && %s) goto %[2]s;\n",
			g.condition(), label, g.block(depth), g.condition())
	case n == 3, n == 4:
		return g.cases(depth)
	case n == 5:
		a, b := g.bits(), g.bits()
		return fmt.Sprintf("if ((%s & 3) < (%s & 3)) %selse if ((%[1]s & 3) > (%[2]s & 3)) %[4]s", a, b, g.block(depth), g.block(0))
	case n == 6 && g.throws:
		return fmt.Sprintf("{\nsigjmp_buf *outer = escape;\ntry {\nx += %s;\n%s} catch (%s) {\nescape = outer;\n%s}\n}\n",
			g.call(), g.block(depth), g.pick("u64", "int", "..."), g.block(0))
	case n == 7 && g.throws:
		return fmt.Sprintf("{\nCleanup cleanup = {x};\nx += %s;\n%s}\n", g.call(), g.block(depth))
	case n < 9:
		return fmt.Sprintf("if (%s) %selse %s", g.condition(), g.block(depth), g.block(depth))
	}
	return fmt.Sprintf("if (%s) %s", g.condition(), g.block(depth))
}

// cases gives a switch that is dense or sparse, whose cases may be empty or fall through.
func (g *cGenerator) cases(depth int) string {
	n, stride := 3+g.IntN(6), []int{1, 1, 1, 37}[g.IntN(4)]
	return fmt.Sprintf("switch (%s %% %d * %d) {\n%s%s}\n", g.bits(), n+g.IntN(2), stride, repeatText(n, func(i int) string {
		return fmt.Sprintf("case %d: %s%s\n", i*stride, g.pick(";", "x++;", g.block(0), g.block(depth/2)), g.pick("break;", "break;", ""))
	}), g.pick("", "default: x--;\n"))
}

// interpreter gives computed gotos, through a table of addresses or of distances.
func (g *cGenerator) interpreter() string {
	n := 2 + g.IntN(4)
	kind, entry, target := "void *const", "&&op%d, ", "next[x %% %d]"
	if g.subtractsLabels && g.IntN(2) == 0 {
		kind, entry, target = "const int", "(int)((char *)&&op%d - (char *)&&op0), ", "((char *)&&op0 + next[x %% %d])"
	}
	dispatch := fmt.Sprintf("x = mix(x + 1);\ngoto *"+target+";\n", n+1)
	return fmt.Sprintf("static %s next[] = {%s};\n%s%sop%d:\n", kind, repeatText(n+1, func(i int) string { return fmt.Sprintf(entry, i) }), dispatch,
		repeatText(n, func(i int) string {
			return fmt.Sprintf("op%d: %sif (fuel-- <= 0) return x;\n%s", i, g.block(1), dispatch)
		}), n)
}
