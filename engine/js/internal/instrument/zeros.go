package instrument

import (
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"iter"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/packages"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/regular"
	"github.com/branchd/branchd/internal/sourcemap"
)

var declarations = regexp.MustCompile(`\.d(\.\w+)?\.[cm]?ts$`)

// Zeros lists the chosen source files under root that were never loaded, with zero counts.
// It leaves out hidden files, type declarations, what git ignores, what tools wrote, and
// compiled files whose originals are there.
func Zeros(root string, chosen pattern.Set, loaded func(path string) bool) branch.Counts {
	p := project{root, chosen}
	ignoredByGit := gitIgnores(root)
	unwanted := func(path string) bool {
		if dependency(p.name(path)) != "" {
			return false // a pattern has asked for it
		}
		word := p.byProduct(path)
		return strings.HasPrefix(filepath.Base(path), ".") || ignoredByGit[path] || word != "" && !chosen.Spells(word, root)
	}
	zeros := table.Resolver{Evidence: branch.Exact}
	for path, err := range p.sources(root, unwanted) {
		if err != nil {
			zeros.Counts.Notes = append(zeros.Counts.Notes, branch.FilesMissing.Notef("files that were never loaded may be missing: %v", err))
		} else if holdsCode(path) && !declarations.MatchString(path) && p.chooses(path) && !loaded(path) {
			if err := guard(func() error { return p.addZeros(&zeros, path) }); err != nil {
				zeros.Counts.Skipped = append(zeros.Counts.Skipped, branch.SkippedFile{Name: p.name(path), Reason: err.Error()})
			}
		}
	}
	packages.Identify(zeros.Counts.Files, regular.Open)
	return zeros.Counts
}

// sources yields the regular files under a folder. It enters no folder that is unwanted, nor
// the dependencies unless a pattern reaches them.
func (p project) sources(folder string, unwanted func(path string) bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		top := strings.TrimSuffix(folder, "/") + "/"                                      // the separator lets it be a link
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error { // returns no error
			switch {
			case err != nil && !yield(path, err):
				return fs.SkipAll
			case err != nil || path == top:
			case entry.IsDir() && (!p.reaches(path) || unwanted(path)):
				return fs.SkipDir
			case entry.Type().IsRegular() && !unwanted(path) && !yield(path, nil):
				return fs.SkipAll
			}
			return nil
		})
	}
}

func (p project) addZeros(zeros *table.Resolver, path string) error {
	if inOtherLanguage(path) {
		return errLanguage(path)
	}
	content, err := regular.ReadFile(path, table.MaxFileSize)
	if err != nil {
		return err
	}
	if j := (&job{Request: Request{Path: path, Code: content}, inputs: sha256.New()}); j.hasOriginals() {
		return nil
	}
	return p.resolveZeros(zeros, path, content)
}

func (p project) resolveZeros(zeros *table.Resolver, path string, content []byte) error {
	dialect, _ := dialectOf(path, true)
	counted, err := rewrite.Instrument(content, rewrite.Options{Dialect: dialect, ExactLines: rewrite.EveryLine})
	if err != nil {
		return err
	}
	p.describe(counted.Unit.Files[0], path, content, dialect)
	return zeros.Add(counted.Unit.Encode(), nil)
}

// hasOriginals reports whether the code was compiled from some file that is on disk.
func (j *job) hasOriginals() bool {
	link, linked := sourcemap.FindLink(j.Code)
	if !linked {
		return false
	}
	m, err := j.loadMap(link, 0)
	return err == nil && slices.ContainsFunc(m.Sources, func(source sourcemap.Source) bool {
		path := m.pathOf(source.URL)
		return path != j.Path && holdsCode(path) && exists(path)
	})
}

// gitIgnores returns the files and whole folders under root that git ignores. Without git,
// or outside a repository, there are none.
func gitIgnores(root string) map[string]bool {
	const patience, maxListing = 5 * time.Second, 16 << 20
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// A repository's configuration can name a monitor, which git would run.
	git := exec.CommandContext(ctx, "git", "-C", root, "-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	out, err := git.StdoutPipe()
	if err != nil || git.Start() != nil {
		return nil
	}
	listing, _ := io.ReadAll(io.LimitReader(out, maxListing))
	cancel()
	_ = git.Wait() // whatever it listed is ignored
	paths := map[string]bool{}
	for name := range strings.SplitSeq(string(listing), "\x00") {
		paths[filepath.Join(root, name)] = true
	}
	return paths
}
