package otlp

import (
	"bytes"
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
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/prometheus/client_golang/prometheus"
	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/export/encoded"
	"github.com/branchd/branchd/internal/export/spool"
	"github.com/branchd/branchd/internal/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// windowOf has counts of 1 to n, each in a function of its own, under one caller that it repeats.
func windowOf(n int) export.Profile {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}, {Type: "branches", Unit: "count"}}, PeriodType: &profile.ValueType{}}
	at := func(name string) *profile.Location {
		f := &profile.Function{ID: uint64(len(p.Function) + 1), Name: name}
		l := &profile.Location{ID: f.ID, Line: []profile.Line{{Function: f}}}
		p.Function, p.Location = append(p.Function, f), append(p.Location, l)
		return l
	}
	for i := 1; i <= n; i++ {
		p.Sample = append(p.Sample, &profile.Sample{Location: []*profile.Location{at(fmt.Sprint("stray \xff", i)), at("main")}, Value: []int64{0, int64(i)}, Label: map[string][]string{"evidence": {"exact"}}})
	}
	var data bytes.Buffer
	_ = p.WriteUncompressed(&data)
	return export.Profile{PID: 1, Start: time.Unix(1e9, 0), Labels: map[string]string{export.ServiceLabel: "shop"}, Data: data.Bytes()}
}

// An outcome is what a spool did with its parts, up to the first that had to wait.
type outcome struct {
	requests      []*collectorpb.ExportProfilesServiceRequest
	refused, left int
	log           string
}

func open(t *testing.T, dir string, log io.Writer, refused *int) *spool.Spool {
	counter, gauge := prometheus.NewCounter(prometheus.CounterOpts{}), prometheus.NewGauge(prometheus.GaugeOpts{})
	byReason := prometheus.NewCounterVec(prometheus.CounterOpts{}, []string{"reason"})
	m := &export.Metrics{WriteFailures: counter, Pushes: counter, PushFailures: byReason, Dropped: byReason, SpoolBytes: gauge, Spooled: gauge}
	s, err := spool.Open(dir, m, slog.New(slog.NewTextHandler(log, nil)), func(spool.Part) error { *refused++; return nil })
	check(t, err)
	return s
}

// spooled gives the folder of a daemon that had nowhere to send its windows.
func spooled(t *testing.T, windows ...export.Profile) string {
	dir := t.TempDir()
	s := open(t, dir, io.Discard, nil)
	s.SendTo(New(Options{}), 1<<30)
	for _, w := range windows {
		check(t, s.Put(w))
	}
	s.Close(0)
	return dir
}

// push has a daemon send what is in dir, as it stops.
func push(t *testing.T, dir string, answer http.HandlerFunc) (o outcome) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := &collectorpb.ExportProfilesServiceRequest{}
		if err := proto.Unmarshal(body, request); err != nil || r.Header.Get("Content-Type") != protobufType || r.Header.Get("Content-Encoding") != "" || len(body) > 4<<20 {
			t.Errorf("%d bytes with %v: %v", len(body), r.Header, err)
		}
		o.requests = append(o.requests, request)
		answer(w, r)
	}))
	address, _ := url.Parse(server.URL)
	var log strings.Builder
	s := open(t, dir, &log, &o.refused)
	s.SendTo(New(Options{URL: *address, Timeout: time.Minute, Headers: http.Header{"Api-Key": {"hunter2"}, "Content-Encoding": {"br"}}}), 1<<30)
	s.Close(time.Minute)
	server.Close()
	left, _ := os.ReadDir(dir)
	o.left, o.log = len(left), log.String()
	return o
}

func accept(http.ResponseWriter, *http.Request) {}

