// Package pyroscope is a spool's receiver: Pyroscope, spoken to in the Connect protocol's JSON form.
package pyroscope

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/branchd/branchd/internal/export/encoded"
	"github.com/branchd/branchd/internal/export/spool"
)

const route = "/push.v1.PusherService/Push"

// maxBytes is well under Pyroscope's defaults, which refuse a profile of over 4 MiB unpacked, and
// throttle for good one that is larger than their burst of 2 MiB.
const maxBytes = 1 << 20

// Options say where Pyroscope is, and who calls.
type Options struct {
	URL url.URL
	// Token is the password if there is a User, and else a bearer token.
	Tenant, User, Token string
	// Roots is nil for the system's certificates.
	Roots   *x509.CertPool
	Timeout time.Duration
}

type receiver struct {
	Options
	client *http.Client
}

// New makes no connection yet.
func New(o Options) spool.Receiver {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxResponseHeaderBytes = 64 << 10
	transport.TLSClientConfig = &tls.Config{RootCAs: o.Roots}
	o.URL.Path = strings.TrimSuffix(strings.TrimRight(o.URL.Path, "/"), route) + route
	return &receiver{o, &http.Client{
		Transport: transport, Timeout: o.Timeout,
		// Following one would turn the push into a GET, whose success would mean nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (r *receiver) Close() { r.client.CloseIdleConnections() }

func (*receiver) Split(whole encoded.Profile) []encoded.Profile {
	return whole.Portable().Split(maxBytes)
}

// These mirror push.v1.PushRequest.
type (
	pushRequest struct {
		Series []series `json:"series"`
	}
	series struct {
		Labels  []label     `json:"labels"`
		Samples []rawSample `json:"samples"`
	}
	label struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	rawSample struct {
		RawProfile []byte `json:"rawProfile"`
		ID         string `json:"ID"`
	}
)

func requestBody(p spool.Part) []byte {
	// Without __delta__, Pyroscope may take values for running totals.
	s := series{Labels: []label{{"__delta__", "false"}, {"__name__", "process_cpu"}}, Samples: []rawSample{{p.Profile, p.ID}}}
	for _, name := range slices.Sorted(maps.Keys(p.Labels)) {
		s.Labels = append(s.Labels, label{name, p.Labels[name]})
	}
	body, _ := json.Marshal(pushRequest{[]series{s}}) // strings and bytes always can be
	return body
}

func (r *receiver) Send(ctx context.Context, p spool.Part) *spool.Failure {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL.String(), bytes.NewReader(requestBody(p)))
	if err != nil {
		return &spool.Failure{Err: err, Reason: spool.Network}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Connect-Protocol-Version", "1")
	request.Header.Set("User-Agent", "branchd")
	if r.Tenant != "" {
		request.Header.Set("X-Scope-OrgID", r.Tenant)
	}
	if r.User != "" {
		request.SetBasicAuth(r.User, r.Token)
	} else if r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return &spool.Failure{Err: err, Reason: spool.Network}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status says enough
	return judge(response, bytes.TrimSpace(text))
}

func judge(response *http.Response, text []byte) *spool.Failure {
	f := &spool.Failure{Err: fmt.Errorf("%s: %.300s", response.Status, text)}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		f.After = time.Duration(min(max(seconds, 0), 300)) * time.Second
	}
	switch code := response.StatusCode; {
	case code/100 == 2 && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil
	case code == http.StatusTooManyRequests:
		f.Reason = spool.Throttled
	case code >= 500 || code == http.StatusRequestTimeout:
		f.Reason = spool.Server
	case code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge || code == http.StatusUnprocessableEntity:
		f.Reason = spool.Refused
	default:
		f.Reason, f.Err = spool.Denied, fmt.Errorf("%w: check --push-url, --push-tenant and the push token", f.Err)
	}
	return f
}
