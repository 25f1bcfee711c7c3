package describe

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A generator writes a random program in C, Go or Rust, and interprets it to know its true
// counts. Its conditions are much alike, so that compilers find some to thread, merge and hoist.
type generator struct {
	*rand.Rand
	language string
	lines    []string
	// truth has the counts of the decision on each line, by outcome, and calls those of the function there.
	truth          map[int]map[string]uint64
	calls          map[int]uint64
	helpers        []func(a, b uint32) uint32
	lastHelperLine int
	memory         [8]uint32
	// loops is the number of those that are open, and inSwitch says that break would leave a switch.
	loops    int
	inSwitch bool
}

// A state has the values of variables, and how a statement ended.
type state struct {
	values [len(variables)]uint32
	ending string
	result uint32
}

const (
	variables = "abxyijk"
	// The first functions are helpers, which later ones call. The others get all arguments below a limit.
	helpers, arguments = 4, 5
)

type (
	value  func(*state) uint32
	test   func(*state) bool
	action func(*state)
)

func (g *generator) pick(c, golang, rust string) string {
	return map[string]string{"c": c, "go": golang, "rs": rust}[g.language]
}

func (g *generator) line(format string, args ...any) int {
	g.lines = append(g.lines, fmt.Sprintf(format, args...))
	return len(g.lines)
}

func (g *generator) decision(format string, args ...any) map[string]uint64 {
	counts := map[string]uint64{}
	g.truth[g.line(format, args...)] = counts
	return counts
}

func (g *generator) variable() (string, value) {
	i := g.IntN(4 + g.loops)
	return variables[i : i+1], func(s *state) uint32 { return s.values[i] }
}

func (g *generator) value() (string, value) {
	name, v := g.variable()
	switch n := g.Uint32N(4); g.IntN(7) {
	case 0:
		return fmt.Sprintf("(%s & %d)", name, n+1), func(s *state) uint32 { return v(s) & (n + 1) }
	case 1:
		other, w := g.variable()
		return fmt.Sprintf("((%s + %s) & 7)", name, other), func(s *state) uint32 { return (v(s) + w(s)) & 7 }
	case 2:
		return fmt.Sprintf(g.pick("m[%s & 7]", "m[%s&7]", "M[(%s & 7) as usize]"), name), func(s *state) uint32 { return g.memory[v(s)&7] }
	}
	return name, v
}

func (g *generator) test(depth int) (string, test) {
	if depth < 2 && g.IntN(5) == 0 {
		left, a := g.test(depth + 1)
		right, b := g.test(depth + 1)
		if g.IntN(2) == 0 {
			return "(" + left + " && " + right + ")", func(s *state) bool { return a(s) && b(s) }
		}
		return "(" + left + " || " + right + ")", func(s *state) bool { return a(s) || b(s) }
	}
	text, v := g.value()
	if len(g.helpers) > 0 && g.IntN(8) == 0 {
		text, v = g.call()
	}
	n, operator := 1+g.Uint32N(3), []string{"==", "!=", "<", ">"}[g.IntN(4)]
	return fmt.Sprint(text, " ", operator, " ", n), func(s *state) bool {
		v := v(s)
		return map[string]bool{"==": v == n, "!=": v != n, "<": v < n, ">": v > n}[operator]
	}
}

func (g *generator) call() (string, value) {
	i := g.IntN(len(g.helpers))
	first, a := g.variable()
	second, b := g.variable()
	return fmt.Sprintf("f%d(%s, %s)", i, first, second), func(s *state) uint32 { return g.helpers[i](a(s), b(s)) }
}

// block ends with a statement that leaves it, at times.
func (g *generator) block(depth int, mayLeave bool) action {
	var actions []action
	leaves := mayLeave && g.IntN(4) == 0
	for n := g.IntN(max(4-depth, 2)); n >= 0 && (n > 0 || !leaves); n-- {
		actions = append(actions, g.statement(depth))
	}
	if leaves {
		actions = append(actions, g.leave())
	}
	return func(s *state) {
		for i := 0; i < len(actions) && s.ending == ""; i++ {
			actions[i](s)
		}
	}
}