func TestAnswers(t *testing.T) {
	partial := func(rejected int64) string {
		body, _ := proto.Marshal(&collectorpb.ExportProfilesServiceResponse{PartialSuccess: &collectorpb.ExportProfilesPartialSuccess{RejectedProfiles: rejected, ErrorMessage: "key hunter2"}})
		return string(body)
	}
	status := string(wire.AppendBytes(wire.AppendValue(nil, 1, 16), 2, []byte("key hunter2")))
	const parts = 8
	const taken, refused, setAside, kept = "taken", "refused", "set aside, and the next waits", "kept"
	for _, c := range []struct {
		codes           []int
		mediaType, body string
		want, logged    string
	}{
		{[]int{200, 202, 204}, protobufType, "", taken, ""},
		{[]int{200}, protobufType, "\x0a\x00", taken, ""},
		{[]int{200}, protobufType, partial(0), taken, `warning="key xxxxx"`},
		{[]int{200}, protobufType, partial(1), refused, "rejected 1 of the sample types, and may have taken the others: key xxxxx"},
		{[]int{200}, "application/json", `{"partialSuccess": {"rejectedProfiles": "2"}}`, refused, "rejected 2"},
		{[]int{400, 413}, protobufType, status, refused, ": key xxxxx"},
		{[]int{408, 500, 501}, "application/json", `{"message": "key hunter2"}`, setAside, ": key xxxxx"},
		{[]int{401, 403, 404, 415}, "text/plain", "key hunter2", kept, "then reload or restart"},
		{[]int{429, 502, 503, 504, 307}, "text/plain", "key hunter2", kept, ": key xxxxx"},
		{[]int{200}, "text/html", "Log in", kept, "check --otlp-url"},
	} {
		for _, code := range c.codes {
			o := push(t, spooled(t, slices.Repeat([]export.Profile{windowOf(1)}, parts)...), func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", c.mediaType)
				w.WriteHeader(code)
				_, _ = io.WriteString(w, c.body)
			})
			ids := map[string]bool{}
			for _, r := range o.requests {
				ids[string(r.ResourceProfiles[0].ScopeProfiles[0].Profiles[0].ProfileId)] = true
			}
			var got string
			switch once := len(ids) == len(o.requests); {
			case once && o.left == 0 && o.refused == 0 && len(ids) == parts:
				got = taken
			case once && o.left == 0 && o.refused == parts:
				got = refused
			case once && o.left > 0 && o.refused == len(ids) && o.left+o.refused == parts:
				got = setAside
			case o.left == parts && o.refused == 0:
				got = kept
			}
			if got != c.want || !strings.Contains(o.log, c.logged) || c.logged == "" && o.log != "" || strings.Contains(o.log, "hunter2") {
				t.Errorf("%d %q: %d requests, %d refused and %d left is not %q, or the log is wrong:\n%s", code, c.body, len(o.requests), o.refused, o.left, c.want, o.log)
			}
		}
	}
}

func TestOnlyFourErrorsAreTriedAgain(t *testing.T) {
	var code atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(int(code.Load()))
	}))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	r, part := New(Options{URL: *address}), spool.Part{Profile: windowOf(1).Data.Portable().Pack()}
	var again []int64
	for code.Store(400); code.Load() < 600; code.Add(1) {
		if f := r.Send(t.Context(), part); f == nil || f.After != 7*time.Second {
			t.Fatalf("%d: got %+v", code.Load(), f)
		} else if !f.Final && f.Reason != spool.Refused {
			again = append(again, code.Load())
		}
	}
	if !slices.Equal(again, []int64{429, 502, 503, 504}) {
		t.Errorf("%d are tried again", again)
	}
}

func TestADeniedPartWaitsForNewSettings(t *testing.T) {
	sent := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !bytes.Contains(body, []byte("denied")) {
			sent <- "other"
			return
		}
		if sent <- "denied"; r.Header.Get("Api-Key") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	denied := windowOf(1)
	denied.Labels["tenant"] = "denied"
	dir, refused := spooled(t, denied, windowOf(1)), 0
	s := open(t, dir, io.Discard, &refused)
	s.SendTo(New(Options{URL: *address}), 1<<30)
	got := []string{<-sent, <-sent}
	s.SendTo(New(Options{URL: *address, Headers: http.Header{"Api-Key": {"mended"}}}), 1<<30)
	s.Close(time.Minute)
	for len(sent) > 0 {
		got = append(got, <-sent)
	}
	if left, _ := os.ReadDir(dir); !slices.Equal(got, []string{"denied", "other", "denied"}) || len(left)+refused > 0 {
		t.Errorf("%q were sent; %d are left, and %d refused", got, len(left), refused)
	}
}

func TestPartsAddUp(t *testing.T) {
	const n = encoded.MaxSamples + 1
	o := push(t, spooled(t, windowOf(n)), accept)
	var total int64
	for _, r := range o.requests {
		d, profiles := r.Dictionary, r.ResourceProfiles[0].ScopeProfiles[0].Profiles
		if len(profiles) != 1 || d.StringTable[profiles[0].SampleType.TypeStrindex] != "branches" {
			t.Fatalf("%d profiles", len(profiles))
		}
		for _, s := range profiles[0].Samples {
			total += s.Values[0]
		}
		// Each table begins with the empty entry, and has the caller once.
		if samples := len(profiles[0].Samples); len(d.FunctionTable) != samples+2 || len(d.LocationTable) != samples+2 || len(d.StackTable) != samples+1 || len(d.AttributeTable) != 2 {
			t.Errorf("%d samples have %d functions, %d locations and %d stacks", samples, len(d.FunctionTable), len(d.LocationTable), len(d.StackTable))
		}
		for _, first := range []proto.Message{d.MappingTable[0], d.LocationTable[0], d.FunctionTable[0], d.AttributeTable[0], d.StackTable[0]} {
			if proto.Size(first) != 0 || d.StringTable[0] != "" || len(d.LinkTable) != 1 {
				t.Errorf("a table begins with %v", first)
			}
		}
	}
	if len(o.requests) != 2 || total != n*(n+1)/2 {
		t.Errorf("%d requests add up to %d", len(o.requests), total)
	}
}

