package e2e

import (
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// inliner has a function that V8 inlines in the plain program, and whose sites take it over the limit.
var inliner = map[string]string{"main.js": `const v8 = require('node:v8');
if (process.argv[2]) v8.setFlagsFromString(process.argv[2]);
function dense(n) { ` + strings.Repeat("if (n === 1) n++; ", 14) + `return n; }
function caller(n) { return dense(n); }
const native = (name) => Function('f', '%' + name + '(f)');
[dense, caller].forEach(native('PrepareFunctionForOptimization'));
caller(0), caller(1), native('OptimizeFunctionOnNextCall')(caller), caller(0);
console.log('tag', v8.cachedDataVersionTag());`}

func TestNodeInlinesFunctionsWithSites(t *testing.T) {
	inRuntimes(t, everyNode, func(t *testing.T, node string) { wantInlined(t, true, node, "main.js") })
	wantInlined(t, true, testenv.JavaScript(t, "node-26"), "main.js", "--expose-gc")
}

func TestNodeKeepsTheUsersInliningLimits(t *testing.T) {
	node := testenv.JavaScript(t, "node-26")
	wantInlined(t, false, node, "--max-inlined-bytecode-size=460", "main.js")
	wantInlined(t, false, node, "main.js", "--max-inlined-bytecode-size=460")
	wantInlined(t, false, node, "--freeze-flags-after-init", "main.js")
}

// wantInlined also wants the plain program's tag, without which V8 rejects its code caches.
func wantInlined(t *testing.T, want bool, node string, words ...string) {
	t.Helper()
	dir, args := newProject(t, node, inliner), append([]string{"--allow-natives-syntax", "--trace-turbo-inlining"}, words...)
	plainInlines, plainTag := inlinesDense(succeed(t, command(dir, node, args...)))
	inlines, tag := inlinesDense(succeed(t, withOwnCache(command(dir, branchd, append([]string{"exec", "--", node}, args...)...))))
	if !plainInlines || inlines != want || tag != plainTag || tag == "" {
		t.Errorf("%s: inlined is %v and the tag %q; plain, %v and %q", words, inlines, tag, plainInlines, plainTag)
	}
}

func inlinesDense(output string) (inlines bool, tag string) {
	for line := range strings.Lines(output) {
		inlines = inlines || strings.HasPrefix(line, "Inlining") && strings.Contains(line, "dense>")
		if _, after, found := strings.Cut(line, "tag "); found {
			tag = after
		}
	}
	return inlines, tag
}
