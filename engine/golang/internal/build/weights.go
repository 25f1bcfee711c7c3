package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/rewrite"
	"github.com/branchd/branchd/engine/internal/identity"
)

// Every compile step reads the weights, and a profile is too slow to read that often.
// So they are saved once in the user's cache, a line for each source file: its name in
// quotes, and then its weights as JSON. The saved file is named after its content, which
// thereby keys the go command's cache.

type savedWeight struct {
	rewrite.WeightKey
	Counts []uint64
}

// SaveWeights saves the counts of the functions that ran, and returns a value for Options.Weights.
func SaveWeights(files []branch.File) (string, error) {
	var text bytes.Buffer
	for _, file := range files {
		if weights := weightsOf(file); len(weights) > 0 && strings.HasSuffix(file.Name, ".go") {
			list, _ := json.Marshal(weights) // strings and numbers cannot fail
			fmt.Fprintf(&text, "%q%s\n", file.Name, list)
		}
	}
	if text.Len() == 0 {
		return "", errors.New("it has no counts of Go code that ran: take it with `branchd attach` or `branchd run`, from a program that `branchd go` built")
	}
	cache, err := os.UserCacheDir()
	if err == nil {
		path := filepath.Join(cache, "branchd", "weights", identity.Of(text.String()))
		if err = saveOnce(path, text.Bytes()); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot keep its weights in the cache (%w): set XDG_CACHE_HOME to a folder that you can write", err)
}

func weightsOf(file branch.File) (weights []savedWeight) {
	for _, function := range file.Functions {
		ran, own := function.Calls > 0, []savedWeight{{rewrite.WeightKey{Function: function.Name}, []uint64{function.Calls}}}
		for _, d := range function.Decisions {
			weight := savedWeight{WeightKey: rewrite.KeyOf(function.Name, d.Kind, d.Text)}
			for _, o := range d.Outcomes {
				ran, weight.Counts = ran || o.Count > 0, append(weight.Counts, o.Count)
			}
			own = append(own, weight)
		}
		if ran {
			weights = append(weights, own...)
		}
	}
	return weights
}

// saveOnce also removes the folder's files that have not been used for a month.
func saveOnce(path string, text []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir) // tidying can wait
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 30*24*time.Hour {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	temporary := fmt.Sprint(path, ".", os.Getpid())
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, text, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// readWeights reads those of a package's files.
func readWeights(path string, files []*sourceFile) (func(name string) rewrite.Weights, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("its weights are gone from the cache: %w", err)
	}
	byName := map[string]rewrite.Weights{}
	for line := range strings.Lines(string(text)) {
		quoted, _ := strconv.QuotedPrefix(line)
		name, _ := strconv.Unquote(quoted)
		if !slices.ContainsFunc(files, func(f *sourceFile) bool { return f.name == name }) {
			continue
		}
		var list []savedWeight
		if err := json.Unmarshal([]byte(line[len(quoted):]), &list); err != nil {
			return nil, fmt.Errorf("its weights in the cache are damaged: %w", err)
		}
		byName[name] = rewrite.Weights{}
		for _, w := range list {
			byName[name][w.WeightKey] = append(byName[name][w.WeightKey], w.Counts)
		}
	}
	return func(name string) rewrite.Weights { return byName[name] }, nil
}
