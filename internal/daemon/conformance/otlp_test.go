package conformance

import (
	"debug/elf"
	"encoding/hex"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"go.opentelemetry.io/collector/pdata/pprofile"
)

// In each round, shop takes the decision on line 9 one way 300 times, and the other 700 times.
// It then spends CPU time in an inlined function, and in the kernel.
const shop = `package main

import ("os"; "syscall")

var sum uint64

//go:noinline
func order(i int) {
	if i%10 < 3 {
		sum++
	}
}

func mix(x uint64) uint64 { return x / (x>>40 | 3) * 6364136223846793005 }

func spent() int64 {
	var u syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return u.Utime.Nano() + u.Stime.Nano()
}

func main() {
	zero, _ := os.Open("/dev/zero")
	for buffer := make([]byte, 1<<20); ; {
		os.Stdout.WriteString("\n")
		os.Stdin.Read(buffer[:1])
		for i := range 1000 {
			order(i)
		}
		for end := spent() + 200e6; spent() < end; zero.Read(buffer) {
			for i := range uint64(10_000) {
				sum = mix(sum + i)
			}
		}
	}
}
`

func TestTheCollectorGetsWhatTheFilesHold(t *testing.T) {
	target, c := startTarget(t, shop), newCollector(t)
	pyroscope, mux := &receiver{stored: map[string]*googlev1.Profile{}}, http.NewServeMux()
	mux.Handle(pushv1connect.NewPusherServiceHandler(pyroscope))
	server := httptest.NewServer(mux)
	defer server.Close()
	environment := []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=https://" + c.address, "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20a+b%2Cc==",
		"OTEL_EXPORTER_OTLP_CERTIFICATE=" + c.pem, "OTEL_EXPORTER_OTLP_PROFILES_CLIENT_CERTIFICATE=" + c.pem, "OTEL_EXPORTER_OTLP_CLIENT_KEY=" + c.pem,
		"OTEL_SERVICE_NAME=checkout", "OTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=test,k8s.pod.name=the-daemons",
	}
	flags := []string{"--window=300ms", "-F=499", "--no-hardware-events", "--host=node-7", "--label=team=till", "--otlp-url=env", "--output-dir=files", "--push-url", server.URL, "--push-tenant=shop"}
	files := func(pattern string) []string { return must(filepath.Glob(filepath.Join(target.dir, pattern))) }
	const taken = "<[if true] example.com/case/main.go:9:"
	arrived := func(rounds int64) func() bool {
		return func() bool { return tallyOf(c.all()).total("branches/count", taken) >= 300*rounds }
	}
	began := time.Now()

	c.start()
	daemon := target.serve(environment, flags...)
	target.work()
	eventually(t, "the first round", arrived(1))

	// The second round outlasts an outage of the collector, and the daemon that recorded it.
	c.stop()
	target.work()
	stop(daemon)
	if waiting := files("state/otlp/spool/*"); len(waiting) == 0 || arrived(2)() || len(files("state/spool/*")) > 0 {
		t.Fatalf("in the outage, %q wait for the collector, and %q for Pyroscope", waiting, files("state/spool/*"))
	}
	daemon = target.serve(append(environment, "OTEL_EXPORTER_OTLP_COMPRESSION=none"), flags...)
	c.busy = 1
	c.start()
	target.work()
	eventually(t, "all rounds", arrived(3))
	stop(daemon)

	want, got := tally{}, tallyOf(c.all())
	for _, path := range files("files/shop/*") {
		want.addFile(path)
	}
	if !maps.Equal(got, want) {
		for _, all := range []tally{want, got} {
			for e := range all {
				if got[e] != want[e] {
					t.Fatalf("the collector has %d, and the files %d, of %+v", got[e], want[e], e)
				}
			}
		}
	}
	if yes, no, calls := got.total("branches/count", taken), got.total("branches/count", "<[if false] example.com/case/main.go:9:"), got.total("calls/count", "<main.order|"); yes != 900 || no != 2100 || calls != 3000 {
		t.Errorf("%d calls went %d times one way and %d times the other", calls, yes, no)
	}
	if cpu := got.total("cpu/nanoseconds", ""); got.total("cpu/nanoseconds", "<main.mix|") == 0 || cpu != pyroscope.total("cpu") || got.total("branches/count", "") != pyroscope.total("branches") {
		t.Errorf("the collector has %d ns, %d of them in mix; Pyroscope has %d, and refused %v", cpu, got.total("cpu/nanoseconds", "<main.mix|"), pyroscope.total("cpu"), pyroscope.faults)
	}
	if left := append(files("state/otlp/spool/*"), files("state/otlp/refused/*")...); len(left) > 0 || c.busy > 0 {
		t.Errorf("left: %q, and %d busy answers", left, c.busy)
	}
	checkResources(t, c.all(), target)
	checkProfiles(t, c.all(), began)
	checkFrames(t, c.all(), filepath.Join(target.dir, "shop"))
}

