package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// later makes a request in the background, and returns the function that waits for its answer.
func (d *daemon) later(request string) func() (int, string) {
	var status int
	var body string
	done := make(chan struct{})
	go func() {
		status, body = d.call(request)
		close(done)
	}()
	return func() (int, string) { <-done; return status, body }
}

func (d *daemon) awaitCounters(s *service, state string) {
	d.t.Helper()
	slowly(d.t, "counters that "+state, func() bool { return strings.Contains(s.counters("status"), state) })
}

func TestServeRequests(t *testing.T) {
	s, brief := newSmallService(t), newSmallService(t)
	d := newDaemon(t, "--max-requests=2")
	profile := "/debug/pprof/profile?seconds=200&pid="
	d.want("GET /healthz", 200, "ok")
	d.want("GET /debug/pprof/profile", 400, "?pid=4242")
	d.want("GET /debug/pprof/profile?pid=4194304", 404, "no process has pid")
	for _, seconds := range []string{"0", "-1", "301", "NaN", "soon"} {
		d.want("GET /debug/pprof/profile?pid="+s.pid+"&seconds="+seconds, 400, "from 0.1 to 300")
	}
	d.want("GET "+profile+s.pid+"&started=1", 404, "has ended")
	d.want("GET /counters/on?pid="+s.pid, 405)
	d.want(fmt.Sprint("POST /counters/on?pid=", os.Getpid()), 409, "branchd go build")

	d.want("POST /counters/on?pid="+s.pid, 200, `"on": true`)
	wantText(t, s.counters("status"), "are on")
	d.want("POST /counters/off?pid="+s.pid, 200, `"on": false`)

	d.want("GET /debug/pprof/profile?seconds=0.1&pid="+s.pid, 200)
	wantText(t, s.counters("status"), "are off")

	// A caller that leaves takes its lease along.
	ctx, leave := context.WithCancel(t.Context())
	r, _ := http.NewRequestWithContext(ctx, "GET", "http://localhost"+profile+s.pid, nil)
	go answerTo(d.client, r)
	d.awaitCounters(s, "are on")
	leave()
	d.awaitCounters(s, "are off")

	// One window ends with its process, and one with the daemon.
	d.want("POST /counters/on?pid="+brief.pid, 200)
	d.want("POST /counters/off?pid="+brief.pid, 200)
	untilExit, untilStop := d.later("GET "+profile+brief.pid), d.later("GET "+profile+s.pid)
	d.awaitCounters(s, "are on")
	d.awaitCounters(brief, "are on")
	d.want("GET "+profile+s.pid, 429, "--max-requests")
	s.do("work 40")
	brief.do("work 4")
	check(t, brief.cmd.Process.Kill())
	_, body := untilExit()
	wantMarked(t, reportOf(t, body), 4)
	wantText(t, strings.Join(reportOf(t, body).Notes, " "), "the process exited after")
	slowly(t, "room for a request", func() bool { status, _ := d.call("POST /counters/on?pid=" + s.pid); return status == 200 })
	d.stop()
	_, body = untilStop()
	wantMarked(t, reportOf(t, body), 40)
	wantText(t, s.counters("status"), "are off")
	if files := d.files("*"); len(files) > 0 {
		t.Errorf("nothing was selected, and yet there is %v", files)
	}
}

func TestServeKeepsUsersApart(t *testing.T) {
	curl := testenv.NeedProgram(t, "curl")
	program, setuid := ownCopy(t, smallService(t), "shop"), ownCopy(t, smallService(t), "setuid")
	check(t, os.Chmod(setuid, 0o755|os.ModeSetuid))
	as := func(uid, gid uint32, capabilities ...uintptr) *service {
		cmd := exec.Command(program)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: gid}, AmbientCaps: capabilities}
		return startService(t, cmd)
	}
	const bindService = 10
	own, hidden, elevated := as(nobody, nobody), as(nobody, nobody), startService(t, asNobody(exec.Command(setuid)))
	hidden.do("hide")
	others := []*service{as(0, 0), as(nobody-1, nobody), as(nobody, 0), as(nobody, nobody, bindService), hidden, elevated}
	d := newDaemon(t, "--scrape-only", "--pid", own.pid, "--pid", others[0].pid)
	d.awaitTargets(true, own, others[0])
	request := func(method, path string) *exec.Cmd {
		return command("", curl, "-s", "--noproxy", "*", "-w", "\n%{http_code}", "--unix-socket", filepath.Join(d.dir, "socket"), "-X", method, "http://localhost"+path)
	}
	ask := func(method, path string) string { return succeed(t, asNobody(request(method, path))) }

	for _, s := range others {
		wantText(t, ask("GET", "/debug/pprof/profile?seconds=0.1&pid="+s.pid), "no process of yours", "403")
		wantText(t, ask("POST", "/counters/on?pid="+s.pid), "403")
	}
	wantText(t, ask("POST", "/counters/off?pid="+others[0].pid), "403")
	wantText(t, ask("GET", "/counters?pid="+others[0].pid), "403")
	wantText(t, ask("GET", "/counters?pid=4194304"), "no process of yours", "403")
	wantText(t, hidden.counters("status"), "are off")
	if answer := ask("GET", "/debug/pprof/profile?seconds=0.1&pid="+own.pid); !strings.HasSuffix(answer, "\n200") {
		t.Errorf("the caller's own process: %.200q", answer)
	}
	for _, route := range []string{"/targets", "/discovery"} {
		if listing := ask("GET", route); !strings.Contains(listing, own.pid) || strings.Count(listing, `"pid"`) != 1 {
			t.Errorf("%s should list %s alone: %s", route, own.pid, listing)
		}
	}
	if metrics := ask("GET", "/metrics"); strings.Contains(metrics, "shop") || !strings.Contains(metrics, "branchd_targets 2") {
		t.Errorf("metrics should count targets, and name none:\n%s", metrics)
	}

	// Root in a container is kept to that container.
	contained := request("GET", "/counters?pid="+own.pid)
	contained.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	wantText(t, succeed(t, contained), "403")

	// A process that stops being the caller's mid-window gives no profile.
	turncoat := as(nobody, nobody)
	wait := begin(t, asNobody(request("GET", "/debug/pprof/profile?seconds=200&pid="+turncoat.pid)))
	d.awaitCounters(turncoat, "are on")
	turncoat.do("exec " + setuid)
	turncoat.expect("ready")
	d.stop()
	wantText(t, wait().stdout, "no longer the caller's", "403")
	wantText(t, turncoat.counters("status"), "are off")
}