func attributesOf(p spool.Part, given map[string]string) (all []string) {
	for _, a := range resource(p, given).Attributes {
		if all = append(all, a.Key+"="+a.Value.GetStringValue()); a.Value.GetIntValue() != 0 {
			all[len(all)-1] += fmt.Sprint(a.Value.GetIntValue())
		}
	}
	return all
}

func TestResource(t *testing.T) {
	p := spool.Part{PID: 7, Labels: map[string]string{"service_name": "shop", "host": "h", "container": "c", "pod": "p", "pod_uid": "u", "namespace": "n", "env": "prod"}}
	const labels = "container.id=c env=prod host.name=%s k8s.namespace.name=n k8s.pod.name=p k8s.pod.uid=u process.pid=7 service.name=%s"
	given := map[string]string{"service.name": "given", "host.name": "given", "env": "given", "empty": ""}
	for _, c := range []struct {
		guessed       bool
		given         map[string]string
		host, service string
	}{{true, nil, "h", "shop"}, {false, given, "given", "shop"}, {true, given, "given", "given"}} {
		p.ServiceGuessed = c.guessed
		if got := strings.Join(attributesOf(p, c.given), " "); got != fmt.Sprintf(labels, c.host, c.service) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestFrameTypes(t *testing.T) {
	for _, c := range []struct{ executable, mapped, function, file, want string }{
		{"", "[kernel.kallsyms]", "read_zero", "", "kernel"},
		{"", "", "[kernel]", "", "kernel"},
		{"", "/app", "main.main", "/src/main.go", "go"},
		{"", "/app", "app::main", "src/main.rs", "rust"},
		{"", "/lib/libc.so.6", "libc.so.6+0x1139", "", "native"},
		{"", "", "[jump taken] nginx:0x4a31c", "/sbin/nginx", "native"},
		{"", "", "py::work", "/app/work.py", "cpython"},
		{"/bin/node", "", "[if true] app/a.ts:4:3", "/app/a.ts", "v8js"},
		{"/bin/node", "", "emit", "node:events", "v8js"},
		{"/bin/bun", "", "serve", "/app/a.js", "javascriptcore"},
		{"/bin/java", "", "[JIT code]", "", ""},
		{"/bin/dotnet", "/memfd:doublemapper", "[JIT code]", "", ""},
		{"", "", "[truncated stack]", "", ""},
	} {
		l := &profile.Location{Mapping: &profile.Mapping{File: c.mapped}, Line: []profile.Line{{Function: &profile.Function{Name: c.function, Filename: c.file}}}}
		if got := frameType(l, javaScriptType(c.executable, nil)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// The first sample is from before a part told of its program.
func TestSpoolVersion1(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../pyroscope/testdata/spool")))
	check(t, os.CopyFS(dir, os.DirFS("testdata/spool")))
	for name, packed := range map[string]string{"0-short": "AA==", "0-no-pprof": "H4sIAAAAAAAAA6sAAIMW3IwBAAAA"} {
		check(t, os.WriteFile(filepath.Join(dir, name+".v1.json"), []byte(`{"version":1,"profile":"`+packed+`"}`), 0o600))
	}
	o := push(t, dir, accept)
	if len(o.requests) != 2 || o.left != 0 || strings.Count(o.log, "its profile cannot be read") != 2 {
		t.Fatalf("%d requests, and %d left:\n%s", len(o.requests), o.left, o.log)
	}
	for i, want := range []string{"node-7", "process.executable.path"} {
		r := o.requests[i].ResourceProfiles[0]
		if !strings.Contains(r.Resource.String(), want) || len(r.ScopeProfiles[0].Profiles[0].Samples) == 0 {
			t.Errorf("got %v", r)
		}
	}
}

func TestVersionIsThatOfTheModule(t *testing.T) {
	for path, want := range map[string]string{"go.mod": "proto/slim/otlp v" + Version + ".", "docs/daemon.md": "OTLP " + Version} {
		text, err := os.ReadFile("../../../" + path)
		if check(t, err); !bytes.Contains(text, []byte(want)) {
			t.Errorf("%s lacks %q", path, want)
		}
	}
}