func checkResources(t *testing.T, requests []pprofile.Profiles, target *target) {
	want := map[string]any{
		"service.name": "checkout", "host.name": "node-7", "team": "till", "deployment.environment.name": "test",
		"process.pid": must(strconv.ParseInt(target.pid, 10, 64)), "process.executable.name": "shop", "process.executable.path": filepath.Join(target.dir, "shop"),
	}
	for _, request := range requests {
		resource := request.ResourceProfiles().At(0)
		got := resource.Resource().Attributes().AsRaw()
		// These depend on where the test runs.
		maps.DeleteFunc(got, func(key string, value any) bool {
			return key == "unit" || key == "container.id" || strings.HasPrefix(key, "k8s.") && value != "the-daemons"
		})
		if scope := resource.ScopeProfiles().At(0).Scope().Name(); !reflect.DeepEqual(got, want) || scope != "branchd" {
			t.Fatalf("the scope is %q, and the resource %v", scope, got)
		}
	}
}

func checkProfiles(t *testing.T, requests []pprofile.Profiles, began time.Time) {
	seen := map[pprofile.ProfileID]bool{{}: true}
	for _, request := range requests {
		d := dictionary{request.Dictionary()}
		for _, p := range profilesOf(request).All() {
			sampleType, periodType := d.valueType(p.SampleType()), d.valueType(p.PeriodType())
			wantType, wantPeriod := "cpu/nanoseconds", int64(time.Second/499)
			if sampleType == "branches/count" || sampleType == "calls/count" {
				wantType, wantPeriod = sampleType, 1
			}
			if start := p.Time().AsTime(); periodType != wantType || p.Period() != wantPeriod || seen[p.ProfileID()] || start.Before(began) || start.After(time.Now()) {
				t.Fatalf("%s has the id %v, the start %v and a period of %d %s", sampleType, p.ProfileID(), start, p.Period(), periodType)
			}
			seen[p.ProfileID()] = true
		}
	}
}

func checkFrames(t *testing.T, requests []pprofile.Profiles, executable string) {
	file := must(elf.Open(executable))
	defer file.Close()
	const noteHeader = 16
	buildID := hex.EncodeToString(must(file.Section(".note.gnu.build-id").Data())[noteHeader:])
	// Some location has each of these in its text, and then that frame type, if one is given.
	want := map[string]string{executable + " " + buildID + " ": "", "[kernel.kallsyms] ": "kernel", "<main.mix|": "go", "<[if true] ": "go"}
	seen := map[string]bool{}
	for _, request := range requests {
		d := dictionary{request.Dictionary()}
		for _, l := range d.LocationTable().All() {
			text, frameType := d.location(l), d.attribute(l.AttributeIndices(), "profile.frame.type")
			for part, wantType := range want {
				if !strings.Contains(text, part) {
					continue
				}
				if seen[part] = true; frameType != wantType && wantType != "" {
					t.Fatalf("%s has the frame type %q", text, frameType)
				}
			}
			if mix := strings.Index(text, "<main.mix|"); mix >= 0 && l.Address() != 0 && strings.Index(text, "<main.main|") < mix {
				t.Fatalf("mix is not inlined in main: %s", text)
			}
		}
	}
	if len(seen) != len(want) {
		t.Errorf("of %q, only %v came", want, seen)
	}
}
