// Package literal takes string literals and comments out of pieces of source text, since
// a profile is passed on and they may be secret. It sees only a piece, on one line and
// perhaps cut short, so wherever it cannot be sure what is code it drops the rest.
package literal

import (
	"strings"
	"unicode"
)

// Gap stands for whatever is left out.
const Gap = "…"

// Hide returns a piece of the named file without its literals' contents and its comments.
// The piece must begin outside both. Hiding it again changes nothing.
func Hide(file, text string) string {
	if !strings.ContainsAny(text, "\"'`/<") {
		return text
	}
	s := scanner{rest: text, javaScript: !isGo(file)}
	for s.rest != "" {
		s.step()
	}
	return strings.TrimSpace(string(s.out))
}

func isGo(file string) bool { return strings.HasSuffix(file, ".go") }

// Key returns what is the same in all forms of a text: as written, hidden, and as any
// release shortened it. They differ in where they begin a long one.
func Key(file, text string) string {
	if strings.HasPrefix(text, Gap) {
		return Gap
	}
	return Hide(file, text)
}

// HideName returns the name of a function in the named file, less any string in it.
func HideName(file, name string) string {
	if isGo(file) || name == "(anonymous)" || name == "(top level)" {
		return name
	}
	const hidden = `"` + Gap + `"`
	name = Hide(file, name)
	if !Spelled(strings.NewReplacer(hidden, "", "'"+Gap+"'", "").Replace(name)) || strings.HasPrefix(name, "'") {
		return hidden
	}
	return name
}

// Spelled reports whether a JavaScript function's name is made of identifiers. Any other
// comes from a string, as in {"GET /users"() {}}.
func Spelled(name string) bool {
	if word, rest, _ := strings.Cut(name, " "); word == "get" || word == "set" {
		name = rest
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("_$#.[]<>", r)
	})
}

// HideQuoted returns a parser's or a compiler's message without the source that it quotes.
func HideQuoted(message string) string {
	start := strings.IndexByte(message, '"')
	// Go's parser does not quote the token that it found.
	for _, lead := range []string{"found `", "found '"} {
		if at := strings.Index(message, lead); at >= 0 && (start < 0 || at < start) {
			return message[:at] + "found " + Gap
		}
	}
	if start < 0 {
		return message
	}
	// With just one pair of quotes it is clear where the quotation ends.
	if end := strings.LastIndexByte(message, '"'); strings.Count(message, `"`) == 2 && message[end-1] != '\\' {
		return message[:start+1] + Gap + message[end:]
	}
	return message[:start+1] + Gap + `"`
}
