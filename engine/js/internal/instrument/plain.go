package instrument

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
	"github.com/branchd/branchd/internal/regular"
)

var bom = []byte("\uFEFF")

// A plainFile is a file whose content is in the request's code, unchanged.
type plainFile struct {
	// content is as on disk, since positions and the hash are of that.
	content []byte
	// The code is before, content[cut:] and after. What is cut is a BOM or a hashbang.
	before, after []byte
	cut           int
	// loosened is the content as it is to run, if that differs. Its positions are the same.
	loosened []byte
	// sourceMap is one that must be kept right, though its originals cannot be counted.
	sourceMap *loadedMap
}

// findContent finds the file on disk in the request's code.
func (j *job) findContent() (*plainFile, error) {
	content, err := regular.ReadFile(j.Path, table.MaxFileSize)
	if err == nil && bytes.Equal(content, j.Code) {
		return &plainFile{content: content}, nil
	}
	j.dependOn(j.Path, content)
	if err != nil {
		return nil, fmt.Errorf("its file cannot be read, so its code cannot be placed: %w", err)
	}
	text := bytes.TrimPrefix(content, bom)
	cuts := []int{0, len(content) - len(text)}
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 && bytes.HasPrefix(text, []byte("#!")) {
		cuts = append(cuts, cuts[1]+end)
	}
	for _, cut := range slices.Compact(cuts) {
		if before, after, found := bytes.Cut(j.Code, content[cut:]); found && isWrapper(before, after) {
			return &plainFile{content: content, before: before, after: after, cut: cut}, nil
		}
		if text, found := loosened(content, cut, j.Code); found {
			return &plainFile{content: content, cut: cut, loosened: text}, nil
		}
		if !utf8.Valid(content) && bytes.Equal(decodable(content[cut:]), decodable(j.Code)) {
			return &plainFile{content: content, cut: cut}, nil
		}
	}
	return nil, errTransformed
}

// isWrapper reports whether text between before and after is code, and stands as whole
// statements. A loader may just as well have put a file in a string.
func isWrapper(before, after []byte) bool {
	lead := bytes.TrimRight(before, " \t\r\n")
	if len(lead) > 0 && (!bytes.ContainsAny(lead[len(lead)-1:], "{;") || bytes.Count(lead, []byte("`"))%2 == 1) {
		return false
	}
	return len(after) == 0 || bytes.ContainsAny(after[:1], "\r\n;}/")
}

// decodable leaves out what is not UTF-8, and what decoders put in its place.
func decodable(text []byte) []byte {
	return bytes.ReplaceAll(bytes.ToValidUTF8(text, nil), []byte(string(utf8.RuneError)), nil)
}

// dialectOf returns what a file may hold, by its name. A name that says nothing is JavaScript.
func dialectOf(path string, jsxInJS bool) (d syntax.Dialect, known bool) {
	switch filepath.Ext(path) {
	case ".ts", ".mts", ".cts":
		return syntax.Dialect{TypeScript: true}, true
	case ".tsx":
		return syntax.Dialect{TypeScript: true, JSX: true}, true
	case ".jsx":
		return syntax.Dialect{JSX: true}, true
	case ".js", ".mjs", ".cjs":
		known = true
	}
	return syntax.Dialect{JSX: jsxInJS}, known
}

func (j *job) countPlain(f *plainFile) error {
	dialect, _ := dialectOf(j.Path, j.onBun())
	transpiled := len(f.before) == 0 && !j.Types.runs(f.content, dialect)
	if transpiled {
		j.dependOnConfig()
	}
	options := rewrite.Options{Dialect: dialect, Global: j.global(), NoCalls: j.onBun(), Spare: spared(f.content, dialect)}
	if j.ExactLines {
		options.ExactLines = rewrite.EveryLine
	}
	text := f.content
	if f.loosened != nil {
		text = f.loosened
	}
	counted, err := rewriteCode(text, options)
	if err != nil {
		return err
	}
	code, intact := bytes.CutPrefix(counted.Code, f.content[:f.cut])
	if !intact {
		return errTransformed
	}
	if transpiled {
		if code, err = transpile(j.Path, code, dialect); err != nil {
			return err
		}
	}
	if len(f.before)+len(f.after) > 0 {
		code = slices.Concat(f.before, code, f.after)
	}
	if shift := len(f.before) - f.cut; f.sourceMap != nil && !transpiled {
		code = f.sourceMap.relink(code, func(offset int) int {
			if offset < len(f.before) {
				return offset
			}
			return counted.Moved(offset-shift) + shift
		})
	}
	if !transpiled {
		j.result.Undo = j.undo(counted, code, len(f.before)-f.cut)
	}
	j.describe(counted.Unit.Files[0], j.Path, f.content, dialect)
	j.result.Code, j.result.Unit = code, counted.Unit
	return nil
}

// describe fills in what package rewrite leaves to its caller.
func (p project) describe(file *table.File, path string, content []byte, d syntax.Dialect) {
	sum := sha256.Sum256(content)
	file.Name, file.Path, file.Hash = p.name(path), path, hex.EncodeToString(sum[:])
	file.Ignored = ignored(content, d)
}
