package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// newProject returns a folder with the files, in which $JS stands for the runtime.
func newProject(t *testing.T, runtime string, files map[string]string) string {
	t.Helper()
	dir := openDir(t)
	writeFile(t, filepath.Join(dir, "package.json"), "{}")
	for name, text := range files {
		writeFile(t, filepath.Join(dir, name), strings.ReplaceAll(text, "$JS", runtime))
	}
	return dir
}

// runLikePlain runs a command plain and under `run --all`, and wants the same output.
func runLikePlain(t *testing.T, dir string, words ...string) {
	t.Helper()
	plain := succeed(t, command(dir, words[0], words[1:]...))
	if got := succeed(t, withOwnCache(command(dir, branchd, append([]string{"run", "--all", "--"}, words...)...))); got != plain {
		t.Errorf("%v printed\n%s\nand without branchd\n%s", words, got, plain)
	}
}

// wantCalls checks functions of the folder's profile, each against its calls and evidence, as in "2 exact".
func wantCalls(t *testing.T, dir string, want map[string]string) (notes string) {
	t.Helper()
	var report struct {
		Functions []struct {
			Function, Evidence string
			Calls              json.Number
		}
		Notes []string
	}
	check(t, json.Unmarshal([]byte(succeed(t, command(dir, branchd, "report", "--format", "json", "branchd.pb.gz"))), &report))
	got := map[string]string{}
	for _, f := range report.Functions {
		got[f.Function] = f.Calls.String() + " " + f.Evidence
	}
	notes = strings.Join(report.Notes, "\n")
	for name := range want {
		if got[name] != want[name] {
			t.Errorf("%s: got %q, want %q\n%s", name, got[name], want[name], notes)
		}
	}
	return notes
}

// library is a CommonJS file whose one function has that name.
func library(name string) string {
	return "function " + name + "(n) {\n  return n < 0 ? 'no " + name + "' : '" + name + "';\n}\nmodule.exports = " + name + ";\n"
}

func TestLoadingDependsOnNothingThatIsMocked(t *testing.T) {
	inRuntimes(t, []string{"node-20", "node-26"}, func(t *testing.T, runtime string) {
		dir := newProject(t, runtime, map[string]string{"one.js": library("one"), "two.js": library("two"), "three.js": library("three"), "main.js": `
const fs = require('node:fs'), Module = require('node:module');
const text = fs.readFileSync('one.js', 'utf8'), path = require.resolve('./one.js'), one = new Module(path);
const mocked = [process.binding('fs'), fs, require('node:child_process'), require('node:crypto'), JSON, String.prototype, Reflect]
  .flatMap((owner) => Object.entries(Object.getOwnPropertyDescriptors(owner))
    .filter(([, { value, writable }]) => writable && typeof value === 'function').map(([name, { value }]) => ({ owner, name, value })));
for (const { owner, name } of mocked) owner[name] = () => { throw new Error('mocked'); };
one._compile(text, path);
for (const { owner, name, value } of mocked) owner[name] = value;
console.log(one.exports(), require('./two.js')());

// The socket's number passes to a file of the program's.
for (const fd of fs.readdirSync('/proc/self/fd')) {
  if (fd > 2 && fs.existsSync('/proc/self/fd/' + fd) && fs.readlinkSync('/proc/self/fd/' + fd).startsWith('socket')) fs.closeSync(+fd);
}
const own = fs.openSync('own.txt', 'w+');
console.log(require('./three.js')(), fs.fstatSync(own).size);
`})
		for range 2 { // the second time from the cache
			runLikePlain(t, dir, runtime, "--no-deprecation", "main.js")
			wantCalls(t, dir, map[string]string{"one": "1 exact", "two": "1 exact", "three": "1 exact"})
		}
	})
}

