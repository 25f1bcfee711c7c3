package api

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/export/encoded"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

// The routes that act on one process.

const (
	defaultWindow     = 30 * time.Second
	maxRequestsOfUser = 8
)

// A subject is the process that a request names, and that its caller reaches.
type subject struct {
	*process.Process
	id     discover.ID
	caller discover.Caller
}

var errTooManyRequests = refuse(http.StatusTooManyRequests, "too many requests are in hand: try again later, or raise --max-requests")

// withSubject calls use once the request has a place among those in hand, and its process is found.
func (s *Server) withSubject(r *http.Request, caller discover.Caller, use func(subject) error) error {
	release := s.requests.take(caller.UID(), s.settings.Load().MaxRequests, maxRequestsOfUser)
	if release == nil {
		return errTooManyRequests
	}
	defer release()
	return find(r, caller, use)
}

func find(r *http.Request, caller discover.Caller, use func(subject) error) error {
	query := r.URL.Query()
	pid, err := strconv.ParseInt(query.Get("pid"), 10, 32)
	if err != nil || pid < 1 || len(query["pid"]) > 1 {
		return refuse(http.StatusBadRequest, "name one process, as in ?pid=4242: /targets lists those that are selected")
	}
	p, err := process.Open(int(pid))
	if err == nil {
		defer p.Close()
	}
	switch {
	case err != nil && caller == discover.Administrator:
		return refusal{http.StatusNotFound, err}
	case err != nil || !caller.Reaches(p):
		// One answer for both, so that it tells nothing of other users' processes.
		return refuse(http.StatusForbidden, "no process of yours has pid %d: give the pid that the daemon sees, or call as root on its host", pid)
	case discover.IsOwn(p):
		return refuse(http.StatusBadRequest, "%d is the daemon's own pid: use `branchd attach` for that", pid)
	}
	id, err := discover.Identify(p)
	if err != nil {
		return err
	}
	if started := query.Get("started"); started != "" && started != strconv.FormatUint(id.Started, 10) {
		return refuse(http.StatusNotFound, "that process has ended, and another has pid %d", pid)
	}
	return use(subject{p, id, caller})
}

func (s *Server) profile(w http.ResponseWriter, r *http.Request, caller discover.Caller) error {
	longest := s.settings.Load().MaxWindow
	length := min(defaultWindow, longest)
	if text := r.URL.Query().Get("seconds"); text != "" {
		seconds, err := strconv.ParseFloat(text, 64)
		if err != nil || !(seconds >= 0.1 && seconds <= longest.Seconds()) {
			return refuse(http.StatusBadRequest, "seconds is %.20q: give a number from 0.1 to %g, or raise --max-window", text, longest.Seconds())
		}
		length = time.Duration(seconds * float64(time.Second))
	}
	if r.URL.Query().Has("scraper") {
		return s.scrape(w, r, caller, length)
	}
	return s.withSubject(r, caller, func(p subject) error {
		profile, err := s.fleet.Record(r.Context(), p.id, caller, length)
		if err != nil {
			return writeProfile(w, nil, fmt.Errorf("cannot profile process %d: %w", p.PID(), err))
		}
		return writeProfile(w, profile.Data.WithLabels(profile.Labels), nil)
	})
}

// writeProfile answers with a profile, or passes an error on. Either comes after a long wait.
func writeProfile(w http.ResponseWriter, profile encoded.Profile, err error) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience)) // every connection here has deadlines
	if err != nil {
		return err
	}
	data := profile.Pack()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="branchd.pb.gz"`)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data) // the caller has left
	return nil
}

// counters answers with the state of a process's counters, after an action unless that is nil.
func (s *Server) counters(act func(subject, record.Counters) error) handler {
	return func(w http.ResponseWriter, r *http.Request, caller discover.Caller) error {
		return s.withSubject(r, caller, func(p subject) error {
			counters, err := record.OpenCounters(p.Process)
			defer counters.Close()          //nolint:staticcheck // there may be counters beside an error
			if !caller.Reaches(p.Process) { // it may have run another program since
				return record.ErrForbidden
			}
			if err == nil && act != nil {
				err = act(p, counters)
			}
			if err != nil {
				return err
			}
			status, err := counters.Status()
			if err != nil {
				return err
			}
			return writeJSON(w, map[string]any{
				"pid": p.PID(), "on": status.On, "pinned": status.Pinned, "leased": status.Leased, "description": status.Description,
			})
		})
	}
}

func (s *Server) switchOn(p subject, _ record.Counters) error {
	return s.fleet.SwitchOn(p.id, p.caller)
}

func (s *Server) switchOff(p subject, counters record.Counters) error {
	s.fleet.SwitchOff(p.id)
	return counters.Each((*engine.Counters).Unpin)
}
