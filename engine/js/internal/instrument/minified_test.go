package instrument

import (
	"slices"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

func TestMinifyingInventsNoCountAndLosesNoTotal(t *testing.T) {
	const source = `function drain(n) {
  let r;
  if (n !== 4) r = Math.abs(n); else r = Math.sign(n);
  while (n > 3) n--;
  const never = [].map((x) => x * r);
  if (n > 90) return never;
  /* istanbul ignore next */
  if (!n) console.log('none'); else console.log('some');
  return r;
}
console.log('joined');
exports.idle = function () {};
console.log(drain(process.argv.length + 8));
`
	root := newProject(t, map[string]string{"src/drain.js": source})
	for _, name := range []string{"drain.js", "reshaped.js", "cart.ts"} {
		// reports returns the lines of the lcov that have a count, and the gate's complaint.
		reports := func(r Request) (counts []string, totals string) {
			files, _ := execute(t, r, File(r))
			p := &branch.Profile{Whole: true, Files: files}
			var lcov strings.Builder
			_, err := report.Lcov(&lcov, p, root)
			must(t, err)
			_, totals, _ = strings.Cut(report.NeedCoverage(p, 101).Error(), " of ")
			totals, _, _ = strings.Cut(totals, ")")
			return slices.DeleteFunc(strings.Split(lcov.String(), "\n"), func(line string) bool { return !strings.HasPrefix(line, "DA:") }), totals
		}
		want, wantTotal := reports(onDisk(t, root, "src/"+name))
		got, total := reports(esbuild(api.BuildOptions{MinifySyntax: true, MinifyIdentifiers: true, MinifyWhitespace: true})(t, root, name))
		if invented := slices.DeleteFunc(slices.Clone(got), func(line string) bool { return slices.Contains(want, line) }); len(got) == 0 || len(invented) > 0 {
			t.Errorf("%s has %q, and the source %q", name, invented, want)
		}
		if total != wantTotal {
			t.Errorf("the gate judges %s of %s, want %s", total, name, wantTotal)
		}
	}
}
