package instrument

import (
	"fmt"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/branch"
)

// spellIgnored lists a file's ignored functions and outcomes, and then its ignored lines.
func spellIgnored(file branch.File) string {
	var words []string
	for _, f := range file.Functions {
		if f.Ignored {
			words = append(words, fmt.Sprintf("function@%d", f.Lines.First))
		}
		for _, d := range f.Decisions {
			for _, o := range d.Outcomes {
				if o.Ignored {
					words = append(words, fmt.Sprintf("%s@%d", o.Name, d.Line))
				}
			}
		}
	}
	for _, l := range file.Lines {
		if l.Ignored {
			words = append(words, fmt.Sprint(l.Line))
		}
	}
	return strings.Join(words, " ")
}

func TestIgnoreComments(t *testing.T) {
	// A | stands for a line break.
	for source, want := range map[string]string{
		"/* istanbul ignore file */|a && b|f()":                                   "evaluated@2 skipped@2 2 3",
		"// istanbul ignore next: why|if (a) {|f()|}|g()":                         "true@2 false@2 2 3",
		"/* istanbul ignore next */|export function f() {|g()|}|h()":              "",
		"f = /* istanbul ignore next */ () => {|g()|}":                            "",
		"x = {|/* istanbul ignore next */|key: () => 1,|other() {}}":              "",
		"class A {|/* istanbul ignore next */|static async f() {}|g() {}}":        "",
		"x = a ? /* istanbul ignore next */ b : c":                                "true@1",
		"x = a ?? /* istanbul ignore next */ b":                                   "evaluated@1",
		"switch (a) {|case 1: f()|/* istanbul ignore next */|default:|g()|}":      "default@1 4 5",
		"/* istanbul ignore if */|if (a) {|f()|} else {|g()|}":                    "true@2 3",
		"/* istanbul ignore else */|if (a) f()":                                   "false@2",
		"if (a) f()|/* v8 ignore else */|else if (b) g()|else h()":                "false@3 4",
		"/* c8 ignore next */|f()|g()":                                            "2",
		"f() /* c8 ignore next */|g()":                                            "1",
		"/* c8 ignore next 2 */|f()|g()|h()":                                      "2 3",
		"if (a) {|/* node:coverage ignore next */|f()|}":                          "true@1 3",
		"/* v8 ignore next -- @preserve */|function f() {|g()|}":                  "",
		"f()|/* v8 ignore start */|a && b|/* v8 ignore stop */|g()":               "evaluated@3 skipped@3 3",
		"/* node:coverage disable */|f()|/* node:coverage enable */|g()":          "2",
		"f()|/* c8 ignore start */|g()":                                           "3",
		"s = '/* istanbul ignore file */'|// not c8 ignore next|f()":              "",
		"/* c8 ignore stop */|f()|/* istanbul ignore next *//* c8 ignore next */": "",
	} {
		root := t.TempDir()
		write(t, root, map[string]string{"a.js": strings.ReplaceAll(source, "|", "\n")})
		if got := spellIgnored(resolved(t, File(onDisk(t, root, "a.js")), nil)[0]); got != want {
			t.Errorf("%s\nignores %q, want %q", source, got, want)
		}
	}
}

func TestIgnoreCommentsOutliveTheCompiler(t *testing.T) {
	root := newProject(t, map[string]string{"src/a.ts": "type A = 1;\n/* istanbul ignore next */\nif (a as A) f();\ng();\n"})
	result := File(esbuild(api.BuildOptions{MinifyWhitespace: true})(t, root, "a.ts"))
	if got := spellIgnored(resolved(t, result, nil)[0]); got != "true@3 false@3 3" {
		t.Errorf("ignores %q", got)
	}
}

func TestAnIgnoredFunctionIsNotRewritten(t *testing.T) {
	const function = "function spared(a = 1) {\n  return a ? () => 1 : 2;\n}"
	for comment, whole := range map[string]bool{
		"/* istanbul ignore next */": true, "/* v8 ignore next */": true, "/* c8 ignore next 3 */": true,
		"/* c8 ignore start */": true, "/* istanbul ignore file */": true, "/* c8 ignore next 2 */": false,
	} {
		root := newProject(t, map[string]string{"src/a.js": "function counted() {}\n" + comment + "\n" + function + "\n"})
		for _, r := range []Request{onDisk(t, root, "src/a.js"), esbuild(api.BuildOptions{})(t, root, "a.js")} {
			result := File(r)
			if got := strings.Contains(string(result.Code), function); got != whole || result.Unit == nil || len(result.Skipped) > 0 {
				t.Errorf("%s: %s became\n%s\nand skipped are %v", comment, r.Path, result.Code, result.Skipped)
			}
		}
	}
}
