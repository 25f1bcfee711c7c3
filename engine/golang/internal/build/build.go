// Package build makes the go command compile counters in. It runs as the go
// command's -toolexec, where it rewrites source on its way to the compiler and
// finishes the program after the linker. It knows nothing of live processes.
package build

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/branchd/branchd/engine/internal/identity"
	"github.com/branchd/branchd/internal/pattern"
)

// Verb is the hidden command of branchd that calls Toolexec.
const Verb = "toolexec"

// Options travel from the go command's caller to each tool's wrapper.
type Options struct {
	pattern.Set
	// Remote holds the packages of `go install pkg@version`, whose modules count as the user's own.
	Remote []string `json:",omitempty"`
	// Tree asks for tree placement, and Weights is the file of weights that it follows, if any.
	Tree    bool   `json:",omitempty"`
	Weights string `json:",omitempty"`
	// Values asks for value sites.
	Values bool `json:",omitempty"`
	// Run marks what is built under `branchd run`, where exact counts of lines are worth more sites.
	Run bool `json:",omitempty"`
	// Probe marks the build of the self-check, which must not start another.
	Probe bool `json:",omitempty"`
}

func (o Options) encode() string {
	data, _ := json.Marshal(o) // strings cannot fail
	return base64.RawURLEncoding.EncodeToString(data)
}

func (o *Options) decode(text string) bool {
	data, err := base64.RawURLEncoding.DecodeString(text)
	return err == nil && json.Unmarshal(data, o) == nil
}

// Flag returns the go command's -toolexec flag.
func (o Options) Flag() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find branchd's own file: %w", err)
	}
	if strings.ContainsAny(self, `'"`) {
		return "", fmt.Errorf("the go command cannot run %s, because its path holds a quote: move branchd", self)
	}
	return fmt.Sprintf(`-toolexec="%s" %s %s`, self, Verb, o.encode()), nil
}

// Toolexec runs one tool for the go command. args are the encoded options, the
// tool and its arguments. A tool that fails has said why, and gives an *exec.ExitError.
func Toolexec(args []string, check SelfCheck) error {
	var options Options
	if len(args) < 2 || !options.decode(args[0]) {
		return errors.New("only the go command calls this: use `branchd go build`")
	}
	t := tool{path: args[1], args: args[2:]}
	switch name := filepath.Base(t.path); {
	case name == "cgo":
		if err := keepCgoRules(t); err != nil {
			return err
		}
		return t.become()
	case name != "compile" && name != "link" || staysPlain(options):
		return t.become()
	case t.has("V"):
		return identify(t, options, check)
	case name == "compile":
		return compile(t, options)
	}
	return link(t, options)
}

// identify answers the go command's question of a tool's version, which it keys
// its cache on. Adding all that decides our output keeps prepared packages apart
// from plain ones, and from those of other options and other branchds.
func identify(t tool, options Options, check SelfCheck) error {
	words, err := toolVersion(t)
	if err != nil {
		return err
	}
	if err := checkPlatform(os.Getenv("GOOS"), os.Getenv("GOARCH")); err != nil {
		return err
	}
	self, err := identity.OfSelf()
	if err != nil {
		return err
	}
	if !options.Probe {
		if err := checkToolchain(t, words[2], self, check); err != nil {
			return err
		}
	}
	key := identity.Of(self, options.encode(), callerWorkspace().key())
	if last := len(words) - 1; strings.HasPrefix(words[last], "buildID=") {
		words[last] += key // of a development toolchain, only this word counts
	} else {
		words = append(words, "branchd="+key)
	}
	_, err = fmt.Println(strings.Join(words, " "))
	return err
}
