package pyroscope

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/export/encoded"
	"github.com/branchd/branchd/internal/export/post"
	"github.com/branchd/branchd/internal/export/spool"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// profileOf has samples with the values 1 to n, each in a function of its own.
func profileOf(n, nameLength int) encoded.Profile {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, PeriodType: &profile.ValueType{}, TimeNanos: 1e18, Comments: []string{"#branchd version=1"}}
	for i := 1; i <= n; i++ {
		f := &profile.Function{ID: uint64(i), Name: fmt.Sprintf("%0*d", nameLength, i)}
		l := &profile.Location{ID: uint64(i), Line: []profile.Line{{Function: f}}}
		p.Function, p.Location = append(p.Function, f), append(p.Location, l)
		p.Sample = append(p.Sample, &profile.Sample{Location: []*profile.Location{l}, Value: []int64{int64(i)},
			Label: map[string][]string{"kind": {"if"}, "evidence": {"exact"}}})
	}
	var data bytes.Buffer
	_ = p.WriteUncompressed(&data)
	return data.Bytes()
}

func TestSplit(t *testing.T) {
	for _, c := range []struct{ samples, nameLength, parts int }{{0, 1, 0}, {9, 1, 1}, {encoded.MaxSamples + 1, 1, 2}, {300, 10_000, 3}} {
		parts := New(Options{}).Split(profileOf(c.samples, c.nameLength))
		var total int64
		for _, part := range parts {
			p, err := profile.ParseData(part)
			check(t, err)
			if size := len(part); bytes.Contains(part, []byte("#branchd")) || size > maxBytes || len(p.Sample) > encoded.MaxSamples || len(p.Comments) > 0 {
				t.Errorf("a part has %d bytes, %d samples and comments %q", size, len(p.Sample), p.Comments)
			}
			for _, s := range p.Sample {
				total += s.Value[0]
				if len(s.Label) != 1 || !s.HasLabel("evidence", "exact") {
					t.Fatalf("a sample has the labels %v", s.Label)
				}
			}
		}
		if len(parts) != c.parts || total != int64(c.samples*(c.samples+1)/2) {
			t.Errorf("%+v: %d parts add up to %d", c, len(parts), total)
		}
	}
}

// A rig is a spool, and a receiver that answers as told for each service.
type rig struct {
	*spool.Spool
	t        *testing.T
	mu       sync.Mutex
	statuses map[string]int
	accepted []string // services
	bodies   []string
	refused  []string
}

func newRig(t *testing.T, dir string, statuses map[string]int) *rig {
	r := &rig{t: t, statuses: statuses}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		var push pushRequest
		user, password, _ := request.BasicAuth()
		if json.Unmarshal(body, &push) != nil || request.URL.Path != "/prefix"+route || user+password+request.Header.Get("X-Scope-OrgID") != "upt" {
			t.Errorf("a wrong request: %v %v", request.URL, request.Header)
			return
		}
		labels := push.Series[0].Labels
		service := labels[len(labels)-1].Value
		r.mu.Lock()
		defer r.mu.Unlock()
		if status := r.statuses[service]; status != 0 {
			w.WriteHeader(status)
			return
		}
		r.accepted, r.bodies = append(r.accepted, service), append(r.bodies, string(body))
	}))
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL + "/prefix/")
	check(t, err)
	counter, gauge := prometheus.NewCounter(prometheus.CounterOpts{}), prometheus.NewGauge(prometheus.GaugeOpts{})
	byReason := prometheus.NewCounterVec(prometheus.CounterOpts{}, []string{"reason"})
	m := &export.Metrics{WriteFailures: counter, Pushes: counter, PushFailures: byReason, Dropped: byReason, SpoolBytes: gauge, Spooled: gauge}
	r.Spool, err = spool.Open(dir, m, slog.New(slog.DiscardHandler), func(p spool.Part) error {
		r.refused = append(r.refused, p.Labels["service_name"])
		return nil
	})
	check(t, err)
	r.SendTo(New(Options{URL: *address, User: "u", Token: "p", Tenant: "t", Timeout: time.Minute}), 3*export.Block)
	return r
}

func (r *rig) add(services ...string) (err error) {
	for _, service := range services {
		err = r.Put(export.Profile{PID: 1, Start: time.Unix(1e9, 0), Labels: map[string]string{"service_name": service}, Data: profileOf(1, 1)})
	}
	return err
}

func (r *rig) await(services ...string) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		r.mu.Lock()
		accepted := slices.Clone(r.accepted)
		r.mu.Unlock()
		if slices.Equal(accepted, services) {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("accepted %q, want %q", accepted, services)
		}
	}
}

func TestSpoolVersion1(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/spool")))
	check(t, os.WriteFile(filepath.Join(dir, "0-torn.v1.json"), []byte(`{"version":1,"pro`), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "0-later.v2.json"), []byte(`{"version":2}`), 0o600))
	r := newRig(t, dir, nil)
	r.await("shop")
	r.Close(time.Minute)
	const want = `{"series":[{"labels":[{"name":"__delta__","value":"false"},{"name":"__name__","value":"process_cpu"},{"name":"host","value":"node-7"},{"name":"service_name","value":"shop"}],"samples":[{"rawProfile":"H4sI`
	var push pushRequest
	check(t, json.Unmarshal([]byte(r.bodies[0]), &push))
	p, err := profile.ParseData(push.Series[0].Samples[0].RawProfile)
	if check(t, err); !strings.HasPrefix(r.bodies[0], want) || len(push.Series[0].Samples[0].ID) != 36 || len(p.Sample) == 0 {
		t.Errorf("got %s", r.bodies[0])
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != "0-later.v2.json" {
		t.Errorf("left: %v", left)
	}
}

func TestAFullSpoolKeepsTheNewest(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, dir, map[string]int{"a": 429, "b": 429, "c": 429, "d": 429, "e": 429})
	check(t, r.add("a", "b", "c"))
	if err := r.add("d", "e"); err == nil {
		t.Error("nothing says that the spool is full")
	}
	r.Close(time.Minute)
	r = newRig(t, dir, nil)
	r.await("c", "d", "e")
	r.Close(time.Minute)
	times := map[int64]bool{}
	for _, body := range r.bodies {
		var push pushRequest
		check(t, json.Unmarshal([]byte(body), &push))
		p, err := profile.ParseData(push.Series[0].Samples[0].RawProfile)
		check(t, err)
		times[p.TimeNanos/1e6] = true
	}
	if len(times) != 3 {
		t.Errorf("three parts have the times %v", times)
	}
}

func TestABadPartHoldsUpNoOther(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, dir, map[string]int{"invalid": 400, "poison": 500})
	check(t, r.add("invalid", "poison", "good"))
	r.await("good")
	r.Close(time.Minute)
	if left, _ := os.ReadDir(dir); len(left) != 1 || !slices.Equal(r.refused, []string{"invalid"}) {
		t.Errorf("left: %v; refused: %q", left, r.refused)
	}
}

func TestJudge(t *testing.T) {
	answer := func(status int, header, value string) *spool.Failure {
		return judge(post.Answer{Code: status, Header: http.Header{header: {value}}}, "")
	}
	if f := answer(429, "Retry-After", "7"); f.Reason != "throttled" || f.After != 7*time.Second {
		t.Errorf("429: %+v", f)
	}
	if answer(200, "Content-Type", "text/html; charset=utf-8") == nil || answer(302, "Location", "/login") == nil {
		t.Error("a login page passes for a receiver")
	}
}
