package discover

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/testenv"
)

func TestCgroupLabels(t *testing.T) {
	id, uid := strings.Repeat("0a", 32), "2c48913c-b29f-11e7-9350-020968147796"
	escaped := strings.ReplaceAll(uid, "-", "_")
	inPod := map[string]string{"container": id, "pod_uid": uid}
	for path, want := range map[string]map[string]string{
		"/":                                     {},
		"/system.slice/shop.service":            {"unit": "shop.service"},
		"/system.slice/docker-" + id + ".scope": {"container": id},
		"/docker/" + id:                         {"container": id},
		"/machine.slice/libpod-" + id + ".scope/container":                                                                     {"container": id},
		"/kubepods/burstable/pod" + uid + "/" + id:                                                                             inPod,
		"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + escaped + ".slice/crio-" + id + ".scope":           inPod,
		"/../../kubepods-pod" + escaped + ".slice/cri-containerd-" + id + ".scope":                                             inPod,
		"/docker/" + strings.Repeat("f", 64) + "/kubelet.slice/kubelet-kubepods-pod" + escaped + ".slice:cri-containerd:" + id: inPod,
	} {
		if got := cgroupLabels([]string{path}); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		globs         func(string) []string
		pattern, path string
		want          bool
	}{
		{exeGlobs, "server", "/opt/bin/server", true},
		{exeGlobs, "server", "/server", true},
		{exeGlobs, "server", "/opt/server/other", false},
		{exeGlobs, "server", "/opt/myserver", false},
		{exeGlobs, "/opt/**/s*", "/opt/a/b/server", true},
		{exeGlobs, "/opt/[x]", "/opt/[x]", true},
		{exeGlobs, "*", "", false},
		{cgroupGlobs, "/a/b", "/a/b", true},
		{cgroupGlobs, "/a/b/", "/a/b/c/d", true},
		{cgroupGlobs, "/a/b", "/a/bc", false},
		{cgroupGlobs, "/b", "/a/b", false},
		{cgroupGlobs, "/", "/a", true},
		{cgroupGlobs, "/", "/", true},
		{cgroupGlobs, "/sys/fs/cgroup/a", "/a/b", true},
		{cgroupGlobs, "kubepods*", "/../../kubepods-besteffort.slice/x", true},
		{cgroupGlobs, `a\x2db.service`, `/system.slice/a\x2db.service`, true},
	} {
		if got := matches(c.globs(c.pattern), c.path); got != c.want {
			t.Errorf("%q on %q: got %v", c.pattern, c.path, got)
		}
	}
}

func TestScriptName(t *testing.T) {
	for line, want := range map[string]string{"node -r ./otel.js --x=a.js dist/api.mjs b.js": "api", "bun run shop.ts": "shop", "node": "", "node -p key.js": "", "node -e f() key.js": ""} {
		if got := scriptName(strings.Fields(line)); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestAPidMeansOneProcess(t *testing.T) {
	cmd := exec.Command("sleep", "100")
	cmd.Env = []string{"OTEL_SERVICE_NAME=\x1bnap\xff\n"}
	testenv.Start(t, cmd)
	pid := cmd.Process.Pid
	c := &config.Config{Host: "h", Rules: []config.Rule{{PIDs: []int{pid}, Exes: []string{"other"}}, {PIDs: []int{pid}}}}
	var s Scanner
	s.Configure(c)
	selected, err := s.Scan()
	// Its environment shows a moment after its exec.
	for try := 0; try < 1000 && len(selected) == 1 && selected[0].Labels[ServiceLabel] != "nap"; try++ {
		time.Sleep(5 * time.Millisecond)
		s.Forget(pid)
		selected, err = s.Scan()
	}
	if err != nil || len(selected) != 1 || selected[0].Labels[ServiceLabel] != "nap" {
		t.Fatalf("got %v, %v", selected, err)
	}

	// As if the pid had been named while an earlier process had it.
	earlier := ID{pid, selected[0].Started - 1}
	s.bound[pid] = earlier
	s.Configure(c)
	if selected, _ := s.Scan(); len(selected) > 0 {
		t.Errorf("a reused pid is selected: %v", selected[0])
	}
	if _, err := earlier.Open(); err == nil {
		t.Error("a reused pid was opened")
	}
}

func TestEachValueThatSelectsNothingIsNamed(t *testing.T) {
	cmd := exec.Command("sleep", "100")
	testenv.Start(t, cmd)
	pids := []int{cmd.Process.Pid}
	var s Scanner
	s.Configure(&config.Config{Rules: []config.Rule{
		{PIDs: pids, Exes: []string{"*", "slep"}},
		{PIDs: pids}, // an earlier rule names its process, but it is not wrong
		{PIDs: pids, Prepared: true},
	}})
	if selected, err := s.Scan(); err != nil || len(selected) != 1 {
		t.Fatalf("got %v, %v", selected, err)
	}
	want := []string{"exe slep, together with its rule's pid", fmt.Sprintf("pid %d, together with its rule's prepared", pids[0])}
	if got := s.Unmatched(); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestOwnHelpersAreNeverSelected(t *testing.T) {
	const variable = "DISCOVER_TEST_HELPER"
	if os.Getenv(variable) != "" {
		time.Sleep(time.Hour)
	}
	helper, other := exec.Command("/proc/self/exe", "-test.run="+t.Name()), exec.Command("sleep", "100")
	helper.Env = []string{variable + "=1"}
	testenv.Start(t, helper)
	testenv.Start(t, other) // a child too, as after `server & exec branchd serve`
	var s Scanner
	s.Configure(&config.Config{Rules: []config.Rule{{PIDs: []int{os.Getpid(), helper.Process.Pid, other.Process.Pid}}}})
	if selected, err := s.Scan(); err != nil || len(selected) != 1 || selected[0].PID != other.Process.Pid {
		t.Errorf("got %v, %v", selected, err)
	}
}
