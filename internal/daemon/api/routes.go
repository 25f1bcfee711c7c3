package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/daemon/watch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

const index = `branchd
  GET  /debug/pprof/profile?pid=P&seconds=N
  GET  /targets
  GET  /discovery
  GET  /counters?pid=P
  POST /counters/on?pid=P
  POST /counters/off?pid=P
  GET  /metrics
  GET  /healthz
`

// patience is how long a caller has to send a request's body, or to read an answer.
const patience = time.Minute

type handler func(http.ResponseWriter, *http.Request, discover.Caller) error

func (s *Server) routes(m *metrics.Metrics) http.Handler {
	mux := http.NewServeMux()
	// It needs no token, as a kubelet's probe has none.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	exposition := m.Handler()
	for pattern, h := range map[string]handler{
		"GET /{$}": func(w http.ResponseWriter, _ *http.Request, _ discover.Caller) error {
			_, _ = io.WriteString(w, index)
			return nil
		},
		"GET /metrics": func(w http.ResponseWriter, r *http.Request, _ discover.Caller) error {
			exposition.ServeHTTP(w, r)
			return nil
		},
		"GET /debug/pprof/profile": s.profile,
		"GET /targets":             s.targets,
		"GET /discovery":           s.discovery,
		"GET /counters":            s.counters(nil),
		"POST /counters/on":        s.counters(s.switchOn),
		"POST /counters/off":       s.counters(s.switchOff),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			caller, err := s.identify(r)
			if err == nil {
				err = h(w, r, caller)
			}
			if err != nil {
				fail(w, err)
			}
		})
	}
	// A browser that has been given the token would else send it for any site's form.
	protected := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(patience)) // every connection here has deadlines
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(time.Now().Add(patience))
		}
		protected.ServeHTTP(w, r)
	})
}

// A refusal is an error that knows its status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func fail(w http.ResponseWriter, err error) {
	r := refusal{status: http.StatusConflict} // the request is sound, and the process is not fit for it
	switch {
	case errors.As(err, &r):
	case errors.Is(err, record.ErrForbidden):
		r.status = http.StatusForbidden
	case errors.Is(err, watch.ErrStopping), errors.Is(err, watch.ErrOverBudget):
		r.status = http.StatusServiceUnavailable
	case errors.Is(err, watch.ErrTooManyScrapers):
		r.status = http.StatusTooManyRequests
	case errors.Is(err, process.ErrExited):
		r.status = http.StatusNotFound
	case errors.Is(err, engine.ErrNotPrepared):
		err = fmt.Errorf("%w: %s", err, record.Engines().HowToPrepare())
	}
	switch r.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="branchd"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "10")
	}
	w.Header().Set("X-Go-Pprof", "1") // which has `go tool pprof` show the text
	http.Error(w, err.Error(), r.status)
}

func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // the caller has left
	return nil
}

func (s *Server) targets(w http.ResponseWriter, _ *http.Request, caller discover.Caller) error {
	type target struct {
		PID        int               `json:"pid"`
		Executable string            `json:"executable"`
		Labels     map[string]string `json:"labels"`
		Sampling   bool              `json:"sampling"`
		Counting   bool              `json:"counting"`
		Problems   []string          `json:"problems,omitempty"`
	}
	targets := []target{}
	for _, t := range s.fleet.Targets(caller) {
		targets = append(targets, target{t.PID, t.Executable, t.Labels, t.Sampling, t.Counting, t.Problems})
	}
	return writeJSON(w, map[string]any{"targets": targets})
}
