package syntax

import (
	"bytes"
	"fmt"

	"github.com/branchd/branchd/engine/internal/table"
)

// Parse parses a source.
func Parse(source []byte, d Dialect) (*Tree, error) { return parse(parser{source: source, dialect: d}) }

// ParseWithComments also fills in the tree's Comments.
func ParseWithComments(source []byte, d Dialect) (*Tree, error) {
	return parse(parser{source: source, dialect: d, keepComments: true})
}

// parse reads the source again as a module if it took an await for a name that may be the
// operator. In `await /a||b/g` the wrong reading would put a site in a regular expression.
func parse(first parser) (*Tree, error) {
	second := first
	tree, err := first.program()
	if first.doubtfulAwait == 0 {
		return tree, err
	}
	second.module = true
	module, moduleErr := second.program()
	switch {
	case moduleErr != nil:
		return tree, err
	case err != nil || tree.Module:
		return module, nil
	}
	return nil, ErrorAt(first.source, first.doubtfulAwait, "this reads differently in a script and in a module: put what is awaited in parentheses")
}

// ErrorAt says where, and why, a source could not be handled. Lines and columns count from 1, columns in bytes.
func ErrorAt(source []byte, offset int, reason string) error {
	before := source[:offset]
	return fmt.Errorf("line %d, column %d: %s", bytes.Count(before, []byte{'\n'})+1, offset-bytes.LastIndexByte(before, '\n'), reason)
}

// The parser descends recursively. Finished nodes wait on a stack until the
// construct around them adopts them, so one that needs no node costs nothing.
//
// After a failure every token is endOfFile, which ends every loop. That makes it
// cheap to try one reading of an ambiguous text and go back.
type parser struct {
	source  []byte
	dialect Dialect
	state

	waiting      []*Node
	slab         []Node
	keepComments bool
	comments     []Span
	classes      []Span

	// levels is how deep the parser has recursed, and brackets how many are open.
	levels, brackets int
	// withs and namespaces are how many of each the parser is inside.
	withs, namespaces int
	// secondReading holds the offsets at which the first reading proved wrong.
	secondReading map[int]bool
	// reread is how many bytes have been gone back over.
	reread int
	// doubtfulAwait is the offset of what follows the latest await that was guessed to be a name, or 0.
	doubtfulAwait int
	// overLimit is a failure that no other reading can mend.
	overLimit failure
}

// state is what going back restores.
type state struct {
	cursor
	scope
	failure failure
	module  bool
}

// scope describes the innermost function.
type scope struct {
	inFunction, async, generator, suspends, tries bool
	// lastPin and lastExit are the ends of the latest tokens that make a node Pinned, or a Try that Leaves.
	lastPin, lastExit int
}

type failure struct {
	offset int
	reason string
}

func (p *parser) program() (*Tree, error) {
	if len(p.source) > table.MaxFileSize {
		return nil, fmt.Errorf("it is over %d MiB", table.MaxFileSize>>20)
	}
	p.next()
	p.directives()
	for p.token != endOfFile {
		p.statement()
	}
	for _, f := range []failure{p.overLimit, p.failure} {
		if f.reason != "" {
			return nil, ErrorAt(p.source, f.offset, f.reason)
		}
	}
	program := p.finish(Block, mark{})
	program.End = int32(len(p.source))
	return &Tree{Program: program, Module: p.module, Classes: p.classes, Comments: p.comments}, nil
}

func (p *parser) fail(reason string) { p.failAt(p.start, reason) }

func (p *parser) failAt(offset int, reason string) {
	if p.failure.reason == "" {
		p.failure = failure{offset, reason}
	}
	p.token, p.start, p.end = endOfFile, len(p.source), len(p.source)
}

func (p *parser) failed() bool { return p.failure.reason != "" }

func (p *parser) unexpected() {
	if p.token == endOfFile {
		p.fail("unexpected end of file")
	} else {
		p.fail("unexpected token")
	}
}

func (p *parser) refuse(reason string) {
	if p.overLimit.reason == "" {
		p.overLimit = failure{p.start, reason}
	}
	p.fail(reason)
}

var tooDeep = fmt.Sprintf("it is nested over %d deep", table.MaxNesting)

// descend guards every cycle of calls, since nesting needs no brackets: a => b => c.
// One pair of brackets may take a few levels.
func (p *parser) descend() {
	if p.levels++; p.levels > 4*table.MaxNesting {
		p.refuse(tooDeep)
	}
}

func (p *parser) ascend() { p.levels-- }

