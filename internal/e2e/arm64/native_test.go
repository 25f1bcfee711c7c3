package arm64

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

func TestDoctorSaysWhatThereIs(t *testing.T) {
	s := begin(t, root)
	s.wantText(s.run(branchd, "--version"), "branchd")
	text := s.run(branchd, "doctor", s.start(filepath.Join(fixtures, "spin")).pid)
	s.wantText(text, "yes  eBPF", "yes  unwinding    in eBPF", "no   --exact", "no   Go ", "yes  samples      cpu-clock (eBPF)", "remedy: start Node with `branchd exec`\n")
	s.wantText(begin(t, nobody).run(branchd, "doctor"), "no   eBPF", "yes  unwinding    from a copy")
}

func TestRunGivesTheKernelsCPUTimeAndWholeStacks(t *testing.T) {
	asEachUser(t, func(s session) {
		s.run("sh", "-c", "head -c 1000000 /opt/js/node-20/bin/node >input")
		// The shell's second line is the time of its children.
		lines := strings.Split(s.run(branchd, "run", "-F", "499", "--", "bash", "-c", "xz -9 input; times"), "\n")
		user, system, _ := strings.Cut(lines[1], " ")
		var truth, sampled time.Duration
		for _, text := range []string{user, system} {
			part, err := time.ParseDuration(text)
			if truth += part; err != nil {
				s.Fatal(lines, err)
			}
		}
		p := s.profile("branchd.pb.gz")
		for _, stack := range p.Samples.Stacks {
			if stack.Task != nil && stack.Task.Process == "xz" || stack.Count == 0 {
				sampled += stack.CPU
			}
		}
		if s.Logf("sampled %v of %v", sampled, truth); sampled < truth*9/10 || sampled > truth*11/10 {
			s.Errorf("that is too far off; notes %q", p.Notes)
		}
		s.wantCallers(p, "lzma_code", `lzma_code (\[xz\+\w+] )+\S+ __libc_start_main \[xz\+\w+]$`, 100)
	})
}

// startRedis returns the pid of a server that is kept busy.
func (s session) startRedis() string {
	// Debian's redis-server is this program by another name.
	if err := os.Symlink("/usr/bin/redis-check-rdb", filepath.Join(s.dir, "redis-server")); err != nil {
		s.Fatal(err)
	}
	server := s.start("./redis-server", "--port", "0", "--unixsocket", "socket", "--save", "", "--ignore-warnings", "ARM64-COW-BUG")
	for !strings.Contains(s.line(server), "accept connections") {
		continue
	}
	testenv.Start(s, s.command("redis-benchmark", "-s", "socket", "-l", "-c", "2", "-P", "64", "-r", "10000", "-t", "zadd"))
	return server.pid
}

func (s session) wantRedis(p *branch.Profile) {
	s.Helper()
	s.wantWhole(p, 98)
	s.wantCallers(p, "zaddGenericCommand", `zaddGenericCommand call processCommand .*readQueryFromClient .* aeMain main \S+ __libc_start_main _start$`, 100)
}

func TestAttachToRedis(t *testing.T) {
	asEachUser(t, func(s session) {
		s.run(branchd, "attach", s.startRedis(), "-d", "6s")
		s.wantRedis(s.profile("branchd.pb.gz"))
	})
}

func TestServeWritesProfiles(t *testing.T) {
	asEachUser(t, func(s session) {
		testenv.Start(s, s.command(branchd, "serve", "--pid", s.startRedis(), "--window", "6s", "-F", "99", "--max-cpu", "100%", "--exact",
			"--state-dir", "state", "--socket", "off", "-o", "profiles"))
		var files []string
		s.await("a profile", func() bool {
			files, _ = filepath.Glob(filepath.Join(s.dir, "profiles/*/*.pb.gz")) // the pattern is sound
			return len(files) > 0
		})
		s.wantRedis(s.profile(strings.TrimPrefix(files[0], s.dir)))
	})
}

func TestCountsOfMachineCodeAreRefusedAndSamplesGoOn(t *testing.T) {
	s := begin(t, root)
	s.run("cp", "/bin/bash", "input")
	pid := s.startRedis()
	for _, words := range [][]string{
		{branchd, "attach", pid, "-d", "300ms", "-F", "499", "--exact"},
		{branchd, "attach", pid, "-d", "300ms", "-F", "499", "--probe"},
		{branchd, "run", "--exact", "-F", "499", "--", "xz", "-0", "input"},
	} {
		if text := s.run(words...); strings.Count(strings.Join(strings.Fields(text), " "), "only on amd64, not arm64") != 1 || strings.Contains(text, "--exact") {
			t.Errorf("%q does not just refuse to count:\n%s", words, text)
		}
		s.wantWhole(s.profile("branchd.pb.gz"), 90)
	}
}

func TestGoCountersAreRefusedAndSamplesGoOn(t *testing.T) {
	s := begin(t, root)
	output, err := s.command(branchd, "go", "build").CombinedOutput()
	if s.wantText(string(output), "counters exist only for linux/amd64, not linux/arm64"); err == nil || strings.Count(string(output), "\n") != 1 {
		t.Errorf("%v: %s", err, output)
	}
	text := s.run(branchd, "run", "--", "sh", "-c", fmt.Sprintf("go env GOFLAGS && %s/spin", fixtures))
	s.wantText(text, "-count=1 \n", "Go code was only sampled")
	p := s.profile("branchd.pb.gz")
	s.wantCallers(p, "main.frameless", `main.frameless main.framed main.inlined main.generic\S+ main.worker.work main.main runtime.main$`, 95)
}