// writeCertificate writes httptest's certificate for 127.0.0.1, and returns a client that trusts it.
func writeCertificate(t *testing.T, dir string) *http.Client {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	check(t, err)
	writeFile(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	writeFile(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestServeOverTLSToPprof(t *testing.T) {
	s, dir := newSmallService(t), openDir(t)
	client := writeCertificate(t, dir)
	writeFile(t, filepath.Join(dir, "token"), "first-token-of-two\n")
	d := daemonIn(t, dir, "--listen=127.0.0.1:0", "--tls-cert=cert.pem", "--tls-key=key.pem", "--token-file=token")
	want := func(path, authorization string, status int) {
		t.Helper()
		r, _ := http.NewRequest("GET", "https://"+d.address()+path, nil)
		r.Header.Set("Authorization", authorization)
		if got, body := answerTo(client, r); got != status {
			t.Errorf("%s with %q: status %d, want %d: %s", path, authorization, got, status, body)
		}
	}
	want("/healthz", "", 200)
	for _, path := range []string{"/", "/metrics", "/targets", "/discovery", "/counters?pid=" + s.pid, "/debug/pprof/profile?pid=" + s.pid} {
		want(path, "", 401)
	}
	want("/metrics", "Bearer first-token-of-tw", 401)
	want("/metrics", "Bearer first-token-of-two", 200)
	writeFile(t, filepath.Join(dir, "token"), daemonToken)
	check(t, d.cmd.Process.Signal(syscall.SIGHUP))
	eventually(t, "the reload", func() bool { return strings.Contains(d.log(), "reloaded") })
	want("/metrics", "Bearer first-token-of-two", 401)

	pprof := func(query string) *exec.Cmd {
		address := fmt.Sprintf("https://:%s@%s/debug/pprof/profile?%s", daemonToken, d.address(), query)
		return withEnv(command(dir, "go", "tool", "pprof", "-top", "-sample_index=branches", address),
			"PPROF_TMPDIR="+dir, "SSL_CERT_FILE="+filepath.Join(dir, "cert.pem"))
	}
	wait := begin(t, pprof("seconds=200&pid="+s.pid))
	d.awaitCounters(s, "are on")
	s.do("work 400")
	check(t, s.cmd.Process.Kill())
	end := wait()
	if !regexp.MustCompile(`\b300 .*\[if false\] example.com/case/main.go:16:2`).MatchString(end.stdout) {
		t.Errorf("pprof lacks the count: %v", end)
	}
	wantText(t, run(t, pprof("seconds=1")).stderr, "name one process")
}

// Prometheus scrapes the metrics, and finds the targets. A profile is no exposition, so those are not up.
func TestServeToPrometheus(t *testing.T) {
	prometheus := testenv.NeedProgram(t, "prometheus")
	s := newSmallService(t)
	d := newDaemon(t, "--listen=127.0.0.1:0", "--scrape-only", "--pid", s.pid)
	d.awaitTargets(true, s)
	writeFile(t, filepath.Join(d.dir, "prometheus.yml"), fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
- job_name: branchd
  authorization: {credentials: %[1]s}
  static_configs: [{targets: ["%[2]s"]}]
- job_name: profiles
  authorization: {credentials: %[1]s}
  metrics_path: /debug/pprof/profile
  params: {seconds: ["0.1"]}
  http_sd_configs: [{url: "http://%[2]s/discovery", authorization: {type: Bearer, credentials: %[1]s}}]
`, daemonToken, d.address()))
	free := httptest.NewServer(nil) // older releases do not say which port they got
	free.Close()
	testenv.Start(t, command(d.dir, prometheus, "--web.listen-address="+free.Listener.Addr().String()))
	for _, query := range []string{
		`up{job="branchd"} == 1`, `branchd_targets == 1`, `process_cpu_seconds_total`, `branchd_push_failures_total{reason="server"} == 0`,
		`up{job="profiles",service_name="selected",host="here",pid="` + s.pid + `"}`, `branchd_windows_total > 0`,
	} {
		slowly(t, query, func() bool {
			r, _ := http.NewRequest("GET", free.URL+"/api/v1/query?query="+url.QueryEscape(query), nil)
			_, body := answerTo(http.DefaultClient, r)
			return strings.Contains(body, `"value"`)
		})
	}
}
