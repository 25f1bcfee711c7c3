// Package syntax parses JavaScript, TypeScript and JSX into a sparse tree: the
// statements, functions, patterns and decisions, each with its byte offsets. It
// knows nothing of counters.
//
// It is not told whether the text is a script, a CommonJS body or a module, and
// accepts all three. It is no validator: most invalid programs pass, and are left
// for the runtime to refuse. It does refuse those that added brackets would make valid.
package syntax

// A Dialect says what a file may hold beyond ECMAScript. The zero Dialect is plain JavaScript.
type Dialect struct {
	TypeScript, JSX bool
}

// A Span is the bytes from Start up to End.
type Span struct {
	Start, End int
}
