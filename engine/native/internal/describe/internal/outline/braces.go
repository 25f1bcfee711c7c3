package outline

import (
	"slices"
	"strings"
)

// A braceParser reads the statements of C, C++ or Rust by their keywords and brackets. Its
// methods take indexes of tokens, and never look at end or beyond.
type braceParser struct {
	tokens []token
	// closer has, for an opening bracket, the one that matches.
	closer []int
	isRust bool
	// conditional has the directives that choose what is compiled, and depth the open statements.
	conditional []Pos
	depth       int
}

const deepest = 200

func parseBraces(tokens []token, l language) block {
	p := &braceParser{isRust: l == rust}
	var open []int
	for _, t := range tokens {
		if l == c && t.text[0] == '#' {
			if t.text == "#line" || len(t.text) > 1 && t.text[1] <= '9' {
				return nil // the tables have the lines of another text
			}
			if strings.HasPrefix(t.text, "#if") || strings.HasPrefix(t.text, "#e") || t.text == "#include" {
				p.conditional = append(p.conditional, t.at)
			}
			continue
		}
		switch i, last := len(p.tokens), len(open)-1; t.text {
		case "(", "[", "{":
			open = append(open, i)
		case ")", "]", "}":
			if last < 0 || !slices.Contains([]string{"()", "[]", "{}"}, p.tokens[open[last]].text+t.text) {
				return nil
			}
			p.closer[open[last]], open = i, open[:last]
		}
		p.tokens, p.closer = append(p.tokens, t), append(p.closer, 0)
	}
	if len(open) > 0 {
		return nil
	}
	return p.block(0, len(p.tokens))
}

func (p *braceParser) is(i, end int, texts ...string) bool {
	return i < end && slices.Contains(texts, p.tokens[i].text)
}

// find returns the first of some tokens outside brackets, or end.
func (p *braceParser) find(i, end int, texts ...string) int {
	for ; i < end && !p.is(i, end, texts...); i++ {
		i = max(i, p.closer[i])
	}
	return min(i, end)
}

func (p *braceParser) span(i, end int) Span { return Span{p.tokens[i].at, p.tokens[end-1].end} }

func (p *braceParser) block(i, end int) (b block) {
	for i < end && p.depth < deepest {
		var s statement
		s, i = p.statement(i, end)
		b = append(b, s)
	}
	return b
}

// body reads what a keyword governs.
func (p *braceParser) body(i, end int) (block, int) {
	if p.is(i, end, "{") {
		return p.block(i+1, p.closer[i]), p.closer[i] + 1
	}
	if i >= end || p.depth >= deepest {
		return nil, end
	}
	s, next := p.statement(i, end)
	return block{s}, next
}

func (p *braceParser) statement(first, end int) (s statement, next int) {
	p.depth++
	i := p.afterLabels(first, end)
	switch {
	case i == end:
		next = end
	case p.is(i, end, "if", "while", "for", "switch"):
		s, next = p.decision(i, end)
	case p.is(i, end, "do") && !p.isRust, p.is(i, end, "loop") && p.isRust:
		var body block
		if body, next = p.body(i+1, end); !p.isRust {
			next = min(p.find(next, end, ";")+1, end)
		}
		s = loopStatement(nil, body)
	default:
		s, next = p.plain(i, end)
	}
	p.depth--
	s.Span, s.labeled = p.span(first, next), i > first && !p.isRust
	// Under a directive, the text is not all of one program.
	if at, _ := slices.BinarySearchFunc(p.conditional, s.From, Pos.Compare); at < len(p.conditional) && s.Holds(p.conditional[at]) {
		s.decision, s.leaves, s.exits = nil, false, s.exits|byReturn
	}
	return s, next
}

func (p *braceParser) afterLabels(i, end int) int {
	for {
		switch {
		case p.isRust && p.is(i, end, "'") && p.is(i+2, end, ":"):
			i += 3
		case p.isRust:
			return i
		case p.is(i, end, "case"):
			i = min(p.find(i, end, ":")+1, end)
		case p.is(i+1, end, ":") && wordLength(p.tokens[i].text) > 0:
			i += 2
		default:
			return i
		}
	}
}