func (g *generator) leave() action {
	if ending := []string{"break", "continue", ""}[g.IntN(3)]; g.loops > 0 && !g.inSwitch && ending != "" {
		g.line("%s;", ending)
		return func(s *state) { s.ending = ending }
	}
	text, v := g.value()
	if n := g.Uint32N(6); n < 3 {
		text, v = fmt.Sprint(n), func(*state) uint32 { return n }
	}
	g.line("return %s;", text)
	return func(s *state) { s.ending, s.result = "return", v(s) }
}

func (g *generator) statement(depth int) action {
	text, v := g.value()
	switch kind := g.IntN(14); {
	case kind < 5 && depth < 3:
		return g.ifStatement(depth, "")
	case kind < 7 && depth < 3:
		return g.loop(depth)
	case kind == 7 && depth < 2 && g.language != "rs":
		return g.switchStatement(depth)
	case kind < 10:
		g.line("sink(%s);", text)
		return func(*state) {}
	case kind == 10 && len(g.helpers) == helpers: // a helper has no effects, whose order the languages leave open
		name, at := g.variable()
		g.line(g.pick("m[%s & 7] = %s;", "m[%s&7] = %s", "M[(%s & 7) as usize] = %s;"), name, text)
		return func(s *state) { g.memory[at(s)&7] = v(s) }
	case kind == 11:
		n := g.Uint32N(4)
		text, v = fmt.Sprint(n), func(*state) uint32 { return n }
	case kind == 12 && len(g.helpers) > 0:
		text, v = g.call()
	}
	i := 2 + g.IntN(2)
	g.line("%c = %s;", variables[i], text)
	return func(s *state) { s.values[i] = v(s) }
}

func (g *generator) ifStatement(depth int, lead string) action {
	text, holds := g.test(0)
	counts := g.decision(lead+g.pick("if (%s) {", "if %s {", "if %s {"), text)
	then, otherwise := g.block(depth+1, true), func(*state) {}
	switch g.IntN(6) {
	case 0:
		otherwise = g.ifStatement(depth+1, "} else ")
	case 1:
		g.line("} else {")
		otherwise = g.block(depth+1, true)
		fallthrough
	default:
		g.line("}")
	}
	return func(s *state) {
		if holds(s) {
			counts["true"]++
			then(s)
		} else {
			counts["false"]++
			otherwise(s)
		}
	}
}

func (g *generator) loop(depth int) action {
	text, limit := fmt.Sprint(5), func(*state) uint32 { return 5 }
	switch i := g.IntN(2); g.IntN(5) {
	case 0:
	case 1:
		text, limit = "2 * "+variables[i:i+1], func(s *state) uint32 { return 2 * s.values[i] }
	default:
		text, limit = variables[i:i+1], func(s *state) uint32 { return s.values[i] }
	}
	i, names := 4+g.loops, [2]string{"true", "false"}
	format := g.pick("for (unsigned %[1]c = 0; %[1]c < %[2]s; %[1]c++) {", "for %[1]c := uint32(0); %[1]c < %[2]s; %[1]c++ {", "for %[1]c in 0..%[2]s as u32 {")
	if g.language == "go" && g.IntN(2) == 0 {
		format = "for %[1]c := range uint32(%[2]s) {"
	}
	if !strings.Contains(format, ";") {
		names = [2]string{"body", "exhausted"}
	}
	counts, inSwitch := g.decision(format, variables[i], text), g.inSwitch
	if g.language == "go" {
		g.line("_ = %c", variables[i])
	}
	g.loops, g.inSwitch = g.loops+1, false
	body := g.block(depth+1, false)
	g.loops, g.inSwitch = g.loops-1, inSwitch
	g.line("}")
	return func(s *state) {
		for s.values[i] = 0; s.values[i] < limit(s); s.values[i]++ {
			counts[names[0]]++
			if body(s); s.ending == "return" {
				return
			}
			broke := s.ending == "break"
			if s.ending = ""; broke {
				return
			}
		}
		counts[names[1]]++
	}
}

