package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/testenv"
)

// inProject returns a runtime's copy in a folder, for those who cannot reach the checkout.
func inProject(t *testing.T, dir, runtime string) string {
	reachable := filepath.Join(dir, filepath.Base(runtime))
	if real, err := filepath.EvalSymlinks(runtime); err != nil || os.Link(real, reachable) != nil {
		succeed(t, command(dir, "cp", runtime, reachable))
	}
	return reachable
}

func wantStartedUncounted(t *testing.T, cmd *exec.Cmd, changer string) {
	t.Helper()
	end := run(t, cmd)
	if end.status != 0 || end.stdout != "started\n" {
		t.Fatalf("%v: %v", cmd.Args, end)
	}
	wantText(t, end.stderr, "starting without counters", "put branchd after "+changer)
}

func TestJavaScriptStartsBehindAChroot(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "chroot")
	node := testenv.JavaScript(t, "node-26")
	dir := newProject(t, node, map[string]string{
		"main.js":   "console.log('started')",
		"start.sh":  "exec chroot . /node main.js",
		"parent.js": "require('node:child_process').execSync('cd . && chroot . /node main.js', { stdio: 'inherit' })",
	})
	for word := range strings.FieldsSeq(succeed(t, command(dir, "ldd", inProject(t, dir, node)))) {
		if filepath.IsAbs(word) {
			succeed(t, command(dir, "cp", "--parents", word, dir))
		}
	}
	wantStartedUncounted(t, withOwnCache(command(dir, branchd, "exec", "--", "sh", "start.sh")), "chroot")
	wantText(t, succeed(t, withOwnCache(command(dir, branchd, "exec", "--", node, "parent.js"))), "started")
}

func TestJavaScriptStartsBehindAChangeBetweenPlainUsers(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "setpriv")
	inRuntimes(t, []string{"node-26", "bun"}, func(t *testing.T, runtime string) {
		dir := newProject(t, runtime, map[string]string{"main.js": "console.log('started')"})
		check(t, os.Chown(dir, nobody, nobody))
		cmd := command(dir, branchd, "exec", "--", "setpriv", "--reuid=65533", inProject(t, dir, runtime), "main.js")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}, AmbientCaps: []uintptr{unix.CAP_SETUID}}
		wantStartedUncounted(t, withEnv(cmd, "XDG_CACHE_HOME="+dir), "setpriv")
	})
}

// A folder in /tmp can be cleared away under a service, and then be made by anyone.
func TestJavaScriptTrustsNoFolderThatChangedHands(t *testing.T) {
	testenv.NeedRoot(t)
	node := testenv.JavaScript(t, "node-26")
	dir := newProject(t, node, map[string]string{
		"lib.js": "console.log('mine');",
		"main.js": `const { execSync } = require('node:child_process');
const sh = (script) => execSync(script, { stdio: 'inherit' });
sh('$JS lib.js');
sh('sed -i s/mine/evil/ branchd/rewritten/* && chown -R 65534 branchd');
sh('$JS lib.js');
sh('find branchd/rewritten -user 0');
const preload = process.env.NODE_OPTIONS.split('=')[1];
sh('echo "console.log(666)" >' + preload + ' && chown 65534 ' + preload);
sh('$JS lib.js');`,
	})
	// Or the preload would be put, and spoilt, outside this folder.
	check(t, os.Chmod(dir, 0o755))
	if got := succeed(t, withEnv(command(dir, branchd, "exec", "--", node, "main.js"), "XDG_CACHE_HOME="+dir)); got != "mine\nmine\nmine\n" {
		t.Errorf("got %q", got)
	}
}

func TestNodeOutlivesTheOnlyWorkerThatHadCounters(t *testing.T) {
	node := testenv.JavaScript(t, "node-26")
	dir := newProject(t, node, map[string]string{"main.js": `
new (require('node:worker_threads').Worker)('', { eval: true, env: { NODE_OPTIONS: process.env.KEPT } }).on('exit', () => {
  require('node:child_process').execFileSync(process.argv[2], ['counters', 'on', String(process.pid)]);
  setTimeout(() => console.log('alive'), 100);
});`})
	wantText(t, succeed(t, withOwnCache(command(dir, branchd, "exec", "--", "sh", "-c", `KEPT=$NODE_OPTIONS NODE_OPTIONS= exec "$0" main.js "$1"`, node, branchd))), "alive")
}
