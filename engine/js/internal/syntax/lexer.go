package syntax

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A cursor is the present token. The lexer never reads past it, so the parser can
// still take a "/" for a regular expression, a "}" for part of a template, or a ">"
// for the start of an operator.
type cursor struct {
	token      token
	newline    bool // a line break comes before it
	start, end int
	// previous is the end of the token before.
	previous int
}

// byteAt returns 0 past the end.
func (p *parser) byteAt(i int) byte {
	if i < len(p.source) {
		return p.source[i]
	}
	return 0
}

func (p *parser) hasAt(i int, text string) bool {
	return i+len(text) <= len(p.source) && string(p.source[i:i+len(text)]) == text
}

// next moves to the next token.
func (p *parser) next() {
	source, i := p.source, p.end
	p.previous, p.newline = i, false
	for i < len(source) {
		b := source[i]
		switch {
		case b == ' ' || b == '\t':
			i++
			continue
		case inName[b] && !isDigit(b):
			p.start = i
			p.end = p.nameEnd(i + 1)
			p.token = wordToken(source[i:p.end])
			return
		}
		switch b {
		case '\n', '\r':
			p.newline = true
			i++
			continue
		case '(', ')', '{', '}', '[', ']', ';', ',', ':', '~', '@', '`', '>':
			p.token, p.start, p.end = token(b), i, i+1
			return
		}
		if end := p.trivia(i); end > i {
			i = end
			continue
		}
		p.start = i
		p.scan(i)
		return
	}
	p.token, p.start, p.end = endOfFile, len(source), len(source)
}

// trivia returns the end of the comment or unusual space at i, or i if there is none.
func (p *parser) trivia(i int) int {
	switch b := p.source[i]; {
	case b == '/' && p.byteAt(i+1) == '/',
		b == '#' && p.byteAt(i+1) == '!' && p.previous == 0,
		b == '<' && p.hasAt(i, "<!--") && p.mayBeScript(),
		b == '-' && (p.newline || p.previous == 0) && p.hasAt(i, "-->") && p.mayBeScript():
		return p.comment(i, i+lineLength(p.source[i:]))
	case b == '/' && p.byteAt(i+1) == '*':
		length := bytes.Index(p.source[i+2:], []byte("*/"))
		if length < 0 {
			p.failAt(i, "the comment does not end")
			return len(p.source)
		}
		p.newline = p.newline || lineLength(p.source[i+2:][:length]) < length
		return p.comment(i, i+length+4)
	case b == '\v' || b == '\f':
		return i + 1
	case b >= utf8.RuneSelf:
		if r, size := utf8.DecodeRune(p.source[i:]); isSpace(r) {
			p.newline = p.newline || r == '\u2028' || r == '\u2029'
			return i + size
		}
	}
	return i
}

func (p *parser) mayBeScript() bool { return !p.module && !p.dialect.TypeScript }

func (p *parser) comment(start, end int) int {
	if p.keepComments {
		p.comments = append(p.comments, Span{start, end})
	}
	return end
}

func isSpace(r rune) bool {
	return r == '\ufeff' || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Zs, r)
}

// lineLength returns how many bytes come before the first of ECMAScript's line terminators.
func lineLength(text []byte) int {
	for i, b := range text {
		if b > '\r' && b != 0xe2 {
			continue
		}
		if b == '\n' || b == '\r' || b == 0xe2 && i+2 < len(text) && text[i+1] == 0x80 && text[i+2]&^1 == 0xa8 {
			return i
		}
	}
	return len(text)
}

// nameEnd takes all that is neither ASCII nor space for a letter. The runtime knows better.
func (p *parser) nameEnd(i int) int {
	source := p.source
	for i < len(source) {
		switch b := source[i]; {
		case inName[b]:
			i++
		case b == '\\':
			if i++; p.hasAt(i, "u{") {
				for i += 2; inName[p.byteAt(i)]; {
					i++
				}
				i = min(i+1, len(source))
			}
		case b >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(source[i:])
			if isSpace(r) {
				return i
			}
			i += size
		default:
			return i
		}
	}
	return i
}

