//go:build vm

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// These tests install the package and have systemd run it, and so are only for the guest of vm/run.

func systemctl(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(succeed(t, command("", "systemctl", append(args, "branchd.service")...)))
}

// installedDaemon follows the manual. The daemon that it returns has no command and no log file.
func installedDaemon(t *testing.T, settings string) *daemon {
	packages, _ := filepath.Glob("/vm/package/*.deb")
	if len(packages) != 1 {
		t.Fatalf("this is no guest of vm/run: it has the packages %q", packages)
	}
	// An empty database spares the guest the reading of the host's.
	dir := openDir(t)
	dpkg := func(args ...string) {
		succeed(t, command("", "dpkg", append([]string{"--admindir", dir}, args...)...))
	}
	dpkg("--install", packages[0])
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(run(t, command("", "journalctl", "--unit=branchd", "--output=cat")).stdout)
		}
		dpkg("--purge", "branchd")
		check(t, os.RemoveAll("/var/lib/branchd"))
	})
	const file = "/etc/branchd/serve.yaml"
	writeFile(t, file, readFile(t, file)+"scan-interval: 500ms\nmax-cpu: 1000%\nfrequency: 199\n"+settings)
	systemctl(t, "enable", "--now")
	check(t, os.Symlink("/run/branchd/branchd.sock", dir+"/socket"))
	check(t, os.Symlink("/var/lib/branchd", dir+"/state"))
	d := &daemon{t: t, dir: dir, client: clientOfSocket(dir + "/socket")}
	d.awaitHealth()
	return d
}

func (d *daemon) awaitHealth() {
	slowly(d.t, "the daemon to listen", func() bool { status, _ := d.call("GET /healthz"); return status == 200 })
}

func TestUnitProfilesAPreparedProgram(t *testing.T) {
	s := containedService(t)
	d := installedDaemon(t, "window: 10m\ntargets: [{prepared: true, pid: "+s.pid+"}]\n")
	pid, err := strconv.Atoi(systemctl(t, "show", "--value", "--property=MainPID"))
	check(t, err)
	wantCapabilities(t, pid, unitCapabilities(t))
	wantText(t, readFile(t, fmt.Sprintf("/proc/%d/status", pid)), "NoNewPrivs: 1", "Seccomp: 2")
	d.awaitTargets(true, s)
	s.do(fmt.Sprint("threads 1 ", deployedWork))
	systemctl(t, "stop")
	files := d.files("service")
	if len(files) != 1 {
		t.Fatalf("got the files %q, want one", files)
	}
	wantWholeProfile(t, s, files[0])
}

func TestUnitReloadsAndRecoversFromAKill(t *testing.T) {
	s := startService(t, asNobody(exec.Command(smallService(t))))
	d := installedDaemon(t, "")
	const file = "/etc/branchd/serve.yaml"
	idle := readFile(t, file)
	writeFile(t, file, idle+"targets: [{pid: "+s.pid+"}]\n")
	systemctl(t, "reload")
	d.awaitTargets(true, s)

	writeFile(t, file, idle)
	systemctl(t, "kill", "--signal=KILL") // the guard too
	slowly(t, "the next daemon to switch off", func() bool { return strings.Contains(s.counters("status"), "are off") })
	d.awaitHealth()
	if n := d.metric("branchd_recovered_targets_total"); n != 1 {
		t.Errorf("it recovered %v targets", n)
	}
	s.do("work 400")
}

func TestUnitCountsMachineCode(t *testing.T) {
	s, filtered := startService(t, asNobody(hostileCxx(t))), startService(t, hostileCxx(t, "seccomp-kill"))
	d := installedDaemon(t, fmt.Sprintf("exact: true\nburst: 20%%\nwindow: 2s\ntargets: [{pid: %s, service: plain}, {pid: %s, service: filtered}]\n", s.pid, filtered.pid))
	slowly(t, "three windows", func() bool {
		s.do("work 20000000")
		return len(d.files("plain")) >= 3 && len(d.files("filtered")) > 0
	})
	systemctl(t, "stop")
	wantAsItWas(t, s.cmd.Process.Pid)
	r := readExact(t, d.files("plain")...)
	r.wantBurstsOfWork(t)
	if r.Samples == 0 {
		t.Errorf("there are no samples; notes: %q", r.Notes)
	}

	// The unit has a filter of its own, so it cannot read this one, which would end the target.
	notes := readExact(t, d.files("filtered")...).Notes
	if !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "seccomp filter cannot be read") }) {
		t.Errorf("the notes are %q", notes)
	}
	filtered.do("work 4")
}
