package instrument

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/internal/testenv"
)

// A compiler returns the request by which its form of a source in src/ is loaded.
type compiler func(t *testing.T, root, source string) Request

func esbuild(options api.BuildOptions) compiler {
	return func(t *testing.T, root, source string) Request {
		o := options
		o.AbsWorkingDir, o.EntryPoints, o.Outfile, o.Write = root, []string{"src/" + source}, "dist/out.js", true
		if o.Sourcemap == api.SourceMapNone {
			o.Sourcemap = api.SourceMapLinked
		}
		if built := api.Build(o); len(built.Errors) > 0 {
			t.Fatal(built.Errors)
		}
		return onDisk(t, root, o.Outfile)
	}
}

func tsc(flags ...string) compiler {
	return func(t *testing.T, root, source string) Request {
		cmd := exec.Command(testenv.JavaScript(t, "node-26"), testenv.NodeModule(t, "typescript/bin/tsc"), "--noCheck", "--allowJs", "--outDir", "dist", "src/"+source)
		cmd.Args, cmd.Dir = append(cmd.Args, flags...), root
		output(t, cmd)
		return onDisk(t, root, "dist/"+strings.TrimSuffix(source, filepath.Ext(source))+".js")
	}
}

// runner compiles in memory, as a test runner does, and wraps the code on its first line.
func runner(tool, module string) compiler {
	return func(t *testing.T, root, source string) Request {
		const wrapper = "(function (é) {"
		testenv.NodeModule(t, module)
		r := onDisk(t, root, "src/"+source)
		code := output(t, exec.Command(testenv.JavaScript(t, "node-26"), "testdata/compile.mjs", tool, r.Path))
		r.Code, r.Prefix = []byte(wrapper+code+"\n})();"), len(wrapper)
		return r
	}
}

// agree checks all that got reports against want, and returns what it lacks.
func agree(t *testing.T, got, want map[string]string) (lacking []string) {
	t.Helper()
	for _, place := range slices.Sorted(maps.Keys(got)) {
		if got[place] != want[place] {
			t.Errorf("%s: got %q, want %q", place, got[place], want[place])
		}
	}
	for _, place := range slices.Sorted(maps.Keys(want)) {
		if got[place] == "" {
			lacking = append(lacking, place)
		}
	}
	return lacking
}

func TestCompiledCodeCountsLikeItsOriginal(t *testing.T) {
	minify := api.BuildOptions{MinifySyntax: true, MinifyIdentifiers: true, MinifyWhitespace: true, Bundle: true, Charset: api.CharsetUTF8}
	for _, c := range []struct {
		name, source string
		compile      compiler
		// least is the percentage of functions, decisions and lines that must be counted.
		least int
	}{
		{"esbuild", "cart.ts", esbuild(api.BuildOptions{}), 100},
		{"esbuild as tsx runs it", "cart.ts", esbuild(api.BuildOptions{MinifyWhitespace: true, KeepNames: true, Sourcemap: api.SourceMapInline}), 100},
		{"esbuild for ES2015", "cart.ts", esbuild(api.BuildOptions{Target: api.ES2015, SourcesContent: api.SourcesContentExclude}), 75},
		{"esbuild minified", "cart.ts", esbuild(minify), 70},
		{"esbuild minified", "reshaped.js", esbuild(minify), 45},
		{"tsc", "cart.ts", tsc("--sourceMap", "--target", "esnext"), 100},
		{"tsc for ES2015", "cart.ts", tsc("--inlineSourceMap", "--target", "es2015"), 75},
		{"babel-jest", "reshaped.js", runner("jest", "babel-jest"), 95},
		{"Jest's coverage", "reshaped.js", runner("jest --coverage", "babel-jest"), 95},
		{"nyc", "reshaped.js", runner("nyc", "istanbul-lib-instrument"), 95},
		{"nyc without a map", "reshaped.js", runner("nyc without a map", "istanbul-lib-instrument"), 95},
		{"Vite", "cart.ts", runner("vite", "vite"), 100},
	} {
		t.Run(c.name+" "+c.source, func(t *testing.T) {
			t.Parallel()
			root := newProject(t, nil)
			direct := onDisk(t, root, "src/"+c.source)
			want, wantPrinted := execute(t, direct, File(direct))

			r := c.compile(t, root, c.source)
			result := File(r)
			got, printed := execute(t, r, result)
			if printed != wantPrinted {
				t.Errorf("printed %q, want %q", printed, wantPrinted)
			}
			all := facts(want...)
			lacking := agree(t, facts(got...), all)
			if 100*(len(all)-len(lacking)) < c.least*len(all) {
				t.Errorf("of %d, it lacks %q", len(all), lacking)
			}
			if noted := len(result.Skipped) == 1 && strings.HasPrefix(result.Skipped[0].Reason, "the compiler removed"); noted != (len(lacking) > 0) {
				t.Errorf("it lacks %q, and says %v", lacking, result.Skipped)
			}
		})
	}
}