// scan reads the tokens that next does not.
func (p *parser) scan(i int) {
	b, second, third := p.source[i], p.byteAt(i+1), p.byteAt(i+2)
	t, size := token(b), 1
	switch b {
	case '"', '\'':
		p.scanString(b)
		return
	case '.':
		if isDigit(second) {
			p.scanNumber()
			return
		}
		if second == '.' && third == '.' {
			t, size = ellipsis, 3
		}
	case '=', '!':
		switch {
		case b == '=' && second == '>':
			t, size = arrow, 2
		case second == '=' && third == '=':
			t, size = otherBinary, 3
		case second == '=':
			t, size = otherBinary, 2
		}
	case '?':
		switch {
		case second == '.' && !isDigit(third):
			t, size = questionDot, 2
		case second == '?':
			t, size = orAssigning(third, questionQuestion, nullishAssign, 2)
		}
	case '&', '|', '+', '-', '*', '/', '%', '^':
		switch {
		case second != b || b == '/' || b == '%' || b == '^':
			t, size = orAssigning(second, t, otherAssign, 1)
		case b == '&':
			t, size = orAssigning(third, andAnd, andAssign, 2)
		case b == '|':
			t, size = orAssigning(third, orOr, orAssign, 2)
		case b == '*':
			t, size = orAssigning(third, otherBinary, otherAssign, 2)
		default:
			t, size = increment, 2
		}
	case '<':
		if second == '<' {
			t, size = orAssigning(third, otherBinary, otherAssign, 2)
		} else {
			t, size = orAssigning(second, t, otherBinary, 1)
		}
	case '#':
		t, size = privateName, p.nameEnd(i+1)-i
	default:
		switch {
		case isDigit(b):
			p.scanNumber()
			return
		case b != '\\' && b < utf8.RuneSelf:
			p.failAt(i, "unexpected character")
			return
		}
		t, size = identifier, p.nameEnd(i)-i
	}
	p.token, p.end = t, i+size
}

// orAssigning picks between an operator of a size and the same followed by "=".
func orAssigning(following byte, plain, assigning token, size int) (token, int) {
	if following == '=' {
		return assigning, size + 1
	}
	return plain, size
}

// widenGreater makes a ">" the whole operator that it begins.
func (p *parser) widenGreater() {
	size := 1
	for size < 3 && p.byteAt(p.start+size) == '>' {
		size++
	}
	assigning := otherAssign
	if size == 1 {
		assigning = otherBinary
	}
	p.token, size = orAssigning(p.byteAt(p.start+size), otherBinary, assigning, size)
	p.end = p.start + size
}

func (p *parser) scanNumber() {
	digits := func(i int) int {
		for isDigit(p.byteAt(i)) || p.byteAt(i) == '_' {
			i++
		}
		return i
	}
	i := digits(p.start)
	octal := p.source[p.start] == '0' && i > p.start+1 && !bytes.ContainsAny(p.source[p.start:i], "89")
	if p.byteAt(i) == '.' && !octal {
		i = digits(i + 1)
	}
	if p.byteAt(i)|0x20 == 'e' && (p.byteAt(i+1) == '+' || p.byteAt(i+1) == '-') {
		i += 2
	}
	p.token, p.end = literal, p.nameEnd(i)
}

func (p *parser) scanString(quote byte) {
	source := p.source
	for i := p.start + 1; i < len(source) && source[i] != '\n' && source[i] != '\r'; i++ {
		switch source[i] {
		case quote:
			p.token, p.end = quoted, i+1
			return
		case '\\':
			if i++; p.hasAt(i, "\r\n") {
				i++
			}
		}
	}
	p.fail("the string does not end")
}

// regularExpression passes the one that the present token begins.
func (p *parser) regularExpression() {
	inClass := false
	for i := p.start + 1; i < len(p.source) && p.source[i] != '\n' && p.source[i] != '\r'; i++ {
		switch b := p.source[i]; {
		case b == '\\':
			i++
		case b == '[' || b == ']':
			inClass = b == '['
		case b == '/' && !inClass:
			p.end = p.nameEnd(i + 1)
			p.next()
			return
		}
	}
	p.fail("the regular expression does not end")
}

// template passes a template, calling substitution for what each ${} holds. It
// reports whether there was none.
func (p *parser) template(substitution func(*parser)) (constant bool) {
	start := p.start
	constant = true
	for i := p.end; i < len(p.source); i++ {
		switch p.source[i] {
		case '\\':
			i++
		case '`':
			p.end = i + 1
			p.next()
			return constant
		case '$':
			if p.byteAt(i+1) != '{' {
				continue
			}
			constant, p.end = false, i+2
			p.next()
			if substitution(p); p.token != '}' {
				p.unexpected()
				return false
			}
			i = p.start
		}
	}
	p.failAt(start, "the template does not end")
	return false
}

// FirstToken returns the offset of the first token from offset on that is not "(".
func FirstToken(source []byte, offset int) int {
	p := parser{source: source}
	p.end = offset
	for p.next(); p.token == '('; {
		p.next()
	}
	return p.start
}

var unicodeEscape = regexp.MustCompile(`\\u(\{[[:xdigit:]]+\}|[[:xdigit:]]{4})`)

// Unescape returns the name that an identifier spells.
func Unescape(identifier []byte) string {
	if bytes.IndexByte(identifier, '\\') < 0 {
		return string(identifier)
	}
	return unicodeEscape.ReplaceAllStringFunc(string(identifier), func(escape string) string {
		code, _ := strconv.ParseInt(strings.Trim(escape, `\u{}`), 16, 32) // the runtime refuses one out of range
		return string(rune(code))
	})
}