func TestChildrenThatLoseTheirOptionsAreCounted(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir := newProject(t, runtime, map[string]string{
			"idle.js":  library("idle"),
			"bin/task": "#!$JS\nrequire('../task.js');",
			"task.js":  "function work() { console.log(/--no-warnings/.test(process.env.NODE_OPTIONS)); }\nwork();",
			// As a task runner that is no JavaScript does.
			"filter.sh": `exec env -i NODE_OPTIONS="$NODE_OPTIONS" BUN_OPTIONS="$BUN_OPTIONS" $JS task.js`,
			"main.js": `const { execSync, spawn, spawnSync } = require('node:child_process');
const stdio = 'inherit', env = { ...process.env, PATH: 'bin:' + process.env.PATH };
execSync('true && A=1 NODE_OPTIONS=--no-warnings BUN_OPTIONS=--smol task', { stdio, env });
execSync('export NODE_OPTIONS="--no-warnings --no-deprecation"; echo NODE_OPTIONS=1 "; NODE_OPTIONS=2"; $JS task.js', { stdio });
spawnSync('task', { stdio, env: { ...env, NODE_OPTIONS: '--no-warnings', BUN_OPTIONS: '' } });
spawnSync('sh', ['filter.sh'], { stdio });
if (globalThis.Bun) Bun.spawnSync([process.execPath, 'task.js'], { env: {}, stdout: stdio });
else spawnSync(process.execPath, ['task.js'], { env: {}, stdio });
spawn('sh', ['-c', "NODE_OPTIONS='--no-warnings' $JS task.js"], { stdio });
`})
		check(t, os.Chmod(filepath.Join(dir, "bin/task"), 0o755))
		runLikePlain(t, dir, runtime, "main.js")
		wantCalls(t, dir, map[string]string{"work": "6 exact", "idle": "0 exact"})
	})
}

func TestARuntimeWithoutThePreloadLeavesNoExactZeros(t *testing.T) {
	testenv.NeedRoot(t)
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir := newProject(t, runtime, map[string]string{
			"package.json": `{"scripts": {"hello": "echo hello"}}`, "lib.js": library("sign"), "use.js": "require('./lib.js')(1);",
			"main.js": "const child = require('node:child_process').fork('wait.js'); setTimeout(() => child.kill('SIGKILL'), 10);",
			"wait.js": "setInterval(() => {}, 1000);", "a.test.js": "require('node:test')('a', () => {});",
		})
		harmless := "$JS -v; $JS --test a.test.js; $JS --run hello"
		if isBun(runtime) {
			harmless = "$JS -v; $JS run hello; $JS build lib.js"
		}
		shell := func(script string) {
			succeed(t, withOwnCache(command(dir, branchd, "run", "--all", "--", "sh", "-c", strings.ReplaceAll(script, "$JS", runtime))))
		}
		shell(harmless + "; $JS main.js")
		wantCalls(t, dir, map[string]string{"sign": "0 exact"})
		shell("$JS -e 0; env -i $JS use.js")
		wantText(t, wantCalls(t, dir, map[string]string{"sign": "0 partial"}), "ran uncounted", "NODE_OPTIONS")
	})
}

func TestFilesThatGetPastTheLoaderHaveNoExactZeros(t *testing.T) {
	inRuntimes(t, everyRuntime, func(t *testing.T, runtime string) {
		files := map[string]string{"main.js": `const fs = require('node:fs'), vm = require('node:vm'), Module = require('node:module');
const read = (name) => fs.readFileSync(name + '.js', 'utf8');
setTimeout(require('./reader.js'));
vm.runInNewContext(read('nameless'), { module: {} });
new (require('node:worker_threads').Worker)(read('inWorker'), { eval: true });
require('./dist/node_modules/.cache/out.js');
new Function('module', read('constructed'))({});
(function (module) { const local = 1; console.log(eval(read('evaluated') + 'local')); })({});
if (globalThis.Bun) require('./hooked.js');
else {
  require('./rewired.js');
  const copy = new Module(require.resolve('./rewired.js'));
  copy._compile(read('rewired').replace('(n)', '(n, more)'), copy.id);
  copy.exports(1);
  const loose = new Module(require.resolve('./loosened.js')); // as rewire loads a file
  loose._compile(read('loosened').replace('const', 'let  '), loose.id);
  console.log(loose.exports(1));
}
if (Module.registerHooks && !globalThis.Bun) {
  Module.registerHooks({ load: (url, context, next) => url.endsWith('own.mjs') ? { format: 'module', source: fs.readFileSync('own.mjs'), shortCircuit: true } : next(url, context) });
}
import('./own.mjs');
`,
			"reader.js":                       "module.exports = () => require('node:fs').readFileSync('idle.js');",
			"own.mjs":                         "function own() {}\nown();",
			"plugin.js":                       `globalThis.Bun?.plugin({ name: 'own', setup: (b) => b.onLoad({ filter: /hooked/ }, () => ({ contents: 'export default 1' })) });`,
			"dist/node_modules/.cache/out.js": library("bundled"),
		}
		want := map[string]string{"idle": "0 exact", "own": "1 exact"}
		names := []string{"nameless", "inWorker", "bundled", "constructed", "evaluated", "rewired"}
		if isBun(runtime) {
			names = []string{"nameless", "inWorker", "hooked", "constructed", "evaluated"}
		} else {
			files["loosened.js"], want["loosened"] = "const k = 1; k++;\n"+library("loosened"), "1 exact"
		}
		for _, name := range names {
			files[name+".js"], want[name] = library(name), "0 partial"
		}
		files["idle.js"] = library("idle")
		dir := newProject(t, runtime, files)
		runLikePlain(t, dir, runtime, "--require", "./plugin.js", "main.js")
		wantText(t, wantCalls(t, dir, want), "may have run uncounted")
	})
}

