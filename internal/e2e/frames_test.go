package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/pprofexport"
)

var everyNode = []string{"node-20", "node-22", "node-24", "node-26"}

// The tests find a line by the comment at its end.
const (
	burnerMain = `const { burn } = require("./lib dir/burn.js");
const { Worker, isMainThread } = require("node:worker_threads");

function choose(i) { // choose
  if (i % 4 === 0) {
    return burn(20000) + 1; // rare
  } else {
    return burn(20000) + 2; // common
  }
}

function spend(ms) {
  const used = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1000;
  let sum = 0;
  for (const end = used() + ms; used() < end; ) {
    for (let i = 0; i < 16; i++) sum += choose(i); // spend
  }
  return sum;
}

const report = () => console.log("done");
if (!isMainThread || process.argv[2] === "once") {
  spend(400);
} else {
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    if (line === "worker") new Worker(__filename).on("exit", report);
    else setImmediate(report, line === "collect" ? gc() : spend(Number(line)));
  });
}
`
	burnerLibrary = `// This line has a character of two UTF-16 units: 𝄞

exports.burn = function burn(n) { // burn
  let s = 1;
  for (let i = 0; i < n; i++) s = (((s * 31 + i) % 1000003) * 7 + i) % 1009; // hot
  return s;
};
`
)

func lineOf(text, mark string) int {
	return 1 + strings.Count(text[:strings.Index(text, "// "+mark+"\n")], "\n")
}

