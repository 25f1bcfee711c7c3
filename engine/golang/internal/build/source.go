package build

import (
	"bytes"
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
	// written is the file that the user wrote: path, unless cgo translated it.
	written string
	// patched is its text with hooks in it, if it has any.
	patched []byte
	// name is its qualified name, if it gets counters.
	name string
}

func newSourceFile(arg string) (*sourceFile, error) {
	abs, err := filepath.Abs(arg)
	if err != nil {
		return nil, err
	}
	file := &sourceFile{arg: arg, path: abs, written: abs}
	if strings.HasSuffix(abs, ".cgo1.go") {
		text, err := os.ReadFile(abs)
		if err != nil {
			return nil, err
		}
		_, rest, _ := bytes.Cut(text, []byte("\n//line "))
		if written, _, ok := bytes.Cut(rest, []byte(":1:1\n")); ok {
			file.written = string(written)
		}
	}
	return file, nil
}

func (f *sourceFile) chosen() bool { return f.name != "" }

// choose names the files that get counters.
func (c *compilation) choose(options Options) {
	standard := c.flags.has("std")
	if standard && isRuntime(c.importPath) {
		return
	}
	main := mainModules()
	modules := map[string]module{}
	for _, file := range c.files {
		// The go command ignores files that begin with _, so those are its own or cgo's.
		dir, base := filepath.Split(file.written)
		if strings.HasSuffix(base, "_test.go") || strings.HasPrefix(base, "_") || strings.HasSuffix(c.importPath, ".test") && c.flags.value("p") == "main" {
			continue
		}
		if _, known := modules[dir]; !known {
			modules[dir] = moduleOf(dir)
		}
		subject := pattern.Subject{Path: file.written, Package: c.importPath, Standard: standard}
		switch in := modules[dir]; {
		case c.importPath == "command-line-arguments":
			subject.Own = true
			subject.Package = in.importPath(dir, c.importPath)
		case !standard && in.path != "":
			// A vendored package lies in the main module's folder, but under another import path.
			subject.Own = in.importPath(dir, "") == c.importPath && slices.Contains(main, in.path) || slices.ContainsFunc(options.Remote, in.provides)
		}
		if subject.Name = path.Join(subject.Package, base); options.Chooses(subject) {
			file.name = subject.Name
		}
	}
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
	file.FramePath = file.Trim(f.written)
	if file.Source, err = os.ReadFile(f.path); err != nil {
		return file, err
	}
	switch {
	case f.patched != nil:
		file.Source, file.Original = f.patched, file.Source
	case f.written != f.path && f.chosen():
		file.Original, err = os.ReadFile(f.written)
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
