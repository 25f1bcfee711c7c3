package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"unicode"
	"unicode/utf16"
)

// A jsonWriter leaves write errors to Flush, and keeps the first error of encoding.
type jsonWriter struct {
	*bufio.Writer
	scratch bytes.Buffer
	err     error
	// opened is set until an object has its first field.
	opened bool
}

// open begins an object, whose fields each begin with key.
func (w *jsonWriter) open() {
	fmt.Fprint(w, "{")
	w.opened = true
}

func (w *jsonWriter) key(name string) {
	if !w.opened {
		fmt.Fprint(w, ",")
	}
	fmt.Fprintf(w, "\n%q:", name)
	w.opened = false
}

// writeList writes a field that lists the form of each item, one to a line.
func writeList[T, Form any](w *jsonWriter, name string, items iter.Seq[T], form func(T) Form) {
	w.key(name)
	fmt.Fprint(w, "[")
	separator := "\n"
	for item := range items {
		fmt.Fprint(w, separator)
		w.write(w.encode(form(item)))
		separator = ",\n"
	}
	fmt.Fprint(w, "]")
}

// encode returns bytes that are valid until the next call.
func (w *jsonWriter) encode(v any) []byte {
	w.scratch.Reset()
	encoder := json.NewEncoder(&w.scratch)
	encoder.SetEscapeHTML(false) // conditions are full of < and &&
	if err := encoder.Encode(v); err != nil && w.err == nil {
		w.err = err
	}
	return bytes.TrimSpace(w.scratch.Bytes())
}

// write escapes what encoding/json lets through and a terminal would obey, such as U+009B.
func (w *jsonWriter) write(encoded []byte) {
	for _, r := range string(encoded) {
		if unicode.IsPrint(r) {
			_, _ = w.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(w, `\u%04x`, unit)
		}
	}
}