func (g *generator) switchStatement(depth int) action {
	text, v := g.value()
	counts, inSwitch := g.decision(g.pick("switch (%s) {", "switch %s {", ""), text), g.inSwitch
	g.inSwitch = true
	var clauses []action
	cases, last := 2+g.Uint32N(4), "no match"
	for n := range cases + g.Uint32N(2) {
		if n < cases {
			g.line("case %d:", n)
		} else {
			last = "default"
			g.line("default:")
		}
		clauses = append(clauses, g.block(depth+2, true))
		g.line("%s", g.pick("break;", "", ""))
	}
	g.inSwitch = inSwitch
	g.line("}")
	return func(s *state) {
		n, name := min(v(s), cases), last
		if n < cases {
			name = fmt.Sprint("case ", n+1)
		}
		if counts[name]++; int(n) < len(clauses) {
			clauses[n](s)
		}
	}
}

func (g *generator) function(n int, helper bool) func(a, b uint32) uint32 {
	at := g.line(g.pick("static unsigned f%d(unsigned a, unsigned b) {", "func f%d(a, b uint32) uint32 {", "unsafe fn f%d(a: u32, b: u32) -> u32 {"), n)
	g.line("%s", g.pick("unsigned x = b, y = 1;", "x, y := b, uint32(1)", "let (mut x, mut y): (u32, u32) = (b, 1);"))
	depth := 0
	if !helper {
		g.line("sink(%d);", 100+n) // so that no two are folded into one
	}
	if helper {
		depth = 2
	}
	first, second := g.block(depth, false), g.block(depth+1, false)
	g.line("return (x + y) & 3;")
	g.line("}")
	return func(a, b uint32) uint32 {
		g.calls[at]++
		s := state{values: [len(variables)]uint32{a, b, b, 1}}
		if first(&s); s.ending == "" {
			second(&s)
		}
		if s.ending == "" {
			return (s.values[2] + s.values[3]) & 3
		}
		return s.result
	}
}

// generate returns a generator whose lines call so many functions with all small arguments.
func generate(language string, seed uint64, functions int) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), language: language, truth: map[int]map[string]uint64{}, calls: map[int]uint64{}}
	for line := range strings.Lines(g.pick(cStart, goStart, rustStart)) {
		g.line("%s", strings.TrimSuffix(line, "\n"))
	}
	var (
		names []string
		all   []func(a, b uint32) uint32
	)
	for n := range helpers + functions {
		if f := g.function(n, n < helpers); n < helpers {
			g.helpers, g.lastHelperLine = append(g.helpers, f), len(g.lines)
		} else {
			names, all = append(names, fmt.Sprint("f", n)), append(all, f)
		}
	}
	g.line(g.pick(cEnd, goEnd, rustEnd), strings.Join(names, ", "), functions, arguments)
	for _, f := range all {
		for n := range uint32(arguments * arguments) {
			f(n/arguments, n%arguments)
		}
	}
	return g
}

const (
	cStart = `unsigned m[8];
volatile unsigned sunk;
__attribute__((noinline)) void sink(unsigned v) { sunk = v; }`
	cEnd = `unsigned (*volatile all[])(unsigned, unsigned) = {%[1]s};
int main(void) {
  for (int f = 0; f < %[2]d; f++) for (unsigned n = 0; n < %[3]d * %[3]d; n++) all[f](n / %[3]d, n %% %[3]d);
}`
	goStart = `package main
import "runtime"
var m [8]uint32
var sunk uint32
func init() { runtime.LockOSThread() }
//go:noinline
func sink(v uint32) { sunk = v }`
	goEnd = `var all = [%[2]d]func(a, b uint32) uint32{%[1]s}
func main() {
	for _, f := range all { for n := range uint32(%[3]d * %[3]d) { f(n/%[3]d, n%%%[3]d) } }
}`
	rustStart = `#![allow(warnings)]
static mut M: [u32; 8] = [0; 8];
#[inline(never)] fn sink(v: u32) { std::hint::black_box(v); }`
	rustEnd = `static ALL: [unsafe fn(u32, u32) -> u32; %[2]d] = [%[1]s];
fn main() {
    for f in std::hint::black_box(&ALL) { for n in 0..%[3]d * %[3]d { unsafe { f(n / %[3]d, n %% %[3]d); } } }
}`
)