func TestModulesThatViteEvaluatesAreCounted(t *testing.T) {
	modules := filepath.Dir(testenv.NodeModule(t, "vite"))
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir := newProject(t, runtime, map[string]string{
			"a lib.ts": "export function sign(n: number) {\n  return n < 0 ? -1 : 1;\n}\n",
			"main.mjs": `import { createServer } from 'vite';
const vite = await createServer({ cacheDir: '.vite', appType: 'custom', server: { middlewareMode: true, ws: false, watch: null } });
console.log((await vite.ssrLoadModule('/a lib.ts')).sign(1));
await vite.close();
`})
		check(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
		if got := succeed(t, withOwnCache(command(dir, branchd, "run", "--all", "--", runtime, "main.mjs"))); got != "1\n" {
			t.Errorf("got %q", got)
		}
		wantCalls(t, dir, map[string]string{"sign": "1 exact"})
	})
}

func TestJavaScriptIsCountedBehindAChangeOfUser(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "setpriv")
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir := newProject(t, runtime, map[string]string{"main.js": "function work() { console.log(process.getuid()); }\nwork();"})
		words := []string{"--", "setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups", inProject(t, dir, runtime), "main.js"}
		for _, verb := range []string{"exec", "run"} {
			cmd := withEnv(command(dir, branchd, append([]string{verb}, words...)...), "XDG_CACHE_HOME="+sharedDir, "PATH="+dir+":"+os.Getenv("PATH"))
			if got := succeed(t, cmd); got != "65534\n" {
				t.Errorf("under %s: got %q", verb, got)
			}
		}
		wantCalls(t, dir, map[string]string{"work": "1 exact"})
	})
}

func TestNodeKeepsTheOptionsFromItsFiles(t *testing.T) {
	inRuntimes(t, []string{"node-20", "node-26"}, func(t *testing.T, runtime string) {
		dir := newProject(t, runtime, map[string]string{
			"a b.js":           "function early() { globalThis.tracing = true; }\nearly();",
			"traced.js":        "globalThis.tracing = true;",
			"first.env":        "NODE_OPTIONS=--title=first",
			".env":             "# NODE_OPTIONS=--title=no\r\nNODE_OPTIONS='--require \"./a b.js\" --max-old-space-size=200'\r\n",
			"node.config.json": `{"nodeOptions": {"require": ["./traced.js"], "warnings": false, "max-http-header-size": 999}}`,
			"show.js": `console.log(globalThis.tracing, require('node:v8').getHeapStatistics().heap_size_limit < 500e6, require('node:http').maxHeaderSize,
  process.execArgv, process.argv.slice(2), /max-old/.test(process.env.NODE_OPTIONS), /header/.test(process.env.NODE_OPTIONS));
if (process.send) { require('node:fs').writeSync(4, 'through a pipe'); process.send('through the channel'); }`,
			"main.js": `const child = require('node:child_process').fork('show.js', ['', 'é'], { execArgv: ['--env-file=first.env', '--env-file', '.env'], stdio: [0, 1, 2, 'ipc', 'pipe'] });
const heard = [];
child.on('message', (text) => heard.push(text)).on('close', () => console.log(heard.sort())).stdio[4].on('data', (text) => heard.push(String(text)));`,
		})
		runLikePlain(t, dir, runtime, "main.js")
		wantCalls(t, dir, map[string]string{"early": "1 exact"})
		// The variable wins, even if it is empty.
		wantText(t, succeed(t, withEnv(withOwnCache(command(dir, branchd, "exec", "--", runtime, "--env-file=.env", "show.js")), "NODE_OPTIONS=")), "undefined false")
		if !strings.Contains(runtime, "node-20") {
			runLikePlain(t, dir, runtime, "--experimental-default-config-file", "show.js")
		}
	})
}

