package build

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckVersion(t *testing.T) {
	for name, want := range map[string]string{
		"go1.25.9": "refused", "go1.9": "refused", "go1.26.0": "tested", "go1.27rc1": "tested", "go1.26.8-X:nodwarf5": "tested",
		"go1.26.8 X:boringcrypto": "tested", "go1.28.0": "untested", "devel go1.29-abcdef": "untested", "devel": "untested",
	} {
		got := "tested"
		if untested, err := checkVersion(name); err != nil {
			got = "refused"
		} else if untested {
			got = "untested"
		}
		if got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestOlderGoIsRefusedBeforeItBuilds(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "go"), []byte("#!/bin/sh\nprintf 'go1.24.2\\nlinux\\namd64\\n\\n'\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if _, err := GoCommand(Options{}, []string{"build"}); err == nil || !strings.Contains(err.Error(), "need go1.26 or later, and this is go1.24.2") {
		t.Errorf("got %v", err)
	}
}

func TestFailedSelfCheckIsRefusedAndNotRemembered(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for range 2 {
		err := checkToolchain(tool{path: "/go/pkg/tool/linux_amd64/compile"}, "go1.99", "id", func(goPath string) error { return fmt.Errorf("%s miscounts", goPath) })
		if err == nil || !strings.Contains(err.Error(), "/go/bin/go miscounts") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAllThatTheRuntimeImportsIsLeftOut(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "runtime").Output()
	if err != nil {
		t.Fatal(err)
	}
	for importPath := range strings.FieldsSeq(string(output)) {
		if importPath != "unsafe" && !isRuntime(importPath) {
			t.Errorf("%s could get counters", importPath)
		}
	}
}

func TestSplitArguments(t *testing.T) {
	for args, want := range map[string]string{
		"build -o a@b -race --tags x ./a b@v1": "[-o=a@b -race --tags=x] [./a b@v1]",
		"run -tags=x . -buildmode plugin":      "[-tags=x] [.]",
		"test . -race -args -tags y":           "[-race] [.]",
	} {
		if flags, packages := splitArguments(strings.Fields(args)); fmt.Sprint(flags, packages) != want {
			t.Errorf("%s: got %v %v, want %s", args, flags, packages, want)
		}
	}
}

func TestGoFlagsKeepsThoseOfGoEnv(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(saved, []byte("GOPRIVATE=x\nGOFLAGS=-tags=saved\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOENV", saved)
	t.Setenv("GOFLAGS", "")
	if got, err := GoFlags(Options{}); err != nil || !strings.HasPrefix(got, "GOFLAGS=-count=1 -tags=saved '-toolexec=") {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestOverlaidFilesAreKnownByTheirPlaceInThePackage(t *testing.T) {
	for rules, want := range map[string]string{
		"/o/x=>/m/a.go;/work=>":                "/m/a.go",
		"/m=>x.io/m;/o/x=>x.io/m/a.go;/work=>": "/m/a.go",
		"/o/xy=>/m/a.go;/work=>":               "/o/x",
	} {
		if got := standsFor("/o/x", rules); got != want {
			t.Errorf("%s: got %s, want %s", rules, got, want)
		}
	}
}

func TestWithoutModulesOwnCodeIsThatUnderTheFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("GO111MODULE", "off")
	for folder, want := range map[string]bool{dir: true, dir + "/lib": true, dir + "/vendor/lib": false, dir + "2": false} {
		if got := newWorkspace(tool{}).owns(folder, "x", nil); got != want {
			t.Errorf("%s: got %v", folder, got)
		}
	}
	if got := ownPackages("go", exec.Command("go")); got != "./..." {
		t.Errorf("--all would list %s", got)
	}
}

func TestSplitGoFlags(t *testing.T) {
	if got := strings.Join(splitGoFlags(` -a  '-overlay=a "b"' "-tags=c d" -e='f'`), "|"); got != `-a|-overlay=a "b"|-tags=c d|-e='f'` {
		t.Errorf("got %s", got)
	}
}
