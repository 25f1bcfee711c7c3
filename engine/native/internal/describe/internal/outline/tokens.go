package outline

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/branchd/branchd/internal/literal"
)

// A token's text is as written, except that a literal is emptied, and a directive is "#" and its name.
type token struct {
	text    string
	at, end Pos
	// spaced says that a space or a comment comes before it.
	spaced bool
}

var (
	rawC     = regexp.MustCompile(`^(?:u8|[uUL])?R"([^ ()\\\n]{0,16})\(`)
	rawRust  = regexp.MustCompile(`^[bc]?r(#*)"`)
	lifetime = regexp.MustCompile(`^'[\pL_][\pL\pN_]*(?:[^'\pL\pN_]|$)`)
)

func scan(source string, l language) (tokens []token) {
	at, spaced := Pos{1, 1}, false
	for source != "" {
		text, n := next(source, l)
		end := Pos{at.Line, at.Column + n}
		if last := strings.LastIndexByte(source[:n], '\n'); last >= 0 {
			end = Pos{at.Line + strings.Count(source[:n], "\n"), n - last}
		}
		if text != "" {
			tokens = append(tokens, token{text, at, end, spaced})
		}
		source, at, spaced = source[n:], end, text == ""
	}
	return tokens
}

// next returns the first token and its length in the source. The text of a space or a comment is "".
func next(s string, l language) (text string, n int) {
	const emptied = `"` + literal.Gap + `"`
	switch first := s[0]; {
	case first <= ' ':
		return "", 1
	case strings.HasPrefix(s, "//"):
		return "", lineLength(s, l)
	case strings.HasPrefix(s, "/*"):
		return "", commentLength(s, l)
	case first == '#' && l == c:
		name := strings.TrimLeft(s[1:], " \t")
		return "#" + name[:wordLength(name)], directiveLength(s)
	case first == '`' && l == golang:
		return emptied, through(s, 1, "`")
	case first == '"':
		return emptied, quotedLength(s, l == rust)
	case first == '\'' && (l != rust || !lifetime.MatchString(s)):
		return "'" + literal.Gap + "'", quotedLength(s, false)
	case strings.HasPrefix(s, "&&") || strings.HasPrefix(s, "||") || strings.HasPrefix(s, "::"):
		return s[:2], 2
	}
	if n = wordLength(s); n == 0 {
		return s[:1], 1
	}
	if n < len(s) && (s[n] == '"' || s[n] == '#') {
		if m := rawC.FindStringSubmatch(s); l == c && m != nil {
			return emptied, through(s, len(m[0]), ")"+m[1]+`"`)
		}
		if m := rawRust.FindStringSubmatch(s); l == rust && m != nil {
			return emptied, through(s, len(m[0]), `"`+m[1])
		}
	}
	return s[:n], n
}

func wordLength(s string) (n int) {
	for ; n < len(s); n++ {
		b := s[n]
		separatesDigits := b == '\'' && n > 0 && s[0] >= '0' && s[0] <= '9'
		if b < utf8.RuneSelf && b != '_' && (b|0x20 < 'a' || b|0x20 > 'z') && (b < '0' || b > '9') && !separatesDigits {
			break
		}
	}
	return n
}

// through returns the length up to and including the first closer after an offset, or else all.
func through(s string, from int, closer string) int {
	if i := strings.Index(s[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(s)
}

func lineLength(s string, l language) (n int) {
	for n < len(s) && (s[n] != '\n' || l == c && continues(s[:n])) {
		n++
	}
	return n
}

func continues(line string) bool { return strings.HasSuffix(strings.TrimSuffix(line, "\r"), `\`) }

func directiveLength(s string) (n int) {
	for n < len(s) && (s[n] != '\n' || continues(s[:n])) {
		switch {
		case strings.HasPrefix(s[n:], "//"):
			n += lineLength(s[n:], c)
		case strings.HasPrefix(s[n:], "/*"):
			n += commentLength(s[n:], c)
		case s[n] == '"' || s[n] == '\'':
			n += quotedLength(s[n:], false)
		default:
			n++
		}
	}
	return n
}

func commentLength(s string, l language) int {
	n := 2
	for depth := 1; n < len(s) && depth > 0; n++ {
		if strings.HasPrefix(s[n:], "*/") {
			depth, n = depth-1, n+1
		} else if l == rust && strings.HasPrefix(s[n:], "/*") {
			depth, n = depth+1, n+1
		}
	}
	return n
}

func quotedLength(s string, multiline bool) int {
	for n := 1; n < len(s); n++ {
		switch {
		case s[n] == '\\':
			n++
		case s[n] == s[0]:
			return n + 1
		case s[n] == '\n' && !multiline:
			return n
		}
	}
	return len(s)
}

// spell returns tokens on one line, shortened.
func spell(tokens []token) string {
	const longest = 80
	var text []rune
	for i, t := range tokens {
		if i > 0 && t.spaced {
			text = append(text, ' ')
		}
		if text = append(text, []rune(t.text)...); len(text) > longest {
			return string(text[:longest-1]) + literal.Gap
		}
	}
	return string(text)
}

// operands is as for a Decision. A macro may hide any number.
func operands(condition []token) int {
	n := 1
	for i, t := range condition {
		switch isMacro := i > 0 && t.text == "(" && isCapitals(condition[i-1].text); {
		case t.text == "&&" || t.text == "||":
			n++
		case t.text == "?" || t.text == "{" || t.text == "let" || isMacro:
			return 0
		}
	}
	return n
}

func isCapitals(word string) bool {
	return word == strings.ToUpper(word) && word != strings.ToLower(word)
}
