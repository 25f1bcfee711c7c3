package build

import (
	"bytes"
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"

	"github.com/branchd/branchd/engine/golang/internal/rewrite"
	"github.com/branchd/branchd/internal/pattern"
)

// A sourceFile is one of the compiler's inputs.
type sourceFile struct {
	arg, path string
	// written is the path by which its package knows it: path, unless an overlay or cgo came between.
	written string
	// cgoInput is the file that cgo translated into this one, if any.
	cgoInput string
	// patched is its text with hooks in it, if it has any.
	patched []byte
	// name is its qualified name, if it gets counters.
	name string
}

// newSourceFile takes an argument of the compiler, and the go command's -trimpath.
func newSourceFile(arg, trimpath string) (*sourceFile, error) {
	abs, err := filepath.Abs(arg)
	if err != nil {
		return nil, err
	}
	file := &sourceFile{arg: arg, path: abs, written: standsFor(abs, trimpath)}
	if strings.HasSuffix(abs, ".cgo1.go") {
		text, err := os.ReadFile(abs)
		if err != nil {
			return nil, err
		}
		_, rest, _ := bytes.Cut(text, []byte("\n//line "))
		if written, _, ok := bytes.Cut(rest, []byte(":1:1\n")); ok {
			file.written, file.cgoInput = string(written), cgoInput(abs, string(written))
		}
	}
	return file, nil
}

func (f *sourceFile) chosen() bool { return f.name != "" }

// isProduct reports whether the file is neither a test nor made by a tool. The go command
// takes only files that end in .go and do not begin with _, so any other is its own or cgo's.
func (f *sourceFile) isProduct() bool {
	base := filepath.Base(f.written)
	return strings.HasSuffix(base, ".go") && !strings.HasSuffix(base, "_test.go") && !strings.HasPrefix(base, "_")
}

// choose names the files that get counters.
func (c *compilation) choose(options Options) {
	standard := c.flags.has("std")
	first := slices.IndexFunc(c.files, (*sourceFile).isProduct)
	if first < 0 || standard && isRuntime(c.importPath) {
		return
	}
	subject, dir := pattern.Subject{Package: c.importPath, Standard: standard}, filepath.Dir(c.files[first].written)
	if c.importPath == "command-line-arguments" {
		subject.Own, subject.Package = true, callerWorkspace().moduleOf(dir).importPath(dir, c.importPath)
	} else if !standard {
		subject.Own = callerWorkspace().owns(dir, c.importPath, options.Remote)
	}
	chooses := throughLinks(options.Set)
	for _, file := range c.files {
		subject.Path, subject.Name = file.written, path.Join(subject.Package, filepath.Base(file.written))
		if file.isProduct() && chooses(subject) {
			file.name = subject.Name
		}
	}
}

// throughLinks returns a Chooses for which it does not matter whether the user and the go
// command came to a folder by the same symbolic links.
func throughLinks(set pattern.Set) func(pattern.Subject) bool {
	matcher := func(patterns []string) func(pattern.Subject) bool {
		written, linkless := pattern.Set{Include: patterns}, pattern.Set{}
		for _, p := range patterns {
			linkless.Include = append(linkless.Include, withoutLinks(p))
		}
		return func(file pattern.Subject) bool {
			resolved := file
			resolved.Path = withoutLinks(file.Path)
			return written.Chooses(file) || linkless.Chooses(resolved)
		}
	}
	included, excluded := matcher(set.Include), matcher(set.Exclude)
	return func(file pattern.Subject) bool { return included(file) && (len(set.Exclude) == 0 || !excluded(file)) }
}

// withoutLinks resolves as much of an absolute path or pattern as exists.
func withoutLinks(name string) string {
	if !filepath.IsAbs(name) || name == "/" {
		return name
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return filepath.Join(withoutLinks(filepath.Dir(name)), filepath.Base(name))
}

// isRuntime reports whether a package of the standard library can have no counters:
// the runtime and what it imports run before a thread has its slab.
func isRuntime(importPath string) bool {
	switch importPath {
	case "runtime", "runtime/cgo", "runtime/race", "runtime/msan", "runtime/asan", "runtime/coverage", "math/bits",
		"internal/abi", "internal/asan", "internal/bytealg", "internal/byteorder", "internal/chacha8rand", "internal/coverage/rtcov",
		"internal/cpu", "internal/goarch", "internal/godebugs", "internal/goexperiment", "internal/goos", "internal/msan",
		"internal/profilerecord", "internal/race", "internal/strconv", "internal/stringslite", "internal/trace/tracev2":
		return true
	}
	// The FIPS module checks a hash of its own code.
	return strings.HasPrefix(importPath, "internal/runtime/") || strings.HasPrefix(importPath, "runtime/race/") ||
		strings.HasPrefix(importPath, "crypto/internal/fips140")
}

// load reads the file for the rewriter. trimpath is the compiler's flag.
func (f *sourceFile) load(trimpath string) (file rewrite.File, err error) {
	file = rewrite.File{Path: f.path, Name: f.name, Trim: func(path string) string { return trimmed(path, trimpath) }}
	if file.FramePath = file.Trim(f.path); f.cgoInput != "" {
		file.FramePath = file.Trim(f.written)
	}
	if read := cmp.Or(f.cgoInput, f.path); read != f.written {
		if file.ReadFrom = read; !filepath.IsAbs(file.FramePath) {
			file.ReadFrom = filepath.Base(read)
		}
	}
	if file.Source, err = os.ReadFile(f.path); err != nil {
		return file, err
	}
	switch {
	case f.patched != nil:
		file.Source, file.Original = f.patched, file.Source
	case f.cgoInput != "" && f.chosen():
		file.Original, err = os.ReadFile(f.cgoInput)
	}
	return file, err
}

// trimmed applies the first of the rules "prefix=>replacement;..." that fits, as the compiler does.
func trimmed(file, rules string) string {
	for rule := range strings.SplitSeq(rules, ";") {
		prefix, replacement, _ := strings.Cut(rule, "=>")
		if rest, ok := strings.CutPrefix(file, prefix); ok && prefix != "" && (rest == "" || rest[0] == '/') {
			if replacement == "" {
				return strings.TrimPrefix(rest, "/")
			}
			return replacement + rest
		}
	}
	return file
}

// importer reads imported packages' types from the archives that the compiler will use.
type importer struct {
	config   *importConfig
	fset     *token.FileSet
	packages map[string]*types.Package
}

func newImporter(config *importConfig) *importer {
	return &importer{config, token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}}
}

func (i *importer) Import(importPath string) (*types.Package, error) {
	if renamed, ok := i.config.renamed[importPath]; ok {
		importPath = renamed
	}
	if pkg := i.packages[importPath]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	archive, err := os.Open(i.config.archives[importPath])
	if err != nil {
		return nil, fmt.Errorf("importing %s: %w", importPath, err)
	}
	defer archive.Close()
	data, err := gcexportdata.NewReader(archive) //nolint:staticcheck // archives are all that the compiler is given
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(data, i.fset, i.packages, importPath)
}

// mayRunAtRest reports whether a file may have code that runs while the scheduler takes
// its thread to be in the kernel. Only a nosplit function can, and those of cgo's glue do not.
func mayRunAtRest(file *sourceFile) bool {
	if strings.HasPrefix(filepath.Base(file.arg), "_cgo_") {
		return false
	}
	text, err := os.ReadFile(file.arg)
	return err != nil || bytes.Contains(text, []byte("\n//go:nosplit"))
}
