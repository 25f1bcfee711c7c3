package stacks

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestARuntimeGetsItsMapUsedOrItsRemedy(t *testing.T) {
	dir := t.TempDir()
	jvm := "LD_PRELOAD=" + copyFile(t, fixture(t, "plugin.so"), filepath.Join(dir, "libjvm.so"))
	for _, c := range []struct {
		program, mode, function string
		note                    branch.NoteCode
		remedy                  string
	}{
		{"python3.11", "python", "_PyEval_EvalFrameDefault", branch.PythonNamesMissing, "use Python 3.12"},
		{"python3.12", "python", "_PyEval_EvalFrameDefault", branch.PythonNamesMissing, "start it with `python -X perf`"},
		{"python3.13", "python -X perf", "py::Shop.total", "", ""},
		{"java1", "java", "[JIT code]", branch.JavaNamesMissing, "run `jcmd"},
		{"java2", "java, an old map", "[JIT code]", branch.JavaNamesMissing, "run `jcmd"},
		{"java3", "java, jcmd", "void Main.work()", "", ""},
		{"java4", "java, an old map, jcmd", "void Main.work()", "", ""},
	} {
		t.Run(c.mode, func(t *testing.T) {
			cmd := exec.Command(copyFile(t, fixture(t, "runtime"), filepath.Join(dir, c.program)), c.mode)
			if strings.HasPrefix(c.program, "java") {
				cmd.Env = []string{jvm}
			}
			x := start(t, cmd)
			defer os.Remove(fmt.Sprintf("/tmp/perf-%d.map", cmd.Process.Pid))
			samples := x.record(t)
			wantTime(t, samples, c.function, 200)
			wantTime(t, samples, "main", 200)
			notes := slices.DeleteFunc(samples.Notes, func(n branch.Note) bool { return !strings.HasSuffix(string(n.Code), "_names_missing") })
			if c.note == "" && len(notes) > 0 || c.note != "" && (len(notes) != 1 || notes[0].Code != c.note || !strings.HasPrefix(notes[0].Remedy, c.remedy)) {
				t.Errorf("the notes are %q", notes)
			}
		})
	}
}
