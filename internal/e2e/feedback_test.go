package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// llvm gives the path of one of the programs that docs/faster.md names.
func llvm(t *testing.T, name string) string {
	return testenv.NeedProgram(t, "/usr/lib/llvm-19/bin/"+name)
}

func TestFasterAsTyped(t *testing.T) {
	testenv.NeedRoot(t)
	page := openPage(t, "docs/faster.md", filepath.Dir(branchd), filepath.Dir(llvm(t, "llvm-bolt")))
	page.afterStart = "" // it has its own pauses, and nothing that is prepared
	result := regexp.MustCompile(`(?m)^\d+ allowed`).FindString(page.run(nil).real)
	if result == "" {
		t.Fatal("the service gave no result")
	}
	page.env = append(page.env, "dir="+filepath.Dir(page.dir))
	bolted := page.run(nil)
	bolted.shows(result, `[1-9]\d* out of \d+ functions .* have non-empty execution profile`)
	wantFit(t, bolted.real)

	page.run(nil).shows(result)
	wantText(t, succeed(t, command(page.dir, llvm(t, "llvm-profdata"), "show", "--sample", "server.prof")), "calls: by_address:")

	page.run(nil).shows(`(?s)ns of CPU for each order.*ns of CPU for each order`)
	wantText(t, succeed(t, command(page.dir, "go", "version", "-m", "shop-pgo")), "default.pgo")
}

func wantFit(t *testing.T, boltLog string) {
	t.Helper()
	if regexp.MustCompile(`stale|mismatch|match only|invalid profile`).MatchString(boltLog) {
		t.Errorf("the profile does not fit:\n%s", boltLog)
	}
}

// knownCalls builds testdata/programs/feedback as "app" in a new folder, and counts one run.
func knownCalls(t *testing.T, compiler string, flags ...string) (dir string) {
	dir = openDir(t)
	sources, _ := filepath.Glob("testdata/programs/feedback/*.cc")
	succeed(t, command("", compiler, slices.Concat([]string{"-O2", "-g", "-Wl,--build-id,--emit-relocs", "-o", dir + "/app"}, flags, sources)...))
	succeed(t, command(dir, branchd, "run", "--exact", "-F=999", "-o", "one.pb.gz", "./app", "2000"))
	return dir
}

// callsIn adds up an fdata's edges to the starts of functions, as "caller callee".
func callsIn(t *testing.T, fdata string) map[string]int {
	calls := map[string]int{}
	for line := range strings.Lines(fdata) {
		f := strings.Fields(strings.ReplaceAll(line, ".cold/1", ""))
		count, err := strconv.Atoi(f[7])
		if check(t, err); f[5] == "0" {
			calls[f[1]+" "+f[4]] += count
		}
	}
	return calls
}

func TestBoltGetsEveryCallAndFindsNothingStale(t *testing.T) {
	for name, build := range map[string][]string{
		"gcc": {"g++"}, "gcc, not PIE": {"g++", "-fno-pie", "-no-pie"}, "clang": {"clang++-19"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := knownCalls(t, testenv.NeedProgram(t, build[0]), build[1:]...)
			succeed(t, command(dir, branchd, "report", "--format=bolt", "-o", "app.fdata", "one.pb.gz"))
			calls := callsIn(t, readFile(t, dir+"/app.fdata"))
			for call, want := range map[string]int{
				"steer north/1": 800, "steer east/1": 400, "steer south/1": 200, "steer west/1": 200, "steer rare": 200, "steer up/1": 200, "steer never/1": 0,
				"main twin/1": 2000, "other twin/2": 1000, "passer thrower": 2000, "passer later": 1996, "catcher survived": 1996, "catcher caught": 4,
				"through_pointer slow": 2000, "tail_call slow_too": 2000, "[unknown] main": 1,
			} {
				if calls[call] != want {
					t.Errorf("%s has %d calls, want %d, among %v", call, calls[call], want, calls)
				}
			}
			end := run(t, command(dir, llvm(t, "llvm-bolt"), "app", "-data=app.fdata", "-o", "faster", "-v=2", "-reorder-blocks=ext-tsp", "-split-functions", "-split-all-cold"))
			wantFit(t, end.stdout+end.stderr)
			wantText(t, succeed(t, command(dir, "./faster", "1000")), "250")
		})
	}
}

func TestSamplesInACounterThatKeepsTheFlagsHaveTheirCallers(t *testing.T) {
	samples := 0
	for _, stack := range storedProfile(t, knownCalls(t, testenv.NeedProgram(t, "g++"))+"/one.pb.gz").Samples.Stacks {
		if frames := stack.Locations[0].Frames; len(frames) > 0 && frames[0].Function == "slow" {
			if samples++; len(stack.Locations) < 3 || stack.Locations[1].Frames[0].Function != "through_pointer" {
				t.Fatalf("slow is called by %+v", stack.Locations[1].Frames)
			}
		}
	}
	if samples == 0 {
		t.Error("slow has no samples")
	}
}