func TestAProgramCanLoadItsChildrensOptionsFromAFile(t *testing.T) {
	runtime := testenv.JavaScript(t, "node-26")
	dir := newProject(t, runtime, map[string]string{
		".env":     "NODE_OPTIONS=--title=mine\n",
		"child.js": "function work() { console.log(process.title === 'mine'); }\nwork();",
		"child.sh": "$JS child.js",
		"main.js": `const start = () => require('node:child_process').spawnSync('sh', ['child.sh'], { stdio: 'inherit' });
start();
process.loadEnvFile();
start();
for (const options of [{}, { env: process.env }, { execArgv: [] }]) new (require('node:worker_threads').Worker)('./child.js', options);
console.log(process.env.NODE_OPTIONS);`,
	})
	runLikePlain(t, dir, runtime, "main.js")
	wantCalls(t, dir, map[string]string{"work": "5 exact"})
}

func TestBunImportsScriptsAsItIsAsked(t *testing.T) {
	runtime := testenv.JavaScript(t, "bun")
	files := map[string]string{
		"bunfig.toml": "[loader]\n\".cts\" = \"text\"\n", "typed.ts": "export function sign(n: number) { return <number>(n < 0 ? -1 : 1); }",
		"view.tsx": "/** @jsxRuntime classic */\nexport function view(n: number) { return n ? 1 : <p />; }", "f.cts": library("f"),
		"main.ts": `import a from './a.js' with { type: 'text' };
import b from "./b.js" with { "type": "file" };
import e from './e.js?raw';
import f from './f.cts';
import code from './code.js';
import { textOf } from 'dep';
console.log(await textOf(import.meta.dir + '/g.js'));
const name = 'd';
console.log(a, b, e, f, code(1), (await import('./c.js', { with: { type: 'text' } })).default);
console.log((await import(['.', name + '.js'].join('/'), { with: { type: 'text' } })).default);
`,
		"node_modules/dep/index.js": "export const textOf = async (path) => (await import(path, { with: { type: 'text' } })).default;",
		"fresh.ts":                  "for (const n of [1, 2]) console.log((await import('./typed.ts?fresh=' + n)).sign(n), (await import('./view.tsx?from=a/b.js')).view(n));",
	}
	for _, name := range []string{"a", "b", "c", "d", "e", "g", "code"} {
		files[name+".js"] = library(name)
	}
	dir := newProject(t, runtime, files)
	runLikePlain(t, dir, runtime, "main.ts")
	wantCalls(t, dir, map[string]string{"code": "1 exact"})
	runLikePlain(t, dir, runtime, "fresh.ts")
	wantCalls(t, dir, map[string]string{"sign": "2 exact", "view": "2 exact"})
}

func TestAPreloadThatFailsHalfwayLeavesNoExactZeros(t *testing.T) {
	runtime := testenv.JavaScript(t, "node-26")
	dir := newProject(t, runtime, map[string]string{"lib.js": library("sign"), "node_modules/first.js": "Object.freeze(require('node:module').prototype);"})
	run(t, withOwnCache(command(dir, branchd, "run", "--all", "--", "sh", "-c", `NODE_OPTIONS="--require first $NODE_OPTIONS" `+runtime+` -e 'require("./lib.js")(1)'`)))
	wantText(t, wantCalls(t, dir, map[string]string{"sign": "0 partial"}), "preload failed")
}

func TestTemporaryScriptsAreNoPartOfAProjectsCoverage(t *testing.T) {
	runtime, temporary := testenv.JavaScript(t, "node-26"), openDir(t)
	dir := filepath.Join(temporary, "app")
	for name, text := range map[string]string{
		"app/package.json": "{}", "sibling/package.json": "{}", "sibling/lib.js": library("sibling"), "made/lib.js": library("made"),
		"app/main.js": "require('../sibling/lib.js')(1); require('../made/lib.js')(1);",
	} {
		writeFile(t, filepath.Join(temporary, name), text)
	}
	for flags, made := range map[string]string{"--all": "", "--all=false": "1 exact", "--all --include all": "1 exact"} {
		words := append(strings.Fields("run "+flags), "--", runtime, "main.js")
		succeed(t, withEnv(withOwnCache(command(dir, branchd, words...)), "TMPDIR="+temporary))
		wantCalls(t, dir, map[string]string{"sibling": "1 exact", "made": made})
	}
}
