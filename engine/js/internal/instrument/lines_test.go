package instrument

import (
	"testing"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/branch"
)

const throwing = `const check = (n) => { if (n % 3 === 0) throw new Error("é"); return n; };
function work(n) {
  const first = check(n);
  check(n + 1);
  switch (n % 2) {
    case 0:
      check(n / 2 + 1);
    case 1:
      console.log(first);
  }
  for (const { length } of [[n], n > 9 ? null : []]) {
    console.log(length);
    check(n + 3);
  }
  console.log(n?.toFixed());
  return first;
}
async function later(n) {
  const value = await check(n);
  await Promise.resolve(value).then(work);
  console.log(value);
}
for (let n = 0; n < 14; n++) {
  try { work(n); } catch { console.log("caught"); }
  later(n).catch(() => {});
}
process.on("beforeExit", () => {
  process.exit();
  console.log("never");
});
`

// A line that a compiler has joined to another may be an upper bound. No other may be wrong.
func TestExactLinesOutliveTheCompiler(t *testing.T) {
	for _, c := range []struct {
		name    string
		compile compiler
		joins   bool
	}{
		{"esbuild", esbuild(api.BuildOptions{MinifyWhitespace: true}), false},
		{"esbuild for ES2015", esbuild(api.BuildOptions{Target: api.ES2015}), false},
		{"esbuild minified", esbuild(api.BuildOptions{MinifySyntax: true, MinifyWhitespace: true}), true},
		{"tsc for ES2015", tsc("--sourceMap", "--target", "es2015"), false},
		{"babel-jest", runner("jest", "babel-jest"), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			root := newProject(t, map[string]string{"src/throwing.js": throwing})
			lines := func(r Request) map[int]branch.LineCount {
				r.ExactLines = true
				files, _ := execute(t, r, File(r))
				counts := map[int]branch.LineCount{}
				for _, l := range files[0].Lines {
					counts[l.Line] = l
				}
				return counts
			}
			want, got := lines(onDisk(t, root, "src/throwing.js")), lines(c.compile(t, root, "throwing.js"))
			if last := want[29]; last.Line == 0 || last.Count > 0 {
				t.Errorf("the line after the exit has %+v", last)
			}
			for line, want := range want {
				got, known := got[line]
				if bounded := !known || got.AtMost && got.Count >= want.Count; got != want && (!c.joins || !bounded) {
					t.Errorf("got %+v, want %+v", got, want)
				}
			}
		})
	}
}
