package build

import (
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"strings"

	"github.com/branchd/branchd/engine/internal/identity"
)

// The range of Go releases whose internals branchd is tested against.
const oldestGo = "go1.26"

var newestGo = "go1.27" // a test lowers it with -ldflags=-X

func checkPlatform(goos, goarch string) error {
	if goos != "linux" || goarch != "amd64" {
		return fmt.Errorf("counters exist only for linux/amd64, not %s/%s: build with plain `go`; on Linux, `branchd attach` still samples such a program", goos, goarch)
	}
	return nil
}

func checkMode(mode string) error {
	switch mode {
	case "", "default", "exe", "pie", "archive":
		return nil
	}
	return refuseMode(mode)
}

func refuseMode(mode string) error {
	return fmt.Errorf("a %s build cannot have counters, which need the process's threads to themselves: build it with plain `go`", mode)
}

// checkVersion refuses a Go that is too old, and reports one that is newer than was tested.
func checkVersion(name string) (untested bool, err error) {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "devel "), " ")
	switch release := version.Lang(name); {
	case release == "":
		return true, nil
	case version.Compare(release, oldestGo) < 0:
		return false, fmt.Errorf("counters need %s or later, and this is %s: upgrade Go, or set GOTOOLCHAIN=%s.0", oldestGo, name, oldestGo)
	default:
		return version.Compare(release, newestGo) > 0, nil
	}
}

// A SelfCheck builds and runs a program with known counts, using the given go command.
type SelfCheck func(goPath string) error

// checkToolchain refuses a Go that branchd cannot use. One that is newer than was
// tested must pass the self-check, once for each branchd.
func checkToolchain(t tool, name, self string, check SelfCheck) error {
	untested, err := checkVersion(name)
	if !untested {
		return err
	}
	cache, cacheErr := os.UserCacheDir()
	passed := filepath.Join(cache, "branchd", "checked-"+identity.Of(self, name))
	if _, err := os.Stat(passed); cacheErr == nil && err == nil {
		return nil
	}
	// The tool is GOROOT/pkg/tool/linux_amd64/compile.
	if err := check(filepath.Join(t.path, "../../../../bin/go")); err != nil {
		return fmt.Errorf("%s is newer than this branchd knows, and fails its self-check (%s): upgrade branchd, or set GOTOOLCHAIN=%s.0", name, err.Error(), newestGo)
	}
	if cacheErr == nil && os.MkdirAll(filepath.Dir(passed), 0o700) == nil {
		_ = os.WriteFile(passed, nil, 0o600) // or else it is checked again
	}
	return nil
}

// toolVersion returns the words of a tool's answer to -V=full. The third is the release.
func toolVersion(t tool) ([]string, error) {
	answer, err := tool{t.path, []string{"-V=full"}}.command().Output()
	words := strings.Fields(string(answer))
	if err != nil || len(words) < 3 {
		return nil, fmt.Errorf("%s does not tell its version", t.path)
	}
	return words, nil
}

// warnIfUntested is for the link step, whose output the go command shows.
func warnIfUntested(t tool) {
	if words, err := toolVersion(t); err == nil {
		if untested, _ := checkVersion(words[2]); untested {
			warnf("%s is newer than %s, the last that this branchd was tested with; it passed the self-check", words[2], newestGo)
		}
	}
}
