package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

const cutShort = `import { parse } from 'node:path'; // ran 1
function load(text) {
  try {
    const value = JSON.parse(text); // ran 3
    parse(text); // ran 1
    return value; // ran 1
  } catch {
    return null; // ran 2
  }
}
function* pages() {
  try {
    yield 1; // ran 1
    load('1'); // ran 0
  } finally {
    load('2'); // ran 0
  }
}
async function wait() {
  await new Promise(() => {}); // ran 1
  load('3'); // ran 0
}
export const steps = ['{', '[', '1'].map(load); // ran 1
pages().next(); // ran 1
wait(); // ran 1
export function fail(name) {
  const first = steps[name].length; // ran 1
  return first; // ran 0
}
`

// wantLines checks the lines that have a comment. One may be an upper bound if bounded is set.
func wantLines(t *testing.T, profile, name, source string, bounded bool) {
	t.Helper()
	counts := lineCounts(t, profile, name)
	for i, line := range strings.Split(source, "\n") {
		_, comment, _ := strings.Cut(line, "// ran ")
		want, err := strconv.ParseUint(comment, 10, 64)
		got, known := counts[i+1]
		if err == nil && (!known || got.Count < want || got.AtMost && !bounded || !got.AtMost && got.Count != want) {
			t.Errorf("line %d has %+v, want %d", i+1, got, want)
		}
	}
}

func TestAJavaScriptLineAfterAThrowDidNotRun(t *testing.T) {
	const source = cutShort + `let trips = 0;
const leave = () => ++trips < 3 || process.exit();
try { fail('none'); } catch {}
for (;;) {
  leave(); // ran 3
  steps.pop(); // ran 2
}
`
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir := openDir(t)
		writeFile(t, filepath.Join(dir, "main.mjs"), source)
		succeed(t, withOwnCache(command(dir, branchd, "run", "--", runtime, "main.mjs")))
		wantLines(t, filepath.Join(dir, "branchd.pb.gz"), "main.mjs", source, false)
	})
}

func TestExecMarksSuchALineAsAnUpperBound(t *testing.T) {
	dir, node := openDir(t), testenv.JavaScript(t, "node-26")
	writeFile(t, filepath.Join(dir, "main.mjs"), cutShort+"fail('none');\n")
	run(t, withOwnCache(command(dir, branchd, "run", "--", branchd, "exec", "--", node, "main.mjs")))
	profile := filepath.Join(dir, "branchd.pb.gz")
	wantLines(t, profile, "main.mjs", cutShort, true)
	if counts := lineCounts(t, profile, "main.mjs"); counts[4].AtMost || !counts[5].AtMost || counts[5].Count != 3 {
		t.Errorf("the call has %+v, and the line after it %+v", counts[4], counts[5])
	}
}

func TestSuchALineDidNotRunUnderATestRunner(t *testing.T) {
	const test = "import { fail } from './lib';\ntest('fails', () => expect(() => fail('none')).toThrow());\n"
	dir, node := openDir(t), testenv.JavaScript(t, "node-26")
	check(t, os.Symlink(filepath.Dir(testenv.NodeModule(t, "jest")), filepath.Join(dir, "node_modules")))
	for name, text := range map[string]string{"package.json": `{"type":"module"}`, "lib.js": cutShort, "lib.test.js": test} {
		writeFile(t, filepath.Join(dir, name), text)
	}
	for _, runner := range [][]string{
		{"node_modules/vitest/vitest.mjs", "run", "--no-cache", "--globals"},
		{"--experimental-vm-modules", "node_modules/jest/bin/jest.js", "--cacheDirectory", filepath.Join(dir, ".jest")},
	} {
		succeed(t, withOwnCache(command(dir, branchd, append([]string{"run", "--", node}, runner...)...)))
		wantLines(t, filepath.Join(dir, "branchd.pb.gz"), "lib.js", cutShort, false)
	}
}
