package jit

import (
	"bytes"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/literal"
)

// The names of frames whose function is not known.
const (
	Unnamed     = "[JIT code]"
	Interpreted = "[interpreted]"
)

const (
	// builtinPrefix is what V8's builtins have in a symbol table.
	builtinPrefix = "Builtins_"
	// stubName is that of each of JavaScriptCore's stubs.
	stubName = "[JIT stub]"
)

// named returns nil for what is not generated code.
func named(name []byte, a *account) *Code {
	tag, rest, _ := bytes.Cut(name, []byte(":"))
	code := &Code{name: string(name[:min(len(name), maxName)])}
	switch {
	case string(tag) == "Callback": // the entry of a C++ function
		return nil
	case string(tag) == "BytecodeHandler":
		code.Role = Handler
	case string(tag) == "Builtin" && isInterpreter(string(rest)):
		code.Role = Interpreter
	case string(tag) == "Builtin", string(tag) == "Stub", isJSCStub(string(tag)):
		code.Role = Stub
	}
	a.charge(codeBytes + len(code.name))
	return code
}

func isInterpreter(builtin string) bool {
	return strings.HasPrefix(builtin, "InterpreterEntryTrampoline") || strings.HasPrefix(builtin, "InterpreterEnterAt")
}

func isJSCStub(tag string) bool {
	return strings.HasPrefix(tag, "JSC-") && (strings.Contains(tag, "Thunk") || strings.Contains(tag, "InlineCache") || strings.Contains(tag, "OSRExit"))
}

// A name is a frame without its Line.
type name struct {
	branch.Frame
	// column is that of the function's start, from 1.
	column   int
	topLevel bool
}

// parseName reads the names of V8, JavaScriptCore and Python, and leaves others as they are.
func parseName(text string) name {
	text = strings.ToValidUTF8(text, "\ufffd")
	if rest, ok := strings.CutPrefix(text, PythonPrefix); ok { // and then "function:file"
		function, file, _ := strings.Cut(rest, ":")
		return name{Frame: branch.Frame{Function: PythonPrefix + function, File: file}}
	}
	tag, rest, _ := strings.Cut(text, ":")
	if match := wasmFunction.FindStringSubmatch(rest); match != nil && tag == "JS" {
		if text = match[1]; !literal.Spelled(text) {
			text = "(wasm function " + match[2] + ")"
		}
		return name{Frame: branch.Frame{Function: text}}
	}
	switch tag {
	case "JS", "LazyCompile", "Function", "InterpretedFunction":
		return parseV8Function(rest, false)
	case "Script", "Eval":
		return parseV8Function(rest, true)
	case "Builtin":
		text = builtinPrefix + rest
	case "BytecodeHandler":
		text = builtinPrefix + strings.TrimSuffix(rest, "Handler") + "Handler"
	case "JSC-Baseline", "JSC-DFG", "JSC-FTL":
		// As in "JSC-DFG: name#hash". The hash is of the function's text.
		text = strings.TrimPrefix(rest, " ")
		if at := strings.LastIndexByte(text, '#'); at > 0 && literal.Spelled(text[:at]) {
			text = text[:at]
		} else {
			text = "(anonymous " + text[max(at, 0):] + ")"
		}
	default:
		if isJSCStub(tag) {
			text = stubName
		} else if strings.HasPrefix(tag, "RegExp") || tag == "JSC-YarrJIT" {
			text = "[regexp]" // V8 gives the pattern only for new code, and it may hold the user's data
		}
	}
	return name{Frame: branch.Frame{Function: text}}
}

var (
	tierMark      = regexp.MustCompile(`^(?:[~^]|o?[+*]'?)`)
	wasmFunction  = regexp.MustCompile(`^(.*)-(\d+)-(?:liftoff|turbofan)$`)
	lineAndColumn = regexp.MustCompile(`:(\d{1,9}):(\d{1,9})$`)
)

// parseV8Function reads a text such as "*get size /src/a.js:3:14". Both the name and
// the file may hold spaces.
func parseV8Function(text string, topLevel bool) name {
	var n name
	text = text[len(tierMark.FindString(text)):]
	if match := lineAndColumn.FindStringSubmatch(text); match != nil {
		n.StartLine, _ = strconv.Atoi(match[1])
		n.column, _ = strconv.Atoi(match[2])
		text = text[:len(text)-len(match[0])]
	}
	// Such a URL is the module's whole text.
	if before, _, found := strings.Cut(text, " data:"); found {
		text = before + " data:"
	}
	at := max(strings.LastIndex(text, " /"), strings.LastIndex(text, " file:///"))
	if at < 0 {
		at = strings.LastIndexByte(text, ' ')
	}
	n.Function = text
	if at >= 0 {
		n.Function, n.File = text[:at], pathOf(text[at+1:])
	}
	if !literal.Spelled(n.Function) {
		n.Function = "" // it is a string, and may be secret
	}
	// pprof merges equal names, so those that V8 leaves empty get their place.
	base := path.Base(n.File)
	switch {
	case n.Function != "":
	case n.File == "":
		n.Function = "(eval)"
	case topLevel || n.StartLine == 1 && n.column == 1: // Node compiles CommonJS as a function's body
		n.Function, n.StartLine = fmt.Sprintf("(top level %s)", base), 1
		n.topLevel = true
	default:
		n.Function = fmt.Sprintf("(anonymous %s:%d)", base, n.StartLine)
	}
	return n
}

func pathOf(file string) string {
	if strings.HasPrefix(file, "file:///") {
		if u, err := url.Parse(file); err == nil {
			return u.Path
		}
	}
	return file
}
