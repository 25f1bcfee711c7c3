package build

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// Under -overlay a tool reads a file from one path that stands for another. All that tells it
// so is a rule "actual=>written" in its -trimpath.

// standsFor returns the path in its package of a file that the compiler reads. rules is the go command's -trimpath.
func standsFor(actual, rules string) string {
	for rule := range strings.SplitSeq(rules, ";") {
		written, ok := strings.CutPrefix(rule, actual+"=>")
		if !ok {
			continue
		}
		if filepath.IsAbs(written) {
			return written
		}
		// Under go's own -trimpath, the first rule is that of the package's folder.
		dir, _, _ := strings.Cut(rules, "=>")
		return filepath.Join(dir, filepath.Base(written))
	}
	return actual
}

// cgoRules is a file beside cgo's output, which names only the paths that its input stood for.
const cgoRules = "branchd_overlay"

func keepCgoRules(cgo tool) error {
	if !cgo.has("trimpath") || !cgo.has("objdir") {
		return nil
	}
	return os.WriteFile(filepath.Join(cgo.value("objdir"), cgoRules), []byte(cgo.value("trimpath")), 0o600)
}

// cgoInput returns the file that cgo read for written, and translated into output.
func cgoInput(output, written string) string {
	rules, _ := os.ReadFile(filepath.Join(filepath.Dir(output), cgoRules)) // there is none without an overlay
	for rule := range strings.SplitSeq(string(rules), ";") {
		if actual, ok := strings.CutSuffix(rule, "=>"+written); ok {
			return actual
		}
	}
	return written
}

// An overlay gives the file that is read in place of each absolute path, or "" for a deleted one.
type overlay map[string]string

// readOverlay passes over errors, which the go command has reported if they matter.
func readOverlay(path string) overlay {
	o := overlay{}
	if !isFile(path) { // what came through a pipe is gone
		return o
	}
	var file struct{ Replace map[string]string }
	text, _ := os.ReadFile(path)
	_ = json.Unmarshal(text, &file)
	for written, actual := range file.Replace {
		if written, err := filepath.Abs(written); err == nil {
			o[written] = actual
		}
	}
	return o
}

func (o overlay) actual(path string) string {
	if actual, replaced := o[path]; replaced {
		return actual
	}
	return path
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