// A burner spends its time in burn, three quarters of it under the else of choose.
type burner struct {
	*testing.T
	dir    string
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

func newBurner(t *testing.T) *burner {
	b := &burner{T: t, dir: openDir(t)}
	writeFile(t, filepath.Join(b.dir, "main.js"), burnerMain)
	writeFile(t, filepath.Join(b.dir, "lib dir/burn.js"), burnerLibrary)
	return b
}

func (b *burner) command(name string, args ...string) *exec.Cmd {
	return withEnv(command(b.dir, name, args...), "XDG_CACHE_HOME="+filepath.Join(b.dir, "cache"))
}

// start returns once its code is compiled, so that any attachment comes late.
func (b *burner) start(name string, args ...string) {
	b.cmd = b.command(name, append(args, "main.js")...)
	input, err := b.cmd.StdinPipe()
	check(b.T, err)
	output, err := b.cmd.StdoutPipe()
	check(b.T, err)
	b.input, b.output, b.cmd.Stderr = input, bufio.NewReader(output), os.Stderr
	testenv.Start(b.T, b.cmd)
	b.do("100")
}

func (b *burner) do(line string) {
	b.Helper()
	fmt.Fprintln(b.input, line)
	_, err := b.output.ReadString('\n')
	check(b.T, err)
}

// attach returns the function that ends the window.
func (b *burner) attach(flags ...string) func() *branch.Profile {
	b.Helper()
	testenv.NeedRoot(b.T)
	pid, profile := fmt.Sprint(b.cmd.Process.Pid), filepath.Join(openDir(b.T), "out.pb.gz")
	cmd := b.command(branchd, append([]string{"attach", pid, "-d", "5m", "-F", "499", "-o", profile}, flags...)...)
	wait := begin(b.T, cmd)
	counting := !slices.Contains(flags, "--no-counters")
	eventually(b.T, "the window", func() bool {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", cmd.Process.Pid))
		events, leased := 0, false
		for _, file := range files {
			link, _ := os.Readlink(file)
			info, _ := os.ReadFile(strings.Replace(file, "/fd/", "/fdinfo/", 1))
			events += strings.Count(link, "perf_event")
			leased = leased || strings.Contains(string(info), " READ ")
		}
		return leased || !counting && events > runtime.NumCPU()+2 // more than the rings take
	})
	if counting {
		wantText(b.T, succeed(b.T, b.command(branchd, "counters", "status", pid)), "are on")
	}
	return func() *branch.Profile {
		b.Helper()
		_ = cmd.Process.Signal(os.Interrupt) // it ends by itself if the process does
		if end := wait(); end.status != 0 {
			b.Fatalf("attach: %v", end)
		}
		return readProfile(b.T, profile)
	}
}

func (b *burner) run(args ...string) *branch.Profile {
	b.Helper()
	succeed(b.T, b.command(branchd, append([]string{"run", "-F", "499", "--"}, args...)...))
	return readProfile(b.T, filepath.Join(b.dir, "branchd.pb.gz"))
}

func readProfile(t *testing.T, path string) *branch.Profile {
	t.Helper()
	p, err := pprofexport.Read(strings.NewReader(readFile(t, path)))
	check(t, err)
	return p
}

// timeUnder sums the stacks that have these frames in a row, leaf first. What a wanted frame leaves zero matches anything.
func timeUnder(p *branch.Profile, want ...branch.Frame) (total time.Duration) {
	matches := func(got, want branch.Frame) bool {
		return got.Function == want.Function && (want.File == "" || got.File == want.File) &&
			(want.Line == 0 || got.Line == want.Line) && (want.StartLine == 0 || got.StartLine == want.StartLine)
	}
	for _, stack := range p.Samples.Stacks {
		frames := framesOf(stack)
		for i := 0; i+len(want) <= len(frames); i++ {
			if slices.EqualFunc(frames[i:i+len(want)], want, matches) {
				total += stack.CPU
				break
			}
		}
	}
	return total
}

func framesOf(stack branch.Stack) (frames []branch.Frame) {
	for _, location := range stack.Locations {
		frames = append(frames, location.Frames...)
	}
	return frames
}

func describe(p *branch.Profile) string {
	times := map[string]time.Duration{}
	for _, stack := range p.Samples.Stacks {
		frames := framesOf(stack)
		times[fmt.Sprint(frames[:min(len(frames), 4)])] += stack.CPU
	}
	text := fmt.Sprintf("notes: %q\n", p.Notes)
	for stack, cpu := range times {
		if cpu >= 8*time.Millisecond {
			text += fmt.Sprintln(cpu, stack)
		}
	}
	return text
}

// wantLines checks a profile in which the burner spent 400 ms or more, some of that in V8's other threads.
func (b *burner) wantLines(p *branch.Profile) {
	b.Helper()
	b.wantNoCountingFrame(p)
	frame := func(function, file, text, mark string) branch.Frame {
		return branch.Frame{Function: function, File: filepath.Join(b.dir, file), Line: lineOf(text, mark), StartLine: lineOf(text, function)}
	}
	hot := frame("burn", "lib dir/burn.js", burnerLibrary, "hot")
	spend := branch.Frame{Function: "spend", Line: lineOf(burnerMain, "spend")}
	rare := timeUnder(p, hot, frame("choose", "main.js", burnerMain, "rare"), spend)
	common := timeUnder(p, hot, frame("choose", "main.js", burnerMain, "common"), spend)
	if all := timeUnder(p, branch.Frame{Function: "spend"}); all < 150*time.Millisecond || rare+common < all*7/10 || rare == 0 || common <= rare {
		b.Fatalf("%v and %v on the hot line, of %v\n%s", rare, common, all, describe(p))
	}
	for _, file := range p.Files {
		for _, f := range file.Functions {
			if f.Name == "choose" {
				if o := f.Decisions[0].Outcomes; o[0].CPU < rare || o[1].CPU < common || o[0].CPU+o[1].CPU > f.CPU {
					b.Errorf("the outcomes have %v and %v, but the stacks %v and %v", o[0].CPU, o[1].CPU, rare, common)
				}
				return
			}
		}
	}
	b.Errorf("choose has no counts; notes %q", p.Notes)
}

// wantNoCountingFrame looks for the function that burn's sites call, which takes much of the time
// where it is not inlined. It is also known by its file, as stacks hide it by name alone.
func (b *burner) wantNoCountingFrame(p *branch.Profile) {
	b.Helper()
	for _, stack := range p.Samples.Stacks {
		frames := framesOf(stack)
		for i, frame := range frames {
			fromBurn := i+1 < len(frames) && frames[i+1].Function == "burn"
			if strings.Contains(frame.Function, "_branchd_count") || fromBurn && filepath.Base(frame.File) == "counters.cjs" {
				b.Fatalf("a stack shows the counting function: %v", frames[:min(len(frames), i+2)])
			}
		}
	}
}

func (b *burner) wantName(p *branch.Profile, want branch.Frame) {
	b.Helper()
	if got := timeUnder(p, want); got < 100*time.Millisecond {
		b.Errorf("%v in %v\n%s", got, want, describe(p))
	}
}

func TestJavaScriptFramesInEachTier(t *testing.T) {
	tiers := map[string][]string{
		"optimised":   nil,
		"interpreted": {"--no-opt", "--no-maglev", "--no-sparkplug"},
		"baseline":    {"--max-optimized-bytecode-size=0", "--no-opt", "--no-maglev", "--always-sparkplug"},
	}
	inRuntimes(t, everyNode, func(t *testing.T, node string) {
		for tier, flags := range tiers {
			t.Run(tier, func(t *testing.T) {
				b := newBurner(t)
				b.start(branchd, append([]string{"exec", "--", node}, flags...)...)
				end := b.attach()
				b.do("400")
				b.wantLines(end())
			})
		}
	})
}

func TestJavaScriptFramesAcrossWindows(t *testing.T) {
	inRuntimes(t, []string{"node-20", "node-26"}, func(t *testing.T, node string) {
		b := newBurner(t)
		b.start(branchd, "exec", "--", node, "--expose-gc", "--stress-compaction")
		b.attach()()

		endFirst := b.attach()
		b.do("200")
		b.do("collect") // which moves code
		endSecond := b.attach()
		b.do("200")
		b.wantLines(endFirst())
		b.do("collect")
		b.do("200")
		b.wantLines(endSecond())

		end := b.attach()
		b.do("worker")
		if maps := readFile(t, fmt.Sprintf("/proc/%d/maps", b.cmd.Process.Pid)); strings.Count(maps, "branchd-names") != 2 {
			t.Errorf("want one log and its marker:\n%s", maps)
		}
		check(t, b.cmd.Process.Kill())
		b.wantLines(end())
	})
}

func TestJavaScriptFramesUnderRun(t *testing.T) {
	inRuntimes(t, []string{"node-22", "node-24"}, func(t *testing.T, node string) {
		b := newBurner(t)
		b.wantLines(b.run(node, "--jitless", "main.js", "once"))
		p := b.run("sh", "-c", `"$0" main.js once; true`, node)
		b.wantLines(p)
		for _, stack := range p.Samples.Stacks {
			for _, frame := range framesOf(stack) {
				if strings.Contains(frame.Function, "branchd/engine/js") || strings.HasPrefix(frame.Function, "Builtins_JSEntry") && len(stack.Locations) > 1 {
					t.Fatalf("a stack shows %s", frame.Function)
				}
			}
		}
	})
}

func TestCompiledJavaScriptFramesAreInTheOriginal(t *testing.T) {
	b := newBurner(t)
	for name, text := range map[string]string{"main.js": burnerMain, "lib dir/burn.js": burnerLibrary} {
		result := api.Transform(text, api.TransformOptions{
			Sourcemap: api.SourceMapInline, Sourcefile: filepath.Join(b.dir, name), Banner: "// which\n// moves lines",
		})
		writeFile(t, filepath.Join(b.dir, "dist", name), string(result.Code))
	}
	b.wantLines(b.run(testenv.JavaScript(t, "node-26"), "dist/main.js", "once"))
}

func TestTransformedJavaScriptHasNoLines(t *testing.T) {
	b := newBurner(t)
	writeFile(t, filepath.Join(b.dir, "shift.js"), `const compile = module.constructor.prototype._compile;
module.constructor.prototype._compile = function (code, file) {
  return compile.call(this, file.endsWith("burn.js") ? '"use strict";\n' + code : code, file);
};`)
	p := b.run(testenv.JavaScript(t, "node-26"), "-r", "./shift.js", "main.js", "once")
	b.wantName(p, branch.Frame{Function: "burn", File: filepath.Join(b.dir, "lib dir/burn.js")})
	for _, stack := range p.Samples.Stacks {
		for _, frame := range framesOf(stack) {
			if frame.Function == "burn" && frame.Line+frame.StartLine != 0 {
				t.Fatalf("%v has a line", frame)
			}
		}
	}
	wantText(t, p.Notes.String(), "transformed in memory")
}

// runUnseen has branchd suspended for all of a script's life, as it may in effect be on a busy machine.
func (b *burner) runUnseen(program, script string) *branch.Profile {
	b.Helper()
	b.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	return b.run("sh", "-c", "kill -STOP $PPID; "+script+"; kill -CONT $PPID")
}

func TestShortLivedJavaScriptKeepsItsNames(t *testing.T) {
	t.Setenv("BUN_JSC_maximumInliningDepth", "1")
	inRuntimes(t, []string{"node-24", "bun"}, func(t *testing.T, program string) {
		b := newBurner(t)
		writeFile(t, filepath.Join(b.dir, "short.js"), `const { burn } = require("./lib dir/burn.js");
for (let i = 0; i < 500; i++) burn(20000);`)
		p := b.runUnseen(program, filepath.Base(program)+" short.js")
		if timeUnder(p, branch.Frame{Function: "burn"}) == 0 || strings.Contains(p.Notes.String(), "JIT code") {
			t.Errorf("burn has no name\n%s", describe(p))
		}
	})
}

func TestLostJavaScriptNamesAreNoted(t *testing.T) {
	p := newBurner(t).runUnseen(testenv.JavaScript(t, "bun"), "BRANCHD_RUN_JS=nowhere bun main.js once")
	wantText(t, p.Notes.String(), "was gone with its process")
}

func TestBunFrames(t *testing.T) {
	bun := testenv.JavaScript(t, "bun")
	// Or burn's time would go to the callers that it is inlined into.
	t.Setenv("BUN_JSC_maximumInliningDepth", "1")
	b := newBurner(t)
	b.wantName(b.run(bun, "main.js", "once"), branch.Frame{Function: "burn"})

	writeFile(t, filepath.Join(b.dir, "start.sh"), "set -e\ncd .\nexec \"$@\"")
	b.start(branchd, "exec", "--", "sh", "start.sh", bun)
	end := b.attach("--no-counters")
	b.do("400")
	check(t, b.cmd.Process.Kill())
	b.wantName(end(), branch.Frame{Function: "burn"})
	check(t, filepath.WalkDir(b.dir, func(path string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(path, ".dump") {
			t.Errorf("%s was left", path)
		}
		return err
	}))
}

func TestFramesOfUnpreparedNode(t *testing.T) {
	node := testenv.JavaScript(t, "node-24")
	for _, flag := range []string{"--perf-basic-prof", "--perf-prof", "--no-warnings"} {
		t.Run(flag, func(t *testing.T) {
			b := newBurner(t)
			b.start(node, flag, "--no-turbo-inlining", "--no-maglev-inlining")
			defer os.Remove(fmt.Sprintf("/tmp/perf-%d.map", b.cmd.Process.Pid))
			end := b.attach("--no-counters")
			b.do("400")
			check(t, b.input.(io.Closer).Close()) // Node flushes its jitdump as it ends
			check(t, b.cmd.Wait())
			if p := end(); flag == "--no-warnings" {
				b.wantName(p, branch.Frame{Function: "[JIT code]"})
				wantText(t, p.Notes.String(), "JIT code has no names", "branchd exec")
			} else {
				b.wantName(p, branch.Frame{Function: "burn", File: filepath.Join(b.dir, "lib dir/burn.js"), StartLine: lineOf(burnerLibrary, "burn")})
			}
		})
	}
}
