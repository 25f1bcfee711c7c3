package instrument

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/pattern"
)

func TestTestsAndConfigsAreNotChosen(t *testing.T) {
	root := filepath.Join(t.TempDir(), "test", "app")
	write(t, root, map[string]string{"package.json": "{}", "packages/test/package.json": "{}", "packages/a/package.json": "{}", "test/package.json": "{}"})
	const product = `lib/a.js dist/server.js db.config.js src/app.config.ts src/commands/test.js src/spec/openapi.js
		src/latest.js src/contest/a.js packages/test/index.js ../sibling/a.js`
	const others = `test/a.js tests/deep/a.ts test.js test-a.mjs src/a.test.tsx src/a.spec.js src/a_test.js src/a-test.js src/__tests__/a.js
		src/__mocks__/fs.js src/test/helper.js spec/a.js packages/a/test.js packages/a/e2e/a.js packages/test/test/a.js
		eslint.config.mjs vitest.config.ts jest.setup.js config/webpack.prod.conf.js .mocharc.cjs Gruntfile.js node_modules/a/a.js
		../../.node-spawn-wrap-1-f00d/node`
	for _, name := range strings.Fields(product + " " + others) {
		path, want := filepath.Join(root, name), slices.Contains(strings.Fields(product), name)
		for _, include := range [][]string{nil, {"work"}, {"**/*"}} {
			if got := (project{root, pattern.Set{Include: include}}).chooses(path); got != want {
				t.Errorf("with --include %q, %s is chosen: %v", include, name, got)
			}
		}
		if !(project{root, pattern.Set{Include: []string{path}}}).chooses(path) {
			t.Errorf("%s is not chosen by its own path", name)
		}
	}
}

func TestADependencyCannotClaimTheProjectsSource(t *testing.T) {
	const code = "exports.f = (n) => n ? 1 : 2;\n"
	root := t.TempDir()
	write(t, root, map[string]string{
		"src/index.js":                  code,
		"node_modules/dep/index.js":     code + "//# sourceMappingURL=index.js.map",
		"node_modules/dep/index.js.map": `{"version": 3, "sources": ["webpack://dep/./src/index.js"], "mappings": "AAAA"}`,
	})
	r := onDisk(t, root, "node_modules/dep/index.js")
	r.Chosen = pattern.Set{Include: []string{"src/**"}}
	if result := File(r); result.Code != nil || result.Skipped != nil {
		t.Errorf("counted %q and skipped %v", names(result), result.Skipped)
	}
}

func TestAPatternMatchesDependenciesThatLieElsewhere(t *testing.T) {
	outer := newProject(t, map[string]string{"node_modules/acorn/index.js": "", "app/main.js": ""})
	linked := newProject(t, map[string]string{"main.js": ""})
	if err := os.Symlink(filepath.Join(outer, "node_modules"), filepath.Join(linked, "node_modules")); err != nil {
		t.Fatal(err)
	}
	for _, root := range []string{linked, filepath.Join(outer, "app")} {
		chosen := pattern.Set{Include: []string{"**/node_modules/acorn/**"}}
		if left := Unmatched(root, chosen, chosen); !left.Empty() {
			t.Errorf("in %s, %v match nothing", root, left)
		}
	}
}
