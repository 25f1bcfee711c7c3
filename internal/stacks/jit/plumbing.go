package jit

import (
	"regexp"
	"strings"
)

// plumbing matches the builtins by which V8 calls, resumes, interprets, and reads or
// writes a property or a variable. The others do work that the program asked for by name.
var plumbing = regexp.MustCompile(`^(?:JSEntry|JSConstruct|JSBuiltinsConstruct|JSRunMicrotasksEntry|CEntry|AdaptorWith|Call(?:$|[^S])|Construct|` +
	`Interpreter|Baseline|Maglev|CompileLazy|Deoptimization|ContinueTo|ResumeGenerator|RecordWrite|EphemeronKeyBarrier|` +
	`AsyncFunctionAwait|PromiseFulfillReactionJob|PromiseRejectReactionJob|` +
	`(?:Keyed|Enumerated|Define)?\w*IC(?:$|_|Trampoline|Baseline|Generic))|(?:Handler|_Baseline|_WithFeedback)$`)

// Shown returns the name under which a stack shows a function of a JavaScript runtime,
// be it from generated code or from a symbol table. It is "" for one that only passes
// control on, whose time then goes to its caller's line. Other names are left as they are.
func Shown(function string) string {
	builtin, ok := strings.CutPrefix(function, builtinPrefix)
	switch {
	case ok && isInterpreter(builtin):
		return Interpreted // hiding it would give an unknown function's time to its caller
	case ok && plumbing.MatchString(builtin), function == stubName,
		function == "v8::internal::(anonymous namespace)::Invoke", strings.HasPrefix(function, "v8::internal::Execution::"):
		return ""
	}
	return function
}
