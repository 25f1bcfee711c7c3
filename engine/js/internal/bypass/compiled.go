package bypass

import (
	"hash/maphash"
	"path/filepath"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// With fewer pairs of landmarks than this, unrelated code has them all by chance.
const fewestLandmarks = 6

// withoutTypes gives a source roughly as any compiler would print it, or nothing if it is not valid.
func withoutTypes(path, source string) string {
	if source == "" {
		return ""
	}
	loader := api.LoaderTSX
	if strings.HasSuffix(filepath.Ext(path), "ts") {
		loader = api.LoaderTS
	}
	return string(api.Transform(source, api.TransformOptions{Loader: loader, Charset: api.CharsetUTF8, LegalComments: api.LegalCommentsNone}).Code)
}

// landmarksOf gives the hash of each two landmarks in a row, with a weight of one. A landmark is
// what even a minifier keeps: a property's name after a dot, or the first word of a string.
// Quotes are not paired, since one in a regular expression would mislead for the rest of a line.
func landmarksOf(code string) map[uint64]int {
	pairs, previous := map[uint64]int{}, ""
	for at := 1; at < len(code); at++ {
		opener := code[at-1]
		if !isLetter(code[at]) || strings.IndexByte(".\"'`", opener) < 0 || strings.HasSuffix(code[:at], "...") {
			continue
		}
		start := at
		for at < len(code) && isLetter(code[at]) {
			at++
		}
		if previous != "" {
			pairs[maphash.Comparable(seed, [2]string{previous, code[start:at]})] = 1
		}
		previous = code[start:at]
	}
	return pairs
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' || b == '_' }