// open passes an opening bracket, and shut a closing one.
func (p *parser) open(bracket token) {
	if p.brackets++; p.brackets > table.MaxNesting {
		p.refuse(tooDeep)
	}
	p.expect(bracket)
}

func (p *parser) shut(bracket token) {
	p.brackets--
	p.expect(bracket)
}

// before reports whether a list goes on, short of its closing token.
func (p *parser) before(closing token) bool { return p.token != closing && p.token != endOfFile }

// separator passes the comma after an item, which the last may lack.
func (p *parser) separator(closing token) {
	if p.token != closing {
		p.expect(',')
	}
}

func (p *parser) eat(t token) bool {
	if p.token != t {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(t token) {
	if !p.eat(t) {
		p.unexpected()
	}
}

func (p *parser) text() []byte { return p.source[p.start:p.end] }

// is reports whether the token is a word that is not reserved.
func (p *parser) is(word string) bool { return p.token == identifier && string(p.text()) == word }

func (p *parser) eatWord(word string) bool { return p.is(word) && p.eat(identifier) }

// peek returns the token after the present one.
func (p *parser) peek() cursor {
	here, failure, comments := p.cursor, p.failure, len(p.comments)
	p.next()
	ahead := p.cursor
	p.cursor, p.failure, p.comments = here, failure, p.comments[:comments]
	return ahead
}

func (p *parser) spells(c cursor, word string) bool { return string(p.source[c.start:c.end]) == word }

// A checkpoint is a place to go back to.
type checkpoint struct {
	state
	waiting, comments int
}

func (p *parser) checkpoint() checkpoint { return checkpoint{p.state, len(p.waiting), len(p.comments)} }

// goBack returns to a checkpoint for a second reading. Remembering the place keeps
// nested ambiguities from taking exponential time, and a budget keeps it linear.
func (p *parser) goBack(c checkpoint) {
	const (
		worthRemembering = 16 // bytes
		timesOver, spare = 16, 1 << 20
	)
	reached := p.start
	if p.failed() {
		reached = p.failure.offset
	}
	if reached-c.start > worthRemembering {
		if p.secondReading == nil {
			p.secondReading = map[int]bool{}
		}
		p.secondReading[c.start] = true
	}
	p.state, p.waiting, p.comments = c.state, p.waiting[:c.waiting], p.comments[:c.comments]
	if p.reread += max(reached-c.start, 0); p.reread > timesOver*len(p.source)+spare || p.overLimit.reason != "" {
		p.refuse("it nests too many ambiguous brackets")
	}
}

// attempt keeps what read parses if it succeeds and returns true, and otherwise goes back.
func (p *parser) attempt(read func() bool) bool {
	if p.secondReading[p.start] {
		return false
	}
	c := p.checkpoint()
	if read() && !p.failed() {
		return true
	}
	p.goBack(c)
	return false
}

// A mark is where a construct began: in the text, and on the stack of waiting nodes.
type mark struct {
	start, waiting int
}

func (p *parser) mark() mark { return mark{p.start, len(p.waiting)} }

// finish makes a node of all since a mark, which then waits in its children's place.
func (p *parser) finish(kind Kind, m mark) *Node {
	if len(p.slab) == 0 {
		p.slab = make([]Node, min(16+len(p.source)/16, 1024))
	}
	n := &p.slab[0]
	p.slab = p.slab[1:]
	n.Kind, n.Start, n.End = kind, int32(m.start), int32(max(m.start, p.previous))
	link := &n.First
	for _, child := range p.waiting[m.waiting:] {
		*link, link = child, &child.Next
	}
	p.waiting = append(p.waiting[:m.waiting], n)
	return n
}

func (p *parser) finishAt(kind Kind, m mark, token int) *Node {
	n := p.finish(kind, m)
	n.Token = int32(token)
	return n
}

// discard forgets the nodes since a mark.
func (p *parser) discard(m mark) { p.waiting = p.waiting[:m.waiting] }

func (p *parser) absent() { p.finish(Absent, p.mark()) }

// leaf makes a node of the present token, which must be an identifier.
func (p *parser) leaf(kind Kind) *Node {
	m := p.mark()
	p.expect(identifier)
	return p.finish(kind, m)
}

// pinned returns Pinned if that holds for all since a mark.
func (p *parser) pinned(m mark) Flags { return flagIf(p.lastPin > m.start, Pinned) }

func flagIf(condition bool, flags Flags) Flags {
	if condition {
		return flags
	}
	return 0
}
