// Package wrapper looks at what stands between a command and the Node or Bun that it may start.
// A runtime refuses to start if it cannot read its preload, and Bun if it cannot write its
// jitdump. Neither can be made optional, so a change of root or user has to be seen beforehand.
//
// It reads command lines and shell scripts, and runs nothing. What a runtime starts
// in its turn is left to the loader.
package wrapper

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

// A Route is what a command may do before a runtime starts.
type Route struct {
	// NewRoot and NewUser each name a program that makes that change, if there is one.
	NewRoot, NewUser string
	// Opaque says that some program on the way may do anything.
	Opaque bool
	// Buns has each Bun as it is named.
	Buns []string
}

func oneOf(names string) *regexp.Regexp { return regexp.MustCompile(`^(` + names + `)$`) }

var (
	runtimes     = oneOf(`node|nodejs|bunx?|npm|npx|pnpm|yarn|.*\.[cm]?[jt]s`)
	shells       = oneOf(`(ba|da|a|z|k)?sh`)
	rootChangers = oneOf(`chroot|schroot|pivot_root|switch_root|bwrap|proot|nsenter|firejail|minijail0|nsjail`)
	userChangers = oneOf(`su|sudo|doas|gosu|su-exec|setpriv|runuser|chpst|setuidgid|s6-setuidgid|start-stop-daemon|capsh`)
	// rootOption is how unshare, sudo, start-stop-daemon, capsh and chpst are told to change the root.
	rootOption = oneOf(`--(ch)?root(=.*)?|-R|-/`)
	// relays run the rest of their command line as it is, after words that match relayOption.
	relays      = oneOf(`exec|command|env|nice|ionice|nohup|setsid|stdbuf|taskset|time|timeout|tini|dumb-init|unshare`)
	relayOption = oneOf(`-.*|\w+=(?s:.*)|[0-9][0-9.,-]*[smhd]?`)
	// leaves start no other program.
	leaves = oneOf(`:|\[|test|true|false|cd|pwd|echo|printf|read|exit|return|unset|umask|wait|kill|sleep|date|id|` +
		`cat|cp|mv|rm|ln|ls|mkdir|touch|chmod|chown|dirname|basename|readlink|realpath|grep|cut|tr|tee|head|tail`)
)

// Follow returns the Route of a program and its arguments.
func Follow(words []string) Route {
	f := follower{scriptsLeft: 32}
	f.command(words, true)
	return f.Route
}

type follower struct {
	Route
	// scriptsLeft ends the reading of scripts that call each other.
	scriptsLeft int
}

// command follows one. It is the main one if the process that branchd started becomes it.
func (f *follower) command(words []string, main bool) {
	if len(words) == 0 {
		return
	}
	name, args := filepath.Base(words[0]), words[1:]
	switch {
	case name == "bun" || name == "bunx":
		f.Buns = append(f.Buns, words[0])
	case runtimes.MatchString(name) || leaves.MatchString(name):
	case changesRoot(name, args):
		f.change(&f.NewRoot, name, args, main)
	case userChangers.MatchString(name):
		f.change(&f.NewUser, name, args, main)
		f.handedOn(args, main)
	case relays.MatchString(name):
		f.relay(name, args, main)
	case shells.MatchString(name):
		f.shell(args, main)
	case name == "set":
		// An entrypoint puts a program before its own arguments, and later becomes them.
		if i := slices.Index(args, "--"); i >= 0 {
			f.command(args[i+1:], main)
		}
	case (name == "." || name == "source") && len(args) > 0:
		f.file(args[0], args[1:], main, true)
	default:
		path, _ := exec.LookPath(words[0]) // one that is not found cannot be read either
		f.file(path, args, main, false)
	}
}

func changesRoot(name string, args []string) bool {
	return rootChangers.MatchString(name) || (name == "unshare" || userChangers.MatchString(name)) && slices.ContainsFunc(args, rootOption.MatchString)
}

var leadsOn = regexp.MustCompile(`(^|[\s/])(node|nodejs|bunx?|npm|npx|pnpm|yarn|(ba|da|a|z|k)?sh)(\s|$)|\.([cm]?[jt]s|sh)(\s|$)`)

// change passes over a script's chores, such as `sudo mkdir`, which must not cost it its counters.
func (f *follower) change(changer *string, name string, args []string, main bool) {
	f.Opaque = true
	if main || name == "pivot_root" || slices.ContainsFunc(args, leadsOn.MatchString) {
		*changer = name
	}
}

// handedOn looks for a change of root after a change of user, whose options it cannot tell from the command.
func (f *follower) handedOn(args []string, main bool) {
	for i, word := range args {
		if name := filepath.Base(word); changesRoot(name, args[i+1:]) {
			f.change(&f.NewRoot, name, args[i+1:], main)
		}
	}
}

func (f *follower) relay(name string, args []string, main bool) {
	f.Opaque = f.Opaque || name == "unshare"
	for len(args) > 0 && relayOption.MatchString(args[0]) {
		args = args[1:]
	}
	f.command(args, main)
}
