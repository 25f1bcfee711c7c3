package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// spinSource uses a tenth of a second of CPU for each line of its input.
const spinSource = `#include <stdio.h>
#include <time.h>
static void confidential(void) { for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) for (volatile int i = 0; i < 100000; i++); }
int main(void) { char line[99]; setbuf(stdout, 0); for (puts("ready"); fgets(line, 99, stdin); puts("ok")) confidential(); }
`

// scrapeAs returns, unzipped, all that came since the caller's last scrape.
func (d *daemon) scrapeAs(caller syscall.Credential, pid string) string {
	curl := command("/", testenv.NeedProgram(d.t, "curl"), "-sSf", "--noproxy", "*", "--unix-socket", filepath.Join(d.dir, "socket"),
		"http://localhost/debug/pprof/profile?seconds=0.1&scraper=same&pid="+pid)
	curl.SysProcAttr = &syscall.SysProcAttr{Credential: &caller}
	gunzip := exec.Command("gzip", "-d")
	gunzip.Stdin = strings.NewReader(succeed(d.t, curl))
	return succeed(d.t, gunzip)
}

// wantNamesOnlyFor has root, a member of a group, and a user outside it profile a process
// of that user, in this order. The file with the name is in a folder of that group.
func wantNamesOnlyFor(t *testing.T, s *service, folder string, counting bool) {
	const group = nobody - 1
	check(t, os.Chown(folder, 0, group))
	check(t, os.Chmod(folder, 0o750))
	dir := openDir(t)
	d := startDaemon(t, dir, confined(t, dir, daemonSetCapabilities(t), serveArgs(dir, "--pid", s.pid, "--scrape-only", "-F=499")...))
	d.awaitTargets(counting, s)
	for _, c := range []struct {
		caller syscall.Credential
		named  bool
	}{{syscall.Credential{}, true}, {syscall.Credential{Uid: nobody, Gid: nobody, Groups: []uint32{group}}, true}, {syscall.Credential{Uid: nobody, Gid: nobody}, false}} {
		d.scrapeAs(c.caller, s.pid)
		s.do("spin")
		if answer := d.scrapeAs(c.caller, s.pid); strings.Contains(answer, "confidential") != c.named || !strings.Contains(answer, "spin") {
			t.Errorf("%+v: got %.1000q", c, answer)
		}
	}
}

func TestServeReadsDebugFilesAsTheCaller(t *testing.T) {
	testenv.NeedProgram(t, "gcc")
	dir := openDir(t)
	writeFile(t, dir+"/spin.c", spinSource)
	succeed(t, command(dir, "sh", "-c", `gcc -g -o spin spin.c && mkdir .debug && objcopy --only-keep-debug spin .debug/names &&
		objcopy --strip-all --add-gnu-debuglink=.debug/names spin && chmod a+rx spin .debug/names`))
	testenv.NeedRoot(t)
	wantNamesOnlyFor(t, startService(t, asNobody(exec.Command(dir+"/spin"))), dir+"/.debug", false)
}

func TestServeReadsSourceMapsAsTheCaller(t *testing.T) {
	testenv.NeedRoot(t)
	node, dir := ownCopy(t, testenv.JavaScript(t, "node-26"), "node"), openDir(t)
	writeFile(t, dir+"/maps/spin.js.map", `{"version":3,"sources":["confidential.ts"],"names":[],"mappings":"AAAA;AACA;AACA;AACA"}`)
	writeFile(t, dir+"/spin.js", `function spin() {
for (let i = 0, sum = 0; i < 5e7; i++) sum += Math.sqrt(i);
}
process.stdin.on('data', () => { spin(); console.log('ok'); }); console.log('ready');
//# sourceMappingURL=maps/spin.js.map
`)
	check(t, os.Chmod(dir+"/maps", 0o750))
	s := startService(t, asNobody(withEnv(command(dir, branchd, "exec", "--", node, "spin.js"), "XDG_CACHE_HOME="+dir, "HOME="+dir)))
	wantNamesOnlyFor(t, s, dir+"/maps", true)
}

func TestServeTellsOfWhatItLacks(t *testing.T) {
	s, dir := startService(t, asNobody(exec.Command(smallService(t)))), openDir(t)
	d := startDaemon(t, dir, confined(t, dir, []string{"BPF", "PERFMON"}, serveArgs(dir, "--pid", s.pid, "--pid", fmt.Sprint(1<<22))...))
	d.awaitMore(`branchd_incomplete_windows_total{reason="counts_missing"}`, 3)
	if n := d.metric("branchd_unmatched_selectors"); n != 1 {
		t.Errorf("%v selectors select nothing", n)
	}
	for _, once := range []string{"reason=counts_missing", `selector="pid 4194304"`} {
		if n := strings.Count(d.log(), once); n != 1 {
			t.Errorf("%s is logged %d times", once, n)
		}
	}
}

func TestServeNeverSelectsItsHelpers(t *testing.T) {
	program := ownCopy(t, smallService(t), "shop")
	s, dir, own := startService(t, exec.Command(program)), openDir(t), ownCopy(t, branchd, "branchd")
	d := startDaemon(t, dir, command(dir, own, serveArgs(dir, "--exe", program, "--exe", own)...))
	d.awaitTargets(true, s)
	d.awaitMore("branchd_windows_total", 3) // several scans, with the guard running
	children := childrenOf(t, fmt.Sprint(d.cmd.Process.Pid))
	if n := strings.Count(d.log(), "msg=profiling"); n != 1 || len(children) == 0 {
		t.Errorf("%d processes were selected, and the daemon has the children %v", n, children)
	}
}
