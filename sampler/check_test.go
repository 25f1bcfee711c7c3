package sampler

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRefusalNamesItsGate(t *testing.T) {
	daemon := rights{root: true, perfmon: true}
	for _, c := range []struct {
		name      string
		err       error
		paranoid  int
		own       rights
		want, not string
	}{
		{"a user on Debian", unix.EACCES, 3, rights{}, "paranoid is 3: run with sudo", "seccomp"},
		{"the daemon on Debian", unix.EACCES, 3, daemon, "paranoid is 3: set it to 2 on the host, or grant CAP_SYS_ADMIN", "seccomp"},
		{"the daemon on Ubuntu", unix.EACCES, 4, daemon, "paranoid is 4", "sudo"},
		{"a container", unix.EPERM, 2, rights{root: true}, "add CAP_PERFMON", "paranoid"},
		{"a container on Debian", unix.EPERM, 3, rights{root: true}, "refuses perf_event_open, and kernel.perf_event_paranoid is 3", "sudo"},
		{"the daemon under a filter", unix.EPERM, 2, daemon, "seccomp", "CAP_PERFMON"},
		{"root under SELinux", unix.EACCES, 3, rights{true, true, true}, "security policy", "paranoid"},
	} {
		cause, remedy := explainRefusal(c.err, c.paranoid, c.own)
		if text := cause + ": " + remedy; !strings.Contains(text, c.want) || strings.Contains(text, c.not) {
			t.Errorf("%s is told %q, want %q and not %q", c.name, text, c.want, c.not)
		}
	}
}

func TestDoctorReadsTheParanoidLevel(t *testing.T) {
	mockFolder(t, &sysctlFolder)("perf_event_paranoid", "3")
	replace(t, &perfEventOpen, func(*unix.PerfEventAttr, int, int, int, int) (int, error) { return -1, unix.EACCES })
	events := Probe()[2]
	if events.OK || strings.Contains(events.Detail, "paranoid is 3") == ownRights().admin {
		t.Errorf("with the rights %+v, doctor says %+v", ownRights(), events)
	}
}
