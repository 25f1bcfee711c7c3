package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/branchd/branchd/internal/testenv"
)

func TestScripts(t *testing.T) {
	testenv.NeedProgram(t, "gcc")
	runScripts(t, "testdata/script", nil)
}

// In these scripts, $JS is the runtime, and $MODULES holds the test runners.
func TestJavaScriptScripts(t *testing.T) {
	modules := filepath.Dir(testenv.NodeModule(t, "jest"))
	inRuntimes(t, everyRuntime, func(t *testing.T, runtime string) {
		name := t.Name()[strings.LastIndexByte(t.Name(), '/')+1:]
		runScripts(t, "testdata/script/js", map[string]string{"JS": runtime, "RUNTIME": name, "MODULES": modules})
	})
}

func runScripts(t *testing.T, dir string, variables map[string]string) {
	testenv.NeedProgram(t, "genhtml")
	settings := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB", "GOFLAGS"}
	values := strings.Split(succeed(t, command("", "go", append([]string{"env"}, settings...)...)), "\n")
	testscript.Run(t, testscript.Params{
		Dir:       dir,
		Condition: func(name string) (bool, error) { return name == variables["RUNTIME"], nil },
		Setup: func(env *testscript.Env) error {
			for i, name := range settings {
				env.Setenv(name, values[i])
			}
			env.Setenv("PATH", filepath.Dir(branchd)+string(os.PathListSeparator)+os.Getenv("PATH"))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
			for name, value := range variables {
				env.Setenv(name, value)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// status N COMMAND... runs a command that must end with that status.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec(args[1], args[2:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s, want %s", got, args[0])
				}
			},
		},
	})
}
