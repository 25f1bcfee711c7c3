package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/internal/testenv"
)

// These stand for a status, in a receiver.
const hangsUp, neverAnswers = 1, 2

// A receiver keeps the pushes that it accepts. The one in internal/daemon/conformance is
// built on Pyroscope's own types, which take too long to compile for every run.
type receiver struct {
	*httptest.Server
	status   atomic.Int32
	mu       sync.Mutex
	profiles map[string][]byte // by id
}

func newReceiver(t *testing.T, status int32) *receiver {
	r := &receiver{profiles: map[string][]byte{}}
	r.status.Store(status)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var push struct {
			Series []struct {
				Samples []struct {
					RawProfile []byte
					ID         string
				}
			}
		}
		body, _ := io.ReadAll(request.Body)
		switch status := int(r.status.Load()); {
		case status == hangsUp || json.Unmarshal(body, &push) != nil:
			panic(http.ErrAbortHandler)
		case status == neverAnswers:
			<-request.Context().Done()
		case status != http.StatusOK:
			w.WriteHeader(status)
		default:
			r.mu.Lock()
			defer r.mu.Unlock()
			r.profiles[push.Series[0].Samples[0].ID] = push.Series[0].Samples[0].RawProfile
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// wantMarked checks the marked decision's count, over all that was accepted.
func (r *receiver) wantMarked(t *testing.T, n int64) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	var total int64
	for _, data := range r.profiles {
		p, err := profile.ParseData(data)
		check(t, err)
		column, err := p.SampleIndexByName("branches")
		check(t, err)
		for _, s := range p.Sample {
			if s.Value[column] > 0 && s.Location[1].Line[0].Function.Name == "main.marked" {
				total += s.Value[column]
			}
		}
	}
	if total != n {
		t.Errorf("%d pushes count %d decisions, not %d", len(r.profiles), total, n)
	}
}

// spoolWork has the target work, and waits until that is in the spool.
func (d *daemon) spoolWork(s *service, n int) {
	d.t.Helper()
	before := d.metric("branchd_spool_profiles")
	s.do(fmt.Sprint("work ", n))
	d.awaitMore("branchd_windows_total", 3)
	slowly(d.t, "the spool", func() bool { return d.metric("branchd_spool_profiles") > before })
}

func TestServePushOutlastsTrouble(t *testing.T) {
	s, r := newSmallService(t), newReceiver(t, hangsUp)
	dir := openDir(t)
	// Each daemon is killed with a receiver in another kind of trouble.
	troubles := []struct {
		status int32
		reason string
	}{{hangsUp, "network"}, {neverAnswers, "network"}, {429, "throttled"}, {500, "server"}, {401, "denied"}}
	for _, trouble := range troubles {
		r.status.Store(trouble.status)
		d := daemonIn(t, dir, "--pid", s.pid, "--push-url", r.URL, "--push-timeout=200ms", "--window=100ms")
		d.awaitTargets(true, s)
		d.spoolWork(s, 40)
		slowly(t, "a failure", func() bool { return d.metric(`branchd_push_failures_total{reason="`+trouble.reason+`"}`) > 0 })
		d.kill()
	}
	d := daemonIn(t, dir, "--pid", s.pid, "--push-url", r.URL)
	d.awaitTargets(true, s)
	r.status.Store(200)
	slowly(t, "the spool to empty", func() bool { return d.metric("branchd_spool_profiles") == 0 })
	s.do("work 4")
	d.stop()
	r.wantMarked(t, int64(40*len(troubles)+4))
	if left, _ := os.ReadDir(filepath.Join(dir, "state/spool")); len(left)+len(d.files("*")) > 0 {
		t.Errorf("left over: %v %v", left, d.files("*"))
	}
}

func TestServeOnAFullDisk(t *testing.T) {
	testenv.NeedRoot(t)
	s, r, dir := newSmallService(t), newReceiver(t, 503), openDir(t)
	state := filepath.Join(dir, "state")
	script := `mkdir state && mount -t tmpfs -o size=512k tmpfs state && exec "$@"`
	d := startDaemon(t, dir, command(dir, testenv.NeedProgram(t, "unshare"), append([]string{"--mount", "sh", "-c", script, "sh", branchd},
		serveArgs(dir, "--pid", s.pid, "--push-url", r.URL, "--output-dir", filepath.Join(state, "profiles"), "--window=100ms")...)...))
	d.awaitTargets(true, s)
	d.spoolWork(s, 40)

	filler := fmt.Sprintf("/proc/%d/root%s/filler", d.cmd.Process.Pid, state)
	if err := os.WriteFile(filler, make([]byte, 1<<20), 0o600); err == nil {
		t.Fatal("the disk is not full")
	}
	d.spoolWork(s, 400)
	d.awaitMore(`branchd_dropped_profiles_total{reason="disk"}`, 1) // the files, and not the pushes
	if log := d.log(); !strings.Contains(log, "cannot be written") || strings.Count(log, "cannot be written") > 2 {
		t.Errorf("the log should say so, and not for each window:\n%s", log)
	}
	check(t, os.Remove(filler))
	d.awaitMore("branchd_files_written_total", 1)
	r.status.Store(200)
	d.stop()
	r.wantMarked(t, 440)
}
