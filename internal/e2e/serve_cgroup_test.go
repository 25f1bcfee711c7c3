package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// The node is a pid namespace, whose first process stands for the host's init. As a pod does, the
// daemon has a cgroup namespace, mounts that show no more than that, and no CAP_SYS_ADMIN.
func TestServeSelectsCgroupsFromWithinAPod(t *testing.T) {
	testenv.NeedRoot(t)
	for kind, pattern := range map[string]string{"v2": `(?m)^\S+ (\S+) cgroup2 rw`, "v1": `(?m)^\S+ (\S+) cgroup rw\S*,(?:pids|name=systemd)\b`} {
		mount := regexp.MustCompile(pattern).FindStringSubmatch(readFile(t, "/proc/self/mounts"))
		if mount == nil && kind == "v2" {
			testenv.Missing(t, "needs a writable cgroup2")
		} else if mount != nil {
			t.Run(kind, func(t *testing.T) { selectFromWithinAPod(t, mount[1]) })
		}
	}
}

func selectFromWithinAPod(t *testing.T, hierarchy string) {
	top := fmt.Sprint("/branchd-pods-", os.Getpid())
	const own, other = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
	ownPod, otherPod := top+"/kubepods/pod"+own, top+"/kubepods/pod"+other
	for _, group := range []string{top, top + "/kubepods", top + "/shop.service", top + "/rest", ownPod, ownPod + "/branchd", ownPod + "/sidecar", otherPod} {
		check(t, os.Mkdir(hierarchy+group, 0o755))
		t.Cleanup(func() { eventually(t, "an empty cgroup", func() bool { return os.Remove(hierarchy+group) == nil }) })
	}
	const node = `mount --make-rprivate / && mount -t proc proc /proc || exit
		for group in $TARGETS; do sleep 600 & echo $! >"$0$group/cgroup.procs"; done
		sh -c 'echo $$ >"$0$POD/cgroup.procs" && exec unshare --cgroup --mount sh -c "umount -l $0 && exec \"\$@\"" - "$@"' "$0" "$@"; exit`
	dir := openDir(t)
	inner := confined(t, dir, daemonSetCapabilities(t), serveArgs(dir, "--no-counters", "--cgroup=kubepods*", "--cgroup", top+"/shop.service", "--cgroup=/sidecar")...)
	cmd := withEnv(exec.Command("sh", append([]string{"-c", node, hierarchy}, inner.Args...)...),
		"POD="+filepath.Join(ownPod, "branchd"), "TARGETS="+strings.Join([]string{otherPod, ownPod + "/sidecar", top + "/shop.service", top + "/rest"}, " "))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	d := startDaemon(t, dir, cmd)
	targets := d.targets()
	if len(targets) != 3 || targets[0].Labels["pod_uid"] != other || targets[1].Labels["pod_uid"] != own || targets[2].Labels["pod_uid"] != "" {
		t.Errorf("got %v", targets)
	}
	if log := d.log(); strings.Count(log, "selects nothing") != 1 || !strings.Contains(log, `selector="cgroup /sidecar"`) {
		t.Error("just /sidecar should be logged as selecting nothing")
	}
}
