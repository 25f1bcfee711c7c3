package merge

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestFilesOfAMonorepo(t *testing.T) {
	// Each part is a profile of one file: its name, its path and its identity.
	for parts, want := range map[string]string{
		"u.js /r/a/u.js a/u.js; u.js /r/b/u.js b/u.js; u.js /ci/a/u.js a/u.js": "a/u.js 20, b/u.js 10",
		"u.js /r/a/u.js a/u.js; u.js /ci/a/u.js a/u.js":                        "u.js 20",
		"u.js /r/a/u.js @x/a/u.js; a/u.js /r/a/u.js @x/a/u.js":                 "@x/a/u.js 20",
		"u.js /r/a/u.js ; u.js /ci/a/u.js ":                                    "u.js 20",
		"u.js /r/a/u.js ; u.js /ci/a/u.js a/u.js; u.js /r/a/u.js ":             "u.js 30",
		"u.js /r/a/u.js a/u.js; u.js /r/b/u.js b/u.js; u.js /r/b/u.js ":        "a/u.js 10, b/u.js 20",
	} {
		var sum Sum
		for part := range strings.SplitSeq(parts, "; ") {
			file, words := exampleFile(), strings.Split(part, " ")
			file.Name, file.Path, file.Identity = words[0], words[1], words[2]
			sampled := frame("walk", 10, 12)
			sampled.File = file.Path
			sum.Add(window(1, true, file, stack(3, sampled)))
			sum.Profile() // as the daemon does, which must change nothing
		}
		p := sum.Profile()
		var got []string
		for _, file := range p.Files {
			got = append(got, fmt.Sprint(file.Name, " ", file.Functions[2].Calls))
			if steps := p.Enclosing[branch.Frame{Function: "walk", File: file.Path, Line: 12, StartLine: 10}]; len(steps) == 0 || steps[0].File != file.Name {
				t.Errorf("%s: a sample in %s is under %v", parts, path.Dir(file.Path), steps)
			}
		}
		if strings.Join(got, ", ") != want || p.Notes != nil {
			t.Errorf("%s: got %q and %q, want %q", parts, got, p.Notes, want)
		}
	}
}
