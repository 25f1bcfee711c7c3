package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/internal/testenv"
)

// A scraper asks as Alloy does: for the URL that discovery gives, and for less time than passes.
type scraper struct {
	d      *daemon
	name   string
	query  url.Values
	marked int64
	cpu    time.Duration
}

func (d *daemon) newScraper(name string) *scraper {
	s := &scraper{d: d, name: name}
	if s.query = s.discover(); s.query == nil {
		d.t.Fatal("discovery lists nothing")
	}
	return s
}

// discover gives the parameters of the only target, or nil.
func (s *scraper) discover() url.Values {
	r, _ := http.NewRequest("GET", "http://localhost/discovery", nil)
	r.Header.Set("User-Agent", s.name)
	_, body := answerTo(s.d.client, r)
	var groups []struct{ Labels map[string]string }
	if check(s.d.t, json.Unmarshal([]byte(body), &groups)); len(groups) == 0 {
		return nil
	}
	query := url.Values{}
	for label, value := range groups[0].Labels {
		if name, ok := strings.CutPrefix(label, "__param_"); ok {
			query.Set(name, value)
		}
	}
	return query
}

func (s *scraper) path(seconds float64) string {
	return fmt.Sprintf("/debug/pprof/profile?%s&seconds=%g", s.query.Encode(), seconds)
}

func (s *scraper) scrape() *profile.Profile {
	t := s.d.t
	t.Helper()
	p, err := profile.ParseData([]byte(s.d.want("GET "+s.path(0.1), 200)))
	check(t, err)
	cpu, _ := p.SampleIndexByName("cpu")
	branches, _ := p.SampleIndexByName("branches")
	for _, sample := range p.Sample {
		s.cpu += time.Duration(sample.Value[cpu])
		if sample.Value[branches] > 0 && sample.Location[1].Line[0].Function.Name == "main.marked" {
			s.marked += sample.Value[branches]
		}
	}
	return p
}

func TestServeScrapesAddUp(t *testing.T) {
	target := newSmallService(t)
	d := newDaemon(t, "--pid", target.pid, "--window=10m", "-F=499", "--max-requests=1")
	d.awaitTargets(true, target)
	often, seldom := d.newScraper("Alloy"), d.newScraper("Parca")
	often.scrape()
	seldom.scrape()

	// All the work falls between requests.
	const rounds, each = 4, 20_000_000
	for round := range int64(rounds - 1) {
		target.do(fmt.Sprint("work ", each))
		if round == 1 { // a scrape that times out takes nothing along
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			r, _ := http.NewRequestWithContext(ctx, "GET", "http://localhost"+often.path(200), nil)
			answerTo(d.client, r)
			cancel()
			slowly(t, "the request to end", func() bool { return strings.Contains(d.want("GET /metrics", 200), `code="409"`) })
			seldom.scrape()
		}
		d.want("GET /debug/pprof/profile?seconds=0.1&pid="+target.pid, 200) // nor does another caller
		if often.scrape(); often.marked != (round+1)*each || often.discover().Encode() != often.query.Encode() {
			t.Fatalf("round %d: %d decisions so far, and discovery gives %v", round, often.marked, often.discover())
		}
	}

	// What the process did after the last scrape outlasts it, and is listed until it is fetched.
	target.do(fmt.Sprint("work ", each))
	check(t, target.cmd.Process.Kill())
	eventually(t, "the end", func() bool { return strings.Contains(d.log(), "no longer profiling") })
	for _, s := range []*scraper{often, seldom} {
		if s.discover() == nil {
			t.Fatalf("%s: the process is not listed", s.name)
		}
		if s.scrape(); s.marked != rounds*each || s.discover() != nil {
			t.Errorf("%s: %d decisions, and discovery gives %v", s.name, s.marked, s.discover())
		}
		d.want("GET "+s.path(0.1), 404)
	}
	d.stop()
	var whole time.Duration
	for _, stack := range storedProfile(t, d.files("selected")[0]).Samples.Stacks {
		whole += stack.CPU
	}
	for _, s := range []*scraper{often, seldom} {
		// The file also has the idle time before the first scrape.
		if s.cpu > whole || s.cpu < whole*9/10 || whole == 0 {
			t.Errorf("%s: %v of CPU, where the daemon's own window has %v", s.name, s.cpu, whole)
		}
	}
}

func TestServeNamesStrippedCodeForPyroscope(t *testing.T) {
	dir := openDir(t)
	writeFile(t, dir+"/spin.c", spinSource)
	succeed(t, command(dir, testenv.NeedProgram(t, "gcc"), "-s", "-o", "caf\xe9", "spin.c"))
	target, r := startService(t, exec.Command(dir+"/caf\xe9")), newReceiver(t, http.StatusOK)
	d := newDaemon(t, "--pid", target.pid, "-F=499", "--push-url", r.URL)
	d.awaitTargets(false, target)
	s := d.newScraper("Alloy")
	s.scrape()
	target.do("spin")
	scraped := []*profile.Profile{s.scrape()}
	d.stop()
	var pushed []*profile.Profile
	for _, data := range r.profiles {
		p, err := profile.ParseData(data)
		check(t, err)
		pushed = append(pushed, p)
	}
	for _, profiles := range [][]*profile.Profile{scraped, pushed} {
		p, err := profile.Merge(profiles)
		check(t, err)
		for _, l := range p.Location {
			if len(l.Line) == 0 {
				t.Errorf("the location at %#x has no name", l.Address)
			}
		}
		if text := p.String(); !strings.Contains(text, `caf\xe9+0x`) || strings.Contains(text, "\xe9") {
			t.Errorf("got %.2000s", text)
		}
	}
}
