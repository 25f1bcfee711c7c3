package instrument

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/engine/js/internal/syntax"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/testenv"
)

func TestContentIsFoundInCode(t *testing.T) {
	const text = "if (1) console.log('yes');\n"
	for _, c := range []struct{ name, disk, code, place string }{
		{"as it is", text, text, "1:1"},
		{"with a BOM", "\uFEFF" + text, "\uFEFF" + text, "1:4"},
		{"less its BOM", "\uFEFF" + text, text, "1:4"},
		{"less its hashbang", "#!/bin/node\n" + text, "\n" + text, "2:1"},
		{"decoded", "/*\xe9*/" + text, "/*\uFFFD*/" + text, "1:6"},
		{"wrapped", text, "(function (exports) { " + text + "\n})();", "1:1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := newProject(t, map[string]string{"a.js": c.disk})
			r := Request{Path: root + "/a.js", Code: []byte(c.code), Root: root}
			result := File(r)
			files, printed := execute(t, r, result)
			got := facts(files...)
			if !strings.Contains(got["a.js:"+c.place+" if"], "{true  1 ") || printed != "yes\n" || files[0].Hash != fmt.Sprintf("%x", sha256.Sum256([]byte(c.disk))) {
				t.Errorf("printed %q, and counted %q", printed, got)
			}
			if depends := len(result.Depends) > 0; depends != (c.code != c.disk) {
				t.Errorf("it depends on %q", result.Depends)
			}
		})
	}
}

func TestWhatRunsUnchanged(t *testing.T) {
	for _, c := range []struct{ name, disk, code, reason string }{
		{"node_modules/a/a.js", "a && b", "a && b", ""},
		{"excluded.js", "a && b", "a && b", ""},
		{"broken.js", "if (", "if (", "line 1"},
		{"changed.js", "a && b", "a && c", "turn on inline source maps"},
		{"quoted.js", "a && b", "export default `a && b`", "turn on inline source maps"},
		{"remote.js", "a && b", "c\n//# sourceMappingURL=webpack://a.map", "is not a file"},
		{"device.js", "a && b", "c\n//# sourceMappingURL=/dev/zero", "not a regular file"},
	} {
		root := t.TempDir()
		write(t, root, map[string]string{c.name: c.disk})
		result := File(Request{Path: root + "/" + c.name, Code: []byte(c.code), Root: root, Chosen: pattern.Set{Exclude: []string{"excluded.js"}}})
		if said := fmt.Sprint(result.Skipped); result.Code != nil || result.Unit != nil || !strings.Contains(said, c.reason) || (c.reason == "") != (said == "[]") {
			t.Errorf("%s: %s, with code %q", c.name, said, result.Code)
		}
	}
}

func TestInlineSnapshotsKeepTheirColumns(t *testing.T) {
	for source, counted := range map[string]bool{
		"test('a', () => {\n  expect(a).toMatchInlineSnapshot()\n})": true,
		"f()\ntest('a', () => expect(a).toMatchInlineSnapshot())":    false,
	} {
		root := t.TempDir()
		write(t, root, map[string]string{"a.js": source})
		if result := File(onDisk(t, root, "a.js")); (result.Code != nil) != counted || (result.Skipped == nil) != counted {
			t.Errorf("%q became %q, and skipped %v", source, result.Code, result.Skipped)
		}
	}
}

func TestSitesCallExceptOnBun(t *testing.T) {
	r := onDisk(t, newProject(t, map[string]string{"a.js": "() => 0"}), "a.js")
	for types, want := range map[Types]string{TypesNone: "(1)}", TypesErasable: "(1)}", TypesAll: ".n[1]}"} {
		r.Types = types
		if result := File(r); !bytes.Contains(result.Code, []byte(result.Global+want)) {
			t.Errorf("got %s, want a site that ends in %s", result.Code, want)
		}
	}
}

func TestGlobalsDiffer(t *testing.T) {
	root := newProject(t, map[string]string{"a.js": "f()", "b.js": "f()"})
	a, again, b := File(onDisk(t, root, "a.js")), File(onDisk(t, root, "a.js")), File(onDisk(t, root, "b.js"))
	if a.Global != again.Global || a.Global == b.Global || len(a.Global) != len("$b")+12 {
		t.Errorf("got %q, %q and %q", a.Global, again.Global, b.Global)
	}
}

