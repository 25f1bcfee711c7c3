// Command libraries runs the standard library on its own source, one round after
// another. It says when it is warm, then does one round for each line of its input,
// and at the input's end goes on for good.
package main

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"os"
	"regexp"
	"strings"
)

type word struct {
	Text   string
	Length int
	Share  float64
}

func main() {
	source, err := os.ReadFile(os.Args[1])
	if err != nil {
		panic(err)
	}
	var words []word
	for i, text := range strings.Fields(string(source[:len(source)/8])) {
		words = append(words, word{text, len(text), float64(i) / 7})
	}
	pattern := regexp.MustCompile(`\b[A-Z]\w+\(|(?i:error|panic)`)
	round := func() {
		var packed bytes.Buffer
		w, _ := flate.NewWriter(&packed, flate.DefaultCompression)
		_, _ = w.Write(source)
		_ = w.Close()
		_, _ = io.Copy(io.Discard, flate.NewReader(&packed))

		text, _ := json.Marshal(words)
		_ = json.Unmarshal(text, new([]word))
		pattern.FindAllIndex(source[:len(source)/4], -1)
		_, _ = parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments)
	}
	round()
	fmt.Println("warm")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		round()
		fmt.Println("done")
	}
	for {
		round()
	}
}
