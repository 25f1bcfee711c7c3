package api

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/daemon/watch"
	"github.com/branchd/branchd/internal/export/encoded"
)

// The routes for scrapers.

// scraperOf gives the name under which a scraper's place is kept. It must not change from one
// discovery to the next: Alloy would take the new URL for a new target, and begin again.
func scraperOf(r *http.Request) (string, error) {
	const longest = 64
	name := r.URL.Query().Get("scraper")
	if r.URL.Query().Has("scraper") && (name == "" || len(name) > longest) {
		return "", refuse(http.StatusBadRequest, "give the scraper a name of 1 to %d bytes, as in ?scraper=alloy", longest)
	}
	if name == "" {
		host, _, _ := net.SplitHostPort(r.RemoteAddr) // a Unix socket has none
		sum := sha256.Sum256([]byte(host + " " + r.UserAgent()))
		name = hex.EncodeToString(sum[:6])
	}
	return name, nil
}

// discovery answers in the form of Prometheus's HTTP service discovery, which Alloy and Parca share.
func (s *Server) discovery(w http.ResponseWriter, r *http.Request, caller discover.Caller) error {
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	const longestAddress = 253 + len(":65535") // each group repeats it
	if len(r.Host) > longestAddress {
		return refuse(http.StatusBadRequest, "the Host header is longer than any address")
	}
	scraper, err := scraperOf(r)
	if err != nil {
		return err
	}
	groups := []group{}
	for _, t := range s.fleet.Discover(caller, scraper) {
		labels, pid := maps.Clone(t.Labels), strconv.Itoa(t.PID)
		labels["pid"], labels["__param_pid"], labels["__param_started"] = pid, pid, strconv.FormatUint(t.Started, 10)
		labels["__param_scraper"] = scraper
		if r.TLS != nil {
			labels["__scheme__"] = "https"
		}
		groups = append(groups, group{[]string{r.Host}, labels})
	}
	return writeJSON(w, groups)
}

// scrape is profile for a request that names its scraper.
func (s *Server) scrape(w http.ResponseWriter, r *http.Request, caller discover.Caller, length time.Duration) error {
	scraper, err := scraperOf(r)
	if err != nil {
		return err
	}
	// Each scraper has a request in hand for each target, nearly all the time.
	settings := s.settings.Load()
	release := s.scrapes.take(caller.UID(), max(settings.MaxRequests, settings.MaxTargets*watch.MaxScrapers), settings.MaxTargets)
	if release == nil {
		return errTooManyRequests
	}
	defer release()

	// Values that are not numbers name no process, and so have no remains.
	pid, _ := strconv.Atoi(r.URL.Query().Get("pid"))
	started, _ := strconv.ParseUint(r.URL.Query().Get("started"), 10, 64)
	var data encoded.Profile
	if data, err = s.fleet.ScrapeRemains(discover.ID{PID: pid, Started: started}, caller, scraper); data == nil && err == nil {
		err = find(r, caller, func(p subject) (err error) {
			if data, err = s.fleet.Scrape(r.Context(), p.id, caller, scraper, length); err != nil {
				return fmt.Errorf("cannot profile process %d: %w", p.PID(), err)
			}
			return nil
		})
	}
	return writeProfile(w, data, err)
}
