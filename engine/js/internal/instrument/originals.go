package instrument

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/match"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
	"github.com/branchd/branchd/internal/sourcemap"
)

// An original is a chosen file that the request's code was compiled from.
type original struct {
	match.Text
	path    string
	dialect syntax.Dialect
	// index is of the text that the compiler saw, which lacks the first cut bytes.
	index *sourcemap.Index
	cut   int
}

var (
	errNoOriginals = errors.New("none of its originals can be read")
	errStale       = errors.New("it has changed since it was compiled: build again, or put the sources in the source map")
)

// loadOriginals returns the chosen originals, and for each of the map's sources the index
// of its original or -1. Those that cannot be had are listed as skipped.
func (j *job) loadOriginals(m *loadedMap) (originals []*original, bySource []int, err error) {
	bySource = make([]int, len(m.Sources))
	byPath := map[string]int{}
	unchosen := 0
	for i, source := range m.Sources {
		bySource[i] = -1
		path := m.pathOf(source.URL)
		if earlier, known := byPath[path]; known {
			// A tool may list a file again for text that it derived from it.
			if earlier >= 0 && (source.Content == nil || *source.Content == string(originals[earlier].Code[originals[earlier].cut:])) {
				bySource[i] = earlier
			}
			continue
		}
		byPath[path] = -1
		if !holdsCode(path) && path != j.Path {
			continue
		}
		if !j.chooses(path) {
			unchosen++
			continue
		}
		o, err := j.loadOriginal(path, source.Content)
		if err != nil {
			j.skip(path, err)
			continue
		}
		bySource[i], byPath[path] = len(originals), len(originals)
		originals = append(originals, o)
	}
	if len(originals) == 0 && (unchosen == 0 || len(j.result.Skipped) > 0) {
		return nil, nil, errNoOriginals
	}
	return originals, bySource, nil
}

// holdsCode tells source files from data, styles and a bundler's virtual modules.
func holdsCode(path string) bool {
	_, known := dialectOf(path, true)
	return (known || inOtherLanguage(path)) && !strings.ContainsRune(path, 0)
}

func inOtherLanguage(path string) bool {
	return slices.Contains([]string{".vue", ".svelte", ".astro", ".coffee"}, filepath.Ext(path))
}

func errLanguage(path string) error {
	return fmt.Errorf("branchd does not read %s files: move its logic to a JavaScript or TypeScript file to count it", filepath.Ext(path))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// pathOf returns the absolute path of one of a map's sources.
func (m *loadedMap) pathOf(url string) string {
	if path, local := resolve(m.folder, url); local {
		return path
	}
	// As in webpack://app/./src/a.ts, the path is relative to a folder that is not named.
	_, rest, _ := strings.Cut(url, "://")
	_, rest, _ = strings.Cut(rest, "/")
	rest, _, _ = strings.Cut(rest, "?")
	for folder := m.folder; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if path := filepath.Join(folder, rest); exists(path) {
			return path
		}
	}
	return filepath.Join(m.folder, rest)
}

// loadOriginal prefers the text in the map, which is surely what was compiled.
func (j *job) loadOriginal(path string, inMap *string) (*original, error) {
	dialect, known := dialectOf(path, true)
	if !known && filepath.Ext(path) != "" {
		return nil, errLanguage(path)
	}
	content, err := j.read(path, table.MaxFileSize)
	cut := len(content) - len(bytes.TrimPrefix(content, bom))
	switch {
	case inMap == nil && err != nil:
		return nil, fmt.Errorf("the source map lacks its text, and it cannot be read (%w): put the sources in the map", err)
	case inMap == nil && j.editedLater(path):
		return nil, errStale
	case inMap == nil, err == nil && *inMap == string(content[cut:]):
	default:
		content, cut = []byte(*inMap), 0
	}
	outline, err := rewrite.Survey(content, dialect)
	if err != nil {
		return nil, err
	}
	return &original{Text: match.Text{Code: content, Outline: outline}, path: path, dialect: dialect, index: sourcemap.NewIndex(content[cut:]), cut: cut}, nil
}

// editedLater reports whether a file is newer than the compiled one, by more than
// copying or checking out both would make it.
func (j *job) editedLater(path string) bool {
	const slack = 5 * time.Second
	source, err := os.Stat(path)
	compiled, compiledErr := os.Stat(j.Path)
	return err == nil && compiledErr == nil && source.ModTime().Sub(compiled.ModTime()) > slack
}

// tokens turns the map's segments into byte offsets. It also says which originals the map
// does not fit: it points past their lines' ends, or into their names. It passes over
// some added text, which the map leads to whatever is near.
func (m *loadedMap) tokens(originals []*original, bySource []int, added []syntax.Span) (tokens []match.Token, misfit []bool) {
	good, bad := make([]int, len(originals)), make([]int, len(originals))
	var previous sourcemap.Segment
	for i, s := range m.Segments {
		// esbuild begins a line of generated code with a copy of the segment before.
		copied := i > 0 && s.Generated.Column == 0 && s.Source == previous.Source && s.Original == previous.Original
		previous = s
		offset, ok := m.offset(s)
		if !ok || copied || s.Source == sourcemap.None || inAny(added, offset) {
			continue
		}
		token := match.Token{Compiled: offset, Source: bySource[s.Source]}
		if token.Source >= 0 {
			o := originals[token.Source]
			at, ok := o.index.Offset(s.Original)
			if token.Original = o.cut + at; !ok || splitsName(o.Code, token.Original) {
				bad[token.Source]++
				continue
			}
			good[token.Source]++
		}
		tokens = append(tokens, token)
	}
	// Compilers misplace a few tokens that they made up.
	const goodForEachBad = 20
	for i := range originals {
		misfit = append(misfit, bad[i] > 2 && bad[i]*goodForEachBad > good[i])
	}
	return tokens, misfit
}

func splitsName(code []byte, offset int) bool {
	isLetter := func(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
	return 0 < offset && offset < len(code) && isLetter(code[offset-1]) && isLetter(code[offset])
}