// plain reads up to a semicolon, or through a brace that can end a statement.
func (p *braceParser) plain(first, end int) (s statement, next int) {
	for next = first; ; next = p.closer[next] + 1 {
		if next = p.find(next, end, ";", "{"); !p.is(next, end, "{") {
			next = min(next+1, end)
			break
		}
		if after := p.closer[next] + 1; !p.is(after, end, ";", ",", ".", "(", "?", "else", "catch") {
			next = after
			break
		}
	}
	for i := first; i < next; i++ {
		switch text := p.tokens[i].text; {
		case text == "{":
			s.others, i = append(s.others, p.block(i+1, p.closer[i])), p.closer[i]
		case text == "return" || text == "goto" || text == "throw" || text == "?" && p.isRust, (text == "break" || text == "continue") && p.is(i+1, next, "'"):
			s.exits |= byReturn
		case text == "break":
			s.exits |= byBreak
		case text == "continue":
			s.exits |= byContinue
		}
	}
	s.exits |= exitsOf(s.others...)
	s.leaves = p.is(first, end, "return", "goto", "throw", "break", "continue") || p.is(first, end, "{") && s.others[0].leaves()
	return s, next
}

// decision reads a statement that begins with a keyword and a head.
func (p *braceParser) decision(keyword, end int) (s statement, next int) {
	from, to, after := keyword+1, 0, 0
	switch {
	case p.isRust:
		// A pattern may have braces of its own.
		if to = from; p.is(from, end, "let") || p.is(keyword, end, "for") {
			to = p.find(from, end, "=", "in")
		}
		to = p.find(to, end, "{")
		after = to
	case p.is(from, end, "("):
		from, to, after = from+1, p.closer[from], p.closer[from]+1
	}
	if after == 0 || after == end || p.isRust && (p.is(keyword, end, "switch") || p.is(p.closer[after]+1, end, "{", ".")) {
		return p.plain(keyword, end)
	}
	d := &Decision{At: p.tokens[keyword].at, Head: Spans{p.span(keyword, after)}}
	if p.is(keyword, end, "for") {
		if first := p.find(from, to, ";"); first < to {
			from, to = first+1, p.find(first+1, to, ";")
		} else {
			d.Kind = "range"
		}
	}
	d.Compared = p.compared(from, to)
	if d.Text = spell(p.tokens[from:to]); d.Kind != "range" {
		d.Operands = operands(p.tokens[from:to])
	}
	body, next := p.body(after, end)
	switch p.tokens[keyword].text {
	case "if":
		var otherwise block
		if p.is(next, end, "else") {
			otherwise, next = p.body(next+1, end)
		}
		s = ifStatement(d, body, otherwise)
	case "switch":
		s = p.clauses(d, body, after, next)
	default:
		if from == to || d.Text == "1" || d.Text == "true" {
			d = nil
		}
		s = loopStatement(d, body)
	}
	if p.isRust && slices.ContainsFunc(p.tokens[from:to], func(t token) bool { return t.text == "?" }) {
		s.exits |= byReturn
	}
	return s, next
}

// compared leaves out indexes, constants, and whatever is indexed, called or followed.
func (p *braceParser) compared(first, end int) (names []string) {
	for i := first; i < end; i++ {
		text := p.tokens[i].text
		follows := p.is(i+1, end, "[", "(") || p.is(i+1, end, "-") && p.is(i+2, end, ">")
		switch {
		case text == "[":
			i = p.closer[i]
		case wordLength(text) > 0 && text[0] > '9' && !isCapitals(text) && !follows:
			names = append(names, text)
		}
	}
	return names
}

// clauses splits a switch's body, which runs from first to end. Labels with no code between them are one clause.
func (p *braceParser) clauses(d *Decision, body block, first, end int) statement {
	var clauses []block
	for _, s := range body {
		i, _ := slices.BinarySearchFunc(p.tokens[:end], s.From, func(t token, at Pos) int { return t.at.Compare(at) })
		if !p.is(i, end, "case", "default") && len(clauses) > 0 {
			clauses[len(clauses)-1] = append(clauses[len(clauses)-1], s)
			continue
		}
		// The counts of a clause that another falls into could not be told from its code.
		if !p.is(i, end, "case", "default") || !p.is(first, end, "{") || len(clauses) > 0 && !clauses[len(clauses)-1].leaves() {
			return statement{others: []block{body}, exits: exitsOf(body) &^ byBreak}
		}
		arm, texts := Arm{Name: d.nextCase()}, []string{}
		for ; p.is(i, end, "case", "default"); i = p.find(i, end, ":") + 1 {
			if texts = append(texts, spell(p.tokens[i+1:p.find(i, end, ":")])); p.is(i, end, "default") {
				arm.Name = "default"
			}
		}
		if arm.Name != "default" {
			arm.Text = strings.Join(texts[:min(len(texts), 8)], ", ")
		}
		s.labeled = false
		d.Arms, clauses = append(d.Arms, arm), append(clauses, block{s})
	}
	d.Operands = 0
	return switchStatement(d, clauses)
}
