package literal

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// A place says what JavaScript takes a slash or a "<" for.
type place int

const (
	beforeOperand place = iota // a regular expression, or JSX
	afterOperand               // an operator
	unsure                     // only a parser can tell
)

// operandKeywords may be followed by an operand, but can also be names of properties.
var operandKeywords = []string{"await", "case", "default", "delete", "do", "else", "extends", "in", "instanceof", "new", "of", "return", "throw", "typeof", "void", "yield"}

// A scanner moves text from rest to out.
type scanner struct {
	rest       string
	out        []byte
	javaScript bool
	place      place
	// inBraces is set from the first brace on, after which there may be statements.
	inBraces bool
}

func (s *scanner) step() {
	switch c := s.rest[0]; {
	case strings.HasPrefix(s.rest, "//"): // the line's end is no longer to be seen
		s.giveUp()
	case strings.HasPrefix(s.rest, "/*"):
		s.comment()
	case c == '"' || c == '\'' || c == '`', c == '/' && s.javaScript && s.place == beforeOperand:
		s.literal()
	case c == '/' && s.javaScript && s.place == unsure:
		s.giveUp()
	case c == '<' && s.javaScript && s.place != afterOperand:
		s.keep(1 + wordLength(s.rest[1:])) // the element's name; its text has no quotes
		s.giveUp()
	case wordLength(s.rest) > 0:
		word := s.keep(wordLength(s.rest))
		if s.place = afterOperand; slices.Contains(operandKeywords, word) {
			s.place = unsure
		}
	default:
		s.punctuation(c)
	}
}

func (s *scanner) keep(n int) (kept string) {
	kept, s.rest = s.rest[:n], s.rest[n:]
	s.out = append(s.out, kept...)
	return kept
}

func (s *scanner) giveUp() { s.out, s.rest = append(s.out, Gap...), "" }

func wordLength(text string) (n int) {
	for ; n < len(text) && !strings.HasPrefix(text[n:], Gap); n++ {
		if c := text[n]; c < utf8.RuneSelf && c != '_' && c != '$' && (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') {
			break
		}
	}
	return n
}

func (s *scanner) punctuation(c byte) {
	length := 1
	switch {
	case strings.HasPrefix(s.rest, Gap):
		length = len(Gap)
	case c == ' ' || c == '!' || c == '.': // as in "a! / 2" and "1. / 2", they change nothing
	case strings.HasPrefix(s.rest, "++") || strings.HasPrefix(s.rest, "--"):
		length = 2
	case strings.HasPrefix(s.rest, "<<"):
		length, s.place = 2, beforeOperand
	case c == '}' || c == ')' && s.inBraces:
		s.place = unsure
	case c == ')' || c == ']':
		s.place = afterOperand
	default:
		s.place, s.inBraces = beforeOperand, s.inBraces || c == '{'
	}
	s.keep(length)
}

func (s *scanner) comment() {
	_, after, ends := strings.Cut(s.rest[len("/*"):], "*/")
	if !ends {
		s.giveUp()
		return
	}
	s.out, s.rest = append(bytes.TrimRight(s.out, " "), ' '), strings.TrimLeft(after, " ")
}

// literal keeps only the delimiters. An empty literal stays as it is.
func (s *scanner) literal() {
	quote, end := s.rest[0], s.literalEnd()
	s.keep(1)
	if end != 1 {
		s.out = append(s.out, Gap...)
	}
	s.out, s.place = append(s.out, quote), afterOperand
	if end < 0 {
		s.giveUp()
		return
	}
	s.rest = s.rest[end:]
}

// literalEnd returns the offset of the closing delimiter, or -1 if it cannot be found for sure.
func (s *scanner) literalEnd() int {
	quote, inClass := s.rest[0], false
	for i := 1; i < len(s.rest); i++ {
		switch c := s.rest[i]; {
		case c == '\\' && (s.javaScript || quote != '`'):
			i++
		case quote == '/' && (c == '[' || c == ']'):
			inClass = c == '['
		case c == quote && !inClass:
			return i
		case quote == '`' && s.javaScript && strings.HasPrefix(s.rest[i:], "${"):
			code, _, _ := strings.Cut(s.rest[i+len("${"):], "}")
			if strings.ContainsAny(code, "\"'`/<{") {
				return -1
			}
		}
	}
	return -1
}