func TestExportsAddUpOneBuildAndRefuseAnother(t *testing.T) {
	compiler := testenv.NeedProgram(t, "g++")
	dir, rebuilt := knownCalls(t, compiler, "-Wl,--build-id=0xaaaa"), knownCalls(t, compiler, "-O1", "-Wl,--build-id=0xbbbb")
	// Another host runs a stripped copy from another path, and a third the next release.
	succeed(t, command(dir, "strip", "-o", "deployed", "app"))
	succeed(t, command(dir, branchd, "run", "--exact", "-o", "two.pb.gz", "./deployed", "1000"))
	check(t, os.Rename(rebuilt+"/one.pb.gz", dir+"/next.pb.gz"))
	export := func(format string, args ...string) ending {
		return run(t, command(dir, branchd, append([]string{"report", "--format", format}, args...)...))
	}
	for _, choice := range [][]string{{"--binary", "./app"}, {"--binary", "aaaa"}, {"--binary", "deployed"}, nil} {
		end := export("bolt", append(choice, ".")...)
		if calls := callsIn(t, end.stdout); end.status != 0 || calls["steer north/1"] != 1200 {
			t.Errorf("with %q the calls are %v: %s", choice, calls, end.stderr)
		}
		wantText(t, end.stderr, "(build id aaaa)", "left out other builds", "(build id bbbb)")
	}

	writeFile(t, dir+"/app.txt", export("autofdo", "--binary", "./app", ".").stdout)
	if text := readFile(t, dir+"/app.txt"); !strings.Contains(text, ":15000\n") || strings.Contains(text, ":12000\n") {
		t.Errorf("count_down must run 15000 times, and its loop be no call:\n%s", text)
	}
	lines := succeed(t, command(dir, llvm(t, "llvm-profgen"), "--binary", "app", "--unsymbolized-profile", "app.txt", "--format=text", "--output=-"))
	for _, want := range []string{`(?m)^steer:\d+:3000$`, `(?m)^later:\d+:2994$`, `(?m)^ \d\S*: 1200 north:1200$`, `(?m)^ \d\S*: 2994 survived:2994$`, `(?m)^ 0\S*: 3000 slow:3000$`} {
		if !regexp.MustCompile(want).MatchString(lines) {
			t.Errorf("%s is not in:\n%s", want, lines)
		}
	}

	// The build is replaced where it ran.
	check(t, os.Rename(dir+"/app", rebuilt+"/kept"))
	check(t, os.Rename(rebuilt+"/app", dir+"/app"))
	for _, c := range []struct{ format, args, want string }{
		{"bolt", "--binary ./app one.pb.gz", `another build: "./app" (build id bbbb) is not`},
		{"autofdo", "--binary " + dir + "/app one.pb.gz", "another build"},
		{"autofdo", "one.pb.gz", "no copy of"},
		{"bolt", "two.pb.gz", "is stripped"},
		{"bolt", "--binary /bin/true one.pb.gz", "has nothing of"},
		{"bolt", "--binary ./absent one.pb.gz", "choose from"},
	} {
		if end := export(c.format, strings.Fields(c.args)...); end.status != 1 || end.stdout != "" || !strings.Contains(end.stderr, c.want) {
			t.Errorf("%s %s: got %+v, want %q", c.format, c.args, end, c.want)
		}
	}
	if end := export("bolt", "--symfs", rebuilt, "two.pb.gz"); callsIn(t, end.stdout)["steer north/1"] != 400 {
		t.Errorf("with --symfs: %+v", end)
	}
}

func TestExportTellsOfHotCodeWithoutCounts(t *testing.T) {
	dir := knownCalls(t, testenv.NeedProgram(t, "g++"))
	succeed(t, command(dir, branchd, "run", "--exact", "--exclude=slow", "-F=999", "-o=some.pb.gz", "./app", "2000"))
	for profile, want := range map[string]bool{"one.pb.gz": false, "some.pb.gz": true} {
		if notes := run(t, command(dir, branchd, "report", "--format=bolt", profile)).stderr; strings.Contains(notes, "will look cold") != want {
			t.Errorf("the notes on %s are %q", profile, notes)
		}
	}
}

func TestExportKnowsABuildWithoutAnIDByItsContent(t *testing.T) {
	dir := knownCalls(t, testenv.NeedProgram(t, "g++"), "-Wl,--build-id=none")
	wantText(t, succeed(t, command(dir, branchd, "report", "--format=bolt", "--binary=app", "one.pb.gz")), "north")
	writeFile(t, dir+"/app", readFile(t, dir+"/app")+"\n")
	wantText(t, run(t, command(dir, branchd, "report", "--format=bolt", "--binary=app", "one.pb.gz")).stderr, "another build")
}

func TestRustcTakesTheExport(t *testing.T) {
	dir, rustc := openDir(t), testenv.NeedProgram(t, "rustc")
	writeFile(t, dir+"/app.rs", "#[no_mangle]\n#[inline(never)]\npub fn step(n: u32) {\n    if n % 100 == 0 {\n        println!(\"{}\", n);\n    }\n}\n\nfn main() {\n    (0..3000).for_each(step)\n}\n")
	compile := func(more ...string) {
		succeed(t, withEnv(command(dir, rustc, append(strings.Fields("-O -C debuginfo=1 -Z debug-info-for-profiling app.rs"), more...)...), "RUSTC_BOOTSTRAP=1"))
	}
	compile()
	succeed(t, command(dir, branchd, "run", "--exact", "./app"))
	succeed(t, command(dir, branchd, "report", "--format=autofdo", "--binary=app", "-o=app.txt", "branchd.pb.gz"))
	succeed(t, command(dir, llvm(t, "llvm-profgen"), "--binary=app", "--unsymbolized-profile=app.txt", "--output=app.prof"))
	compile("-Z", "profile-sample-use=app.prof", "--emit=llvm-ir")
	// LLVM adds one to each count.
	wantText(t, readFile(t, dir+"/app.ll"), fmt.Sprintf(`"function_entry_count", i64 %d`, 3000+1))
}
