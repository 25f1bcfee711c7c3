package instrument

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/internal/pattern"
)

func names(result Result) (counted []string) {
	if result.Unit != nil {
		for _, file := range result.Unit.Files {
			counted = append(counted, file.Name)
		}
	}
	slices.Sort(counted)
	return counted
}

func TestBundle(t *testing.T) {
	root := newProject(t, map[string]string{
		"src/main.js":                "import sign from 'sign';\nimport './data.json';\nif (sign(1) < 0) require('./lazy.js');\nrequire('./once.js');\n",
		"src/lazy.js":                "console.log('lazy');\n",
		"src/once.js":                "console.log('once');\n",
		"src/data.json":              "{}",
		"node_modules/sign/index.js": "export default n => n < 0 ? -1 : 1;\n",
	})
	r := esbuild(api.BuildOptions{Bundle: true})(t, root, "main.js")
	result := File(r)
	if got := names(result); !slices.Equal(got, []string{"src/lazy.js", "src/main.js", "src/once.js"}) || result.Skipped != nil {
		t.Errorf("counted %q, skipped %v", got, result.Skipped)
	}
	files, _ := execute(t, r, result)
	if got := facts(files...); got["src/lazy.js:1 line"] != "0" || got["src/once.js:1 line"] != "1" || got["src/main.js:4 line"] != "1" {
		t.Errorf("a module's lines run when its wrapper does: %q", got)
	}

	r.Chosen = pattern.Set{Include: []string{"**/node_modules/sign/**"}}
	if got := names(File(r)); !slices.Equal(got, []string{"node_modules/sign/index.js"}) {
		t.Errorf("counted %q", got)
	}
	r.Chosen = pattern.Set{Exclude: []string{"src/**"}}
	if result := File(r); result.Code != nil || result.Skipped != nil {
		t.Errorf("with no original chosen, counted %q and skipped %v", names(result), result.Skipped)
	}
}

// webpack maps only the start of text that it copies.
func TestAMapOfWholeLines(t *testing.T) {
	root := newProject(t, nil)
	direct := onDisk(t, root, "src/reshaped.js")
	want, _ := execute(t, direct, File(direct))
	write(t, root, map[string]string{
		"out.js":     "if (this) this.generated = 1;\n" + string(direct.Code) + "//# sourceMappingURL=out.js.map",
		"out.js.map": `{"version": 3, "sources": ["src/reshaped.js"], "mappings": ";AAAA` + strings.Repeat(";AACA", strings.Count(string(direct.Code), "\n")-1) + `"}`,
	})
	r := onDisk(t, root, "out.js")
	got, _ := execute(t, r, File(r))
	if lacking := agree(t, facts(got...), facts(want...)); lacking != nil {
		t.Errorf("it lacks %q", lacking)
	}
}

func TestFindingOriginals(t *testing.T) {
	const source, mapFile = "src/a b.ts", "dist/out.js.map"
	rewriteMap := func(old, new string) func(*testing.T, string) {
		return func(t *testing.T, root string) {
			text := string(onDisk(t, root, mapFile).Code)
			write(t, root, map[string]string{mapFile: regexp.MustCompile(old).ReplaceAllString(text, strings.ReplaceAll(new, "ROOT", root))})
		}
	}
	remove := func(name string) func(*testing.T, string) {
		return func(t *testing.T, root string) { must(t, os.Remove(filepath.Join(root, name))) }
	}
	edit := func(t *testing.T, root string) {
		write(t, root, map[string]string{source: "// a new first line\n" + string(onDisk(t, root, source).Code)})
	}
	touch := func(t *testing.T, root string) {
		must(t, os.Chtimes(filepath.Join(root, source), time.Time{}, time.Now().Add(time.Hour)))
	}
	for _, c := range []struct {
		name            string
		inMap           bool
		change          func(t *testing.T, root string)
		counted, reason string
	}{
		{"sourceRoot", false, rewriteMap(`"sources": \["../src/`, `"sourceRoot": "../src", "sources": ["`), source, ""},
		{"file URL", false, rewriteMap(`\.\./src/a.*b\.ts`, "file://ROOT/src/a%20b.ts"), source, ""},
		{"webpack URL", false, rewriteMap(`\.\./src/a.*b\.ts`, "webpack://app/./src/a b.ts"), source, ""},
		{"index map", false, rewriteMap(`(?s).+`, `{"version": 3, "sections": [{"offset": {"line": 0, "column": 0}, "map": $0}]}`), source, ""},
		{"only in the map", true, remove(source), source, ""},
		{"edited, but in the map", true, edit, source, ""},
		{"no original", false, remove(source), "dist/out.js", "cannot be read"},
		{"no map", false, remove(mapFile), "dist/out.js", ""},
		{"damaged map", false, rewriteMap(`"mappings": "`, `"mappings": "!`), "dist/out.js", ""},
		{"edited", false, edit, "dist/out.js", "does not fit"},
		{"newer", false, touch, "dist/out.js", "has changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := newProject(t, nil)
			must(t, os.Rename(filepath.Join(root, "src/cart.ts"), filepath.Join(root, source)))
			options := api.BuildOptions{SourcesContent: api.SourcesContentExclude}
			if c.inMap {
				options.SourcesContent = api.SourcesContentInclude
			}
			r := esbuild(options)(t, root, filepath.Base(source))
			c.change(t, root)
			result := File(r)
			var reason string
			for _, skipped := range result.Skipped {
				reason += skipped.Reason
			}
			if !slices.Equal(names(result), []string{c.counted}) || !strings.Contains(reason, c.reason) || (reason == "") != (c.reason == "") {
				t.Errorf("counted %q, skipped %v", names(result), result.Skipped)
			}
			if !slices.Contains(result.Depends, filepath.Join(root, mapFile)) {
				t.Errorf("it depends on %q", result.Depends)
			}
		})
	}
}

func TestStackTracesFollowTheMap(t *testing.T) {
	const source = "const n: number = 1;\nconst f = (s = 'é😀') => n && s ? new Error() : null;\nconsole.log(f()!.stack!.split('\\n')[1]);\n"
	root := newProject(t, map[string]string{"src/a.ts": source})
	r := esbuild(api.BuildOptions{MinifyWhitespace: true, Charset: api.CharsetUTF8})(t, root, "a.ts")
	if _, printed := execute(t, r, File(r), "--enable-source-maps"); !strings.Contains(printed, root+"/src/a.ts:2:35") {
		t.Errorf("printed %q", printed)
	}
}
