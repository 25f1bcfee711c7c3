package describe

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
	"github.com/branchd/branchd/internal/object/symbol"
)

// sources gathers the files and functions that line tables name.
type sources struct {
	open   func(path string) (*os.File, error)
	built  time.Time
	byPath map[string]*sourceFile
	byKey  map[functionKey]*sourceFunction
}

// A functionKey is the same for all instances of a template, and all copies of a closure.
type functionKey struct {
	file      *sourceFile
	startLine int
	word      string
}

func newSources(open func(string) (*os.File, error), built time.Time) sources {
	return sources{open, built, map[string]*sourceFile{}, map[functionKey]*sourceFunction{}}
}

// function returns a frame's function in a file. startLine is 0 if it is not known to begin there.
func (s *sources) function(path string, frame *symbol.Frame, startLine int) (*sourceFile, *sourceFunction) {
	file := s.byPath[path]
	if file == nil {
		file = &sourceFile{path: path}
		s.byPath[path] = file
		s.load(file)
	}
	key := functionKey{file, startLine, frame.Function}
	if startLine > 0 {
		key.word = declaredWord(frame.Function)
	}
	f := s.byKey[key]
	if f == nil {
		f = &sourceFunction{name: frame.Function, lines: branch.LineRange{First: startLine, Last: startLine}}
		s.byKey[key], file.functions = f, append(file.functions, f)
		if file.outline != nil {
			f.joins = map[*outline.Decision]*joint{}
			file.check(key)
		}
	}
	return file, f
}

var closure = regexp.MustCompile(`^(func\d+|\d+|.*-range\d+|init|operator.*)$|\W`)

// declaredWord returns the word with which a function was declared, or "" if it has none.
func declaredWord(name string) string {
	depth := 0
	name = strings.Map(func(r rune) rune {
		inside := depth > 0
		if r == '<' || r == '[' {
			depth++
		} else if (r == '>' || r == ']') && inside {
			depth--
		}
		if inside || depth > 0 {
			return -1
		}
		return r
	}, name)
	name = strings.TrimRight(name, ":")
	if name = name[strings.LastIndexAny(name, ".:")+1:]; closure.MatchString(name) {
		return ""
	}
	return name
}

// load reads a file's source, unless that was changed after the binary was built.
func (s *sources) load(file *sourceFile) {
	const largest = 8 << 20
	if s.open == nil || !outline.Reads(file.path) {
		return
	}
	f, err := s.open(file.path)
	if err != nil {
		return
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > largest || info.ModTime().After(s.built) {
		return
	}
	if content, err := io.ReadAll(io.LimitReader(f, largest)); err == nil {
		sum := sha256.Sum256(content)
		file.hash, file.outline = hex.EncodeToString(sum[:]), outline.Parse(file.path, content)
	}
}

// check looks for a function where the tables have it.
func (file *sourceFile) check(key functionKey) {
	if key.startLine > 0 && key.word != "" && !file.outline.Mentions(key.startLine, key.word) && !file.outline.CallsMacro(key.startLine) {
		file.differs = true
	}
}

// finish returns the files that have counts, in order. whole says that no copy of a function was missed.
func (s *surveyor) finish(whole bool) (files []*sourceFile) {
	for _, file := range s.byPath {
		if file.differs {
			file.hash = ""
		}
		file.outline = nil
		file.functions = slices.DeleteFunc(file.functions, func(f *sourceFunction) bool {
			return len(f.decisions) == 0 && !slices.ContainsFunc(f.entries, func(i int) bool { return s.functions[i].counted() })
		})
		for _, f := range file.functions {
			f.callsUnknown = f.callsUnknown || !whole
			f.settle(whole && file.hash != "")
		}
		slices.SortFunc(file.functions, func(a, b *sourceFunction) int {
			return cmp.Or(cmp.Compare(a.lines.First, b.lines.First), cmp.Compare(a.name, b.name))
		})
		if len(file.functions) > 0 {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b *sourceFile) int { return cmp.Compare(a.path, b.path) })
	return files
}

// settle puts in the place of their jumps the decisions that every copy showed.
func (f *sourceFunction) settle(trusted bool) {
	joined := map[int]bool{}
	for _, j := range f.joins {
		if trusted && !j.uncounted && j.copies == f.copies {
			f.decisions = append(f.decisions, decision{line: j.At.Line, joint: j})
			for _, n := range j.jumps {
				joined[n] = true
			}
		}
	}
	f.joins, f.decisions = nil, slices.DeleteFunc(f.decisions, func(d decision) bool { return d.joint == nil && joined[d.jump] })
	column := func(d decision) int {
		if d.joint == nil {
			return 0
		}
		return d.joint.At.Column
	}
	slices.SortFunc(f.decisions, func(a, b decision) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(column(a), column(b)), cmp.Compare(a.jump, b.jump))
	})
}
