package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

var (
	scriptFlips = flag.Int("flips", 20, "how often to switch JavaScript on and off under stress")

	everyRuntime = []string{"node-20", "node-22", "node-24", "node-26", "bun"}
	mainRuntimes = []string{"node-20", "node-26", "bun"}
)

func inRuntimes(t *testing.T, names []string, test func(t *testing.T, runtime string)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(t, testenv.JavaScript(t, name)) })
	}
}

func isBun(runtime string) bool { return filepath.Base(runtime) == "bun" }

// withOwnCache keeps what branchd writes for JavaScript out of the user's cache.
func withOwnCache(cmd *exec.Cmd) *exec.Cmd {
	return withEnv(cmd, "XDG_CACHE_HOME="+filepath.Join(sharedDir, "cache"))
}

// copyFixture returns a folder with a copy of one file.
func copyFixture(t *testing.T, file string) (dir, name string) {
	dir, name = openDir(t), filepath.Base(file)
	writeFile(t, filepath.Join(dir, name), readFile(t, file))
	return dir, name
}

func TestJavaScriptCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/js/*")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	inRuntimes(t, everyRuntime, func(t *testing.T, runtime string) {
		for _, file := range files {
			dir, name := copyFixture(t, file)
			on := run(t, withOwnCache(command(dir, branchd, "run", "--", runtime, name)))
			off := run(t, withOwnCache(command(dir, branchd, "exec", "--", runtime, name)))
			plain := ending{stdout: off.stdout} // Node cannot run all of TypeScript by itself
			if filepath.Ext(name) != ".ts" || isBun(runtime) {
				plain = run(t, command(dir, runtime, name))
			}
			if off != plain || on.stdout != plain.stdout || on.status != plain.status {
				t.Errorf("%s:\nplain %v\noff   %v\non    %v", name, plain, off, on)
			}
			wantCounts(t, readReport(t, filepath.Join(dir, "branchd.pb.gz")), name, readFile(t, file))
			if left, _ := os.ReadDir(dir); len(left) != 2 {
				t.Errorf("%s left %v", name, left)
			}
		}
	})
}

func newScriptService(t *testing.T, runtime string) *service {
	dir, name := copyFixture(t, "testdata/fixtures/service.cjs")
	return startService(t, withOwnCache(command(dir, branchd, "exec", "--", runtime, name)))
}

func TestJavaScriptWindows(t *testing.T) {
	inRuntimes(t, everyRuntime, func(t *testing.T, runtime string) {
		s := newScriptService(t, runtime)
		s.do("worker 4")
		for _, n := range []int{40, 20_000_000, 400} {
			s.do("work 20000000") // optimised while off
			w := s.attach()
			for _, verb := range []string{"work", "worker", "once", "once"} {
				s.do(fmt.Sprint(verb, " ", n))
			}
			wantMarked(t, w.interrupt(), 4*n)
			wantText(t, s.counters("status"), "are off (JavaScript, 1 file in 2 threads)")
		}
	})
}

func TestJavaScriptFlipsInAwkwardPlaces(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		s := newScriptService(t, runtime)
		s.do("stress")
		for range *scriptFlips {
			s.counters("on")
			s.counters("off")
		}
		s.do("work 4")
		eventually(t, "every thread to be off", func() bool { return !strings.Contains(s.counters("status"), "yet to switch") })
	})
}

func TestJavaScriptOverlapAndKill(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		s := newScriptService(t, runtime)
		first := s.attach()
		s.do("work 4")
		second := s.attach()
		s.do("work 40")
		wantMarked(t, first.interrupt(), 44)
		s.do("work 400")
		check(t, s.cmd.Process.Kill())
		wantMarked(t, second.finish(), 440)
	})
}

func TestJavaScriptCountsDoNotWrap(t *testing.T) {
	s := newScriptService(t, testenv.JavaScript(t, "node-26"))
	w := s.attach()
	s.do("work 4")
	// Reaching 2^32 would take seconds of every test run, so each counter is given a head start.
	s.do("ahead")
	s.do("work 8")
	if got, want := markedIn(t, w.interrupt()).String(), fmt.Sprint("if ", 1<<32+1, " ", 1<<32+5); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBusyJavaScript(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		s := newScriptService(t, runtime)
		release := filepath.Join(s.cmd.Dir, "release")
		s.do("spin 400 " + release)
		w := s.attach()
		if isBun(runtime) {
			wantText(t, s.counters("status"), "1 yet to switch")
		}
		writeFile(t, release, "")
		s.expect("ok")
		eventually(t, "the switch", func() bool { return !strings.Contains(s.counters("status"), "yet to switch") })
		s.do("work 40")
		report := w.interrupt()
		if !isBun(runtime) {
			wantMarked(t, report, 440)
			return
		}
		wantMarked(t, report, 40)
		wantText(t, strings.Join(report.Notes, "\n"), "late to switch on, so it was counted for")
	})
}

func TestJavaScriptThatCannotSwitchIsNotExact(t *testing.T) {
	s := newScriptService(t, testenv.JavaScript(t, "node-26"))
	s.do("freeze")
	w := s.attach()
	s.do("work 40")
	if d := markedIn(t, w.interrupt()); d.Evidence != "partial" {
		t.Errorf("got %s %v", d.Evidence, d)
	}
}

func TestProgramOutlivesItsRewriter(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir, name := copyFixture(t, "testdata/fixtures/service.cjs")
		own := filepath.Join(dir, "branchd")
		check(t, os.Link(branchd, own))
		// The first run fills the cache, so the second starts no rewriter.
		succeed(t, withOwnCache(command(dir, own, "exec", "--", runtime, name)))
		s := startService(t, withOwnCache(command(dir, own, "exec", "--", runtime, name)))
		check(t, os.Remove(own))
		late := filepath.Join(dir, "late.cjs")
		writeFile(t, late, "if (process) console.log('ok');")
		w := s.attach()
		s.do("load 0 " + late)
		s.expect("ok")
		s.do("work 40")
		wantMarked(t, w.interrupt(), 40)
		wantText(t, succeed(t, command("", branchd, "report", w.profile)), "late.cjs", "is gone")
	})
}

func TestHTTPServerUnderLoad(t *testing.T) {
	express := testenv.NodeModule(t, "express")
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir, name := copyFixture(t, "testdata/fixtures/server.cjs")
		s := startService(t, withOwnCache(command(dir, branchd, "exec", "--", runtime, name, express)))
		s.output.Scan()
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
		defer client.CloseIdleConnections()
		port := s.output.Text()
		get := func(path, want string) {
			response, err := client.Get("http://127.0.0.1:" + port + path)
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			if body, err := io.ReadAll(response.Body); err != nil || string(body) != want {
				t.Errorf("%s gave %q (%v), want %q", path, body, err, want)
			}
		}
		var clients sync.WaitGroup
		var stop atomic.Bool
		defer clients.Wait()
		defer stop.Store(true)
		for range 4 {
			clients.Go(func() {
				for n := 0; n < 100_000 && !stop.Load() && !t.Failed(); n++ {
					get("/load/10000", "50005000")
				}
			})
		}
		for round := 1; round <= 20; round++ {
			get("/marked/0", "quarter")
			w := s.attach()
			for n := range 4 * round {
				get(fmt.Sprint("/marked/", n), map[bool]string{true: "quarter", false: "other"}[n%4 == 0])
			}
			wantMarked(t, w.interrupt(), 4*round)
		}
	})
}