func TestTranspilingKeepsLines(t *testing.T) {
	root := newProject(t, map[string]string{
		"tsconfig.json": `{"extends": "./base" /* a comment */}`,
		"base.json":     `{"compilerOptions": {"jsx": "react", "jsxFactory": "h"}}`,
	})
	r := onDisk(t, root, "src/lines.tsx")
	result := File(r)
	want := strings.Repeat("ok\n", 6) + `1 ["a\nb\n0\nc","a\\n\nb"]` + "\n"
	if _, printed := execute(t, r, result); printed != want {
		t.Errorf("printed:\n%s\nfrom:\n%s", printed, result.Code)
	}
	if !slices.Contains(result.Depends, root+"/base.json") {
		t.Errorf("it depends on %q", result.Depends)
	}
}

func TestOnlyWhatTheRuntimeRefusesIsTranspiled(t *testing.T) {
	for source, want := range map[string]bool{
		"let a: number = 1; type enum_ = 2; const s = `\nenum A {}`": true,
		"declare enum A {} declare namespace B { const c: 1 }":       true,
		"namespace A { export type B = 1; interface C {} }":          true,
		"import type A = require('a'); let module; module\na":        true,
		"class A { constructor(a: readonly string[], b = 1) {} }":    true,
		"export const enum A {}":                                     false,
		"function f() { enum A {} }":                                 false,
		"namespace A { export const b = 1 }":                         false,
		"class A { constructor(a: 1,\n private b: 2) {} }":           false,
		"class A { private constructor(readonly b: 2) {} }":          false,
		"import a = require('a')":                                    false,
		"export = 1":                                                 false,
		"@sealed class A {}":                                         false,
		"class A { @bound f() {} }":                                  false,
	} {
		if got := erasable([]byte(source), syntax.Dialect{TypeScript: true}); got != want {
			t.Errorf("erasable(%q) = %v", source, got)
		}
	}
	root := newProject(t, map[string]string{"a.ts": "let a: number = 1"})
	for types, kept := range map[Types]bool{TypesNone: false, TypesErasable: true, TypesAll: true} {
		r := onDisk(t, root, "a.ts")
		r.Types = types
		if code := File(r).Code; code == nil || bytes.Contains(code, []byte(": number")) != kept {
			t.Errorf("with types %d: %q", types, code)
		}
	}
}

func TestZeros(t *testing.T) {
	const code = "export const f = a => a ? 1 : 0;\n"
	root := t.TempDir()
	write(t, root, map[string]string{
		"a.js": code, "src/b.tsx": code, "loaded.js": code, "broken.js": "if (", "notes.md": code, "src/b.d.ts": code,
		".hidden/c.js": code, "node_modules/d/d.js": code, "build/e.js": code, ".gitignore": "build\nnode_modules\n",
		"lib/b.js": code + "//# sourceMappingURL=b.js.map", "lib/b.js.map": `{"version": 3, "sources": ["../src/b.tsx"], "mappings": ""}`,
	})
	output(t, exec.Command(testenv.NeedProgram(t, "git"), "init", "--quiet", root))
	listed := func(chosen pattern.Set) string {
		counts := Zeros(root, chosen, func(path string) bool { return path == root+"/loaded.js" })
		var list []string
		for _, file := range counts.Files {
			list = append(list, file.Name)
			if got := slices.Collect(maps.Values(facts(file))); !slices.ContainsFunc(got, func(fact string) bool { return strings.Contains(fact, "{true  0 ") }) {
				t.Errorf("%s has %q", file.Name, got)
			}
		}
		for _, skipped := range counts.Skipped {
			list = append(list, "not "+skipped.Name)
		}
		return strings.Join(list, ", ")
	}
	if got := listed(pattern.Set{}); got != "a.js, src/b.tsx, not broken.js" {
		t.Errorf("by default: %s", got)
	}
	if got := listed(pattern.Set{Include: []string{"**/node_modules/d/**"}}); got != "node_modules/d/d.js" {
		t.Errorf("with a dependency: %s", got)
	}
}
