package wrapper

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/regular"
	"mvdan.cc/sh/v3/syntax"
)

const (
	longestScript = 256 << 10
	// unknown stands for a part of a word that only running the script would give. No path holds it.
	unknown = "\x00"
)

var inlineOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)

// shell follows a shell, given its arguments.
func (f *follower) shell(args []string, main bool) {
	first := slices.IndexFunc(args, func(word string) bool { return !strings.HasPrefix(word, "-") && word != "pipefail" })
	switch {
	case first < 0:
		f.Opaque = true // it reads its input
	case slices.ContainsFunc(args[:first], inlineOption.MatchString):
		f.script(args[first], args[min(first+2, len(args)):], main) // the first argument is $0
	default:
		f.file(args[first], args[first+1:], main, true)
	}
}

// file follows a program, or what a shell is known to read.
func (f *follower) file(path string, args []string, main, forShell bool) {
	content, _ := regular.ReadFile(path, longestScript) // nothing of a pipe, whose text the shell would then miss
	text := string(content)
	switch interpreter := interpreterOf(text); {
	case text != "" && forShell || shells.MatchString(interpreter):
		f.script(text, args, main)
	case !runtimes.MatchString(interpreter):
		f.Opaque = true
	}
}

func interpreterOf(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	line, found := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(line) {
		if name := filepath.Base(word); found && name != "env" && !relayOption.MatchString(word) {
			return name
		}
	}
	return ""
}

// script follows every command in a text, whether or not it would be reached.
func (f *follower) script(text string, args []string, main bool) {
	tree, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if f.scriptsLeft--; err != nil || f.scriptsLeft < 0 {
		f.Opaque = true
		return
	}
	syntax.Walk(tree, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := expand(call.Args, args)
			last := call == tree.Stmts[len(tree.Stmts)-1].Cmd
			f.command(words, main && (last || slices.Contains([]string{"exec", "set"}, call.Args[0].Lit())))
		}
		return true
	})
}

// expand gives a command's words, with the script's arguments in place of "$@".
func expand(written []*syntax.Word, args []string) (words []string) {
	for _, word := range written {
		if text := textOf(word.Parts); text == unknown+"@" {
			words = append(words, args...)
		} else {
			words = append(words, text)
		}
	}
	return words
}

func textOf(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(textOf(part.Parts))
		case *syntax.ParamExp:
			if text.WriteString(unknown); part.Short && part.Param.Value == "@" {
				text.WriteString("@")
			}
		default:
			text.WriteString(unknown)
		}
	}
	return text.String()
}
