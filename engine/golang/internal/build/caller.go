package build

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/process"
)

// The go command tells a tool none of its own flags, but it is the tool's parent.

// callerFlags returns the flags of the go command that runs this tool, those in GOFLAGS first.
func callerFlags() tool {
	flags := splitGoFlags(os.Getenv("GOFLAGS"))
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid())) // else GOFLAGS is all that is known
	words := strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")[1:]
	given, _ := splitArguments(words[len(chdirFlag(words)):])
	return tool{args: append(flags, given...)}
}

var goFlag = regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\S+)`)

// splitGoFlags follows the go command, for which quotes count only around a whole flag.
func splitGoFlags(text string) (flags []string) {
	for _, match := range goFlag.FindAllStringSubmatch(text, -1) {
		flags = append(flags, strings.Join(match[1:], ""))
	}
	return flags
}

// staysPlain reports whether the go command is to build as if branchd were not there. A test
// or a script under `run` may build what can have no counters, and must not fail for that.
// Only the command that the user gave is refused.
func staysPlain(options Options) bool {
	if !options.Run {
		return false
	}
	flags := callerFlags()
	_, tooOld := checkVersion(os.Getenv("GOVERSION"))
	covered := slices.ContainsFunc([]string{"cover", "covermode", "coverpkg", "coverprofile"}, func(name string) bool {
		return flags.has(name) && flags.value(name) != "false"
	})
	unfit := covered || tooOld != nil || checkMode(flags.value("buildmode")) != nil || checkPlatform(os.Getenv("GOOS"), os.Getenv("GOARCH")) != nil
	return unfit && !callerIsTheCommand()
}

// callerIsTheCommand reports whether branchd itself started the go command.
func callerIsTheCommand() bool {
	caller, err := process.Open(os.Getppid())
	if err != nil {
		return false
	}
	defer caller.Close()
	status, statusErr := caller.Status()
	starter, starterErr := os.Stat(fmt.Sprintf("/proc/%d/exe", status.Parent))
	self, selfErr := os.Stat("/proc/self/exe")
	return statusErr == nil && starterErr == nil && selfErr == nil && os.SameFile(starter, self)
}
