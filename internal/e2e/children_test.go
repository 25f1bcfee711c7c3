package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

const childSource = `package main

import (
	"os"
	"syscall"
)

func main() {
	if len(os.Args) > 1 {
		println("environment:", len(os.Environ()))
	}
	if os.Args[len(os.Args)-1] == "fork" {
		child, _, _ := syscall.RawSyscall(syscall.SYS_FORK, 0, 0, 0)
		if child == 0 {
			syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
		}
		syscall.Wait4(int(child), nil, 0, nil)
	}
	// Neither a fork that execs nor one that fails to is missed.
	syscall.ForkExec("/nowhere", nil, nil)
}
`

// newChildren builds ./child, and ./bystander, which shares no file with it.
func newChildren(t *testing.T) string {
	dir := newModule(t, map[string]string{"child.go": childSource, "other/bystander.go": "package main\n\nfunc main() {}\n"})
	succeed(t, command(dir, branchd, "go", "build", "-o", "child", "."))
	succeed(t, command(dir, branchd, "go", "build", "-o", "bystander", "./other"))
	return dir
}

// runScript runs both programs and then a script under `branchd run`.
func runScript(t *testing.T, dir, script string) (child, bystander branch.Function, stderr string) {
	t.Helper()
	end := run(t, command(dir, branchd, "run", "--", "sh", "-ec", "./child; ./bystander; "+script))
	if end.status != 0 {
		t.Fatal(end)
	}
	if strings.Contains(end.stderr, "no CPU samples") {
		testenv.Missing(t, "needs perf events: "+end.stderr)
	}
	profile := filepath.Join(dir, "branchd.pb.gz")
	notes := strings.Join(readReport(t, profile).Notes, "\n")
	return countedFile(t, profile, "child.go").Functions[0], countedFile(t, profile, "bystander.go").Functions[0], end.stderr + notes
}

func TestAChildWithAnEnvironmentOfItsOwnIsCounted(t *testing.T) {
	dir := newChildren(t)
	for name, start := range map[string]string{"cleared": "env -i", "as another user": "setpriv --reuid=65534 env -i"} {
		t.Run(name, func(t *testing.T) {
			if name != "cleared" {
				testenv.NeedRoot(t)
				testenv.NeedProgram(t, "setpriv")
			}
			child, _, stderr := runScript(t, dir, start+" ./child x")
			if d := child.Decisions[0]; d.Evidence != branch.Exact || d.Outcomes[0].Count != 1 || d.Outcomes[1].Count != 1 || strings.Contains(stderr, "uncounted") {
				t.Errorf("got %+v\n%s", d, stderr)
			}
			wantText(t, stderr, "environment: 0")
		})
	}
}

func TestAProcessThatRunsUncountedIsNamedAndItsZerosAreNotExact(t *testing.T) {
	dir := newChildren(t)
	for name, test := range map[string]struct {
		script, note string
		root         bool
		// bystander is the evidence of code that the process does not hold.
		bystander branch.Evidence
	}{
		"another network":   {"unshare --net ./child x", `("child") ran uncounted`, true, branch.Exact},
		"a failed handover": {"BRANCHD_RUN_GO=gone:token ./child x", `("child") ran uncounted`, false, branch.Exact},
		"a plain build":     {"GOFLAGS= go build -o plain .; ./plain x", `("plain") ran uncounted`, false, branch.Exact},
		"a plain go run":    {"GOFLAGS= go run . x", "ran uncounted", false, ""},
		"no region":         {"ulimit -f 1; ./child x", "could not make its counters", false, branch.Partial},
		"a fork":            {"./child fork", "did not exec", false, branch.Partial},
		"setuid":            {"cp child setuid; chown 65534 setuid; chmod u+s setuid; ./setuid x", `("setuid") are missing`, true, branch.Partial},
	} {
		t.Run(name, func(t *testing.T) {
			if test.root {
				testenv.NeedRoot(t)
			}
			var mount syscall.Statfs_t
			if check(t, syscall.Statfs(dir, &mount)); name == "setuid" && mount.Flags&syscall.MS_NOSUID != 0 {
				testenv.Missing(t, "needs a temporary folder that allows setuid")
			}
			child, bystander, stderr := runScript(t, dir, test.script)
			if child.Decisions[0].Evidence != branch.Partial || test.bystander != "" && bystander.Evidence != test.bystander {
				t.Errorf("the child's counts are %s, and the bystander's %s", child.Decisions[0].Evidence, bystander.Evidence)
			}
			wantText(t, stderr, test.note)
		})
	}
}

func TestAnEarlierBranchdsProgramThatLosesItsEnvironmentIsNamed(t *testing.T) {
	dir := newChildren(t)
	sample, err := filepath.Abs("testdata/binaries/format1.gz")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "earlier"), []byte(succeed(t, command(dir, "gzip", "-dc", sample))), 0o755))
	child, _, stderr := runScript(t, dir, "env -i ./earlier </dev/null")
	if wantText(t, stderr, `("earlier") ran uncounted`); child.Evidence != branch.Exact {
		t.Errorf("a file that it does not hold is %s", child.Evidence)
	}
}
