package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"
	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
)

// The target takes each of its decisions once each way, which is too many samples for one push.
const functions, decisionsEach = 500, 40

func program() string {
	var text, calls strings.Builder
	text.WriteString("package main\nimport \"os\"\nvar sum int\n")
	for f := range functions {
		fmt.Fprintf(&text, "func f%d(b bool) {\n%s}\n", f, strings.Repeat("if b { sum++ }\n", decisionsEach))
		fmt.Fprintf(&calls, "f%d(true); f%[1]d(false)\n", f)
	}
	const line = "os.Stdout.WriteString(\"\\n\"); os.Stdin.Read(make([]byte, 1))\n"
	return text.String() + "func main() {\n" + line + calls.String() + line + "}\n"
}

func TestPushesMeetPyroscopesLimits(t *testing.T) {
	target := startTarget(t, program())
	r := &receiver{
		troubles: []connect.Code{connect.CodeResourceExhausted, connect.CodeInternal, connect.CodeUnavailable},
		stored:   map[string]*googlev1.Profile{},
	}
	mux := http.NewServeMux()
	mux.Handle(pushv1connect.NewPusherServiceHandler(r))
	server := httptest.NewServer(mux)
	defer server.Close()
	daemon := target.serve(nil, "--window=1s", "--push-url", server.URL, "--push-tenant=shop", "--label=env=test")
	target.work()

	const want = 2 * functions * decisionsEach
	eventually(t, "the pushes", func() bool { return r.total("branches") >= want })
	stop(daemon)
	if got, calls := r.total("branches"), r.total("calls"); got != want || calls != 2*functions || len(r.stored) < 3 || len(r.faults) > 0 {
		t.Errorf("%d pushes hold %d branches of %d, and %d calls; refused: %v", len(r.stored), got, want, calls, r.faults)
	}
}
