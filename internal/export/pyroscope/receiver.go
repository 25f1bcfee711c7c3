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
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/branchd/branchd/internal/daemon/config"
)

const route = "/push.v1.PusherService/Push"

// A Receiver is a Pyroscope, spoken to in the Connect protocol's JSON form.
type Receiver struct {
	config.Push
	endpoint string
	client   *http.Client
}

// NewReceiver makes no connection yet.
func NewReceiver(c config.Push) (*Receiver, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxResponseHeaderBytes = 64 << 10
	if c.CAFile != "" {
		pem, err := config.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--push-ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--push-ca: %s holds no certificate in PEM form", c.CAFile)
		}
	}
	endpoint := *c.URL
	endpoint.Path = strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), route) + route
	return &Receiver{c, endpoint.String(), &http.Client{
		Transport: transport, Timeout: c.Timeout,
		// Following one would turn the push into a GET, whose success would mean nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// A failure is a push that was not taken.
type failure struct {
	error
	// reason is a value of the metric's label. Only what is "refused" is never tried again.
	reason string
	// after is the wait that the receiver asked for, or 0.
	after time.Duration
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

func requestBody(p Part) []byte {
	// Without __delta__, Pyroscope may take values for running totals.
	s := series{Labels: []label{{"__delta__", "false"}, {"__name__", "process_cpu"}}, Samples: []rawSample{{p.Profile, p.ID}}}
	for _, name := range slices.Sorted(maps.Keys(p.Labels)) {
		s.Labels = append(s.Labels, label{name, p.Labels[name]})
	}
	body, _ := json.Marshal(pushRequest{[]series{s}}) // strings and bytes always can be
	return body
}

// send returns nil if the part was taken.
func (r *Receiver) send(ctx context.Context, p Part) *failure {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.endpoint, bytes.NewReader(requestBody(p)))
	if err != nil {
		return &failure{error: err, reason: "network"}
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
		return &failure{error: err, reason: "network"}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status says enough
	return judge(response, bytes.TrimSpace(text))
}

func judge(response *http.Response, text []byte) *failure {
	f := &failure{error: fmt.Errorf("%s: %.300s", response.Status, text)}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		f.after = time.Duration(min(max(seconds, 0), 300)) * time.Second
	}
	switch code := response.StatusCode; {
	case code/100 == 2 && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil
	case code == http.StatusTooManyRequests:
		f.reason = "throttled"
	case code >= 500 || code == http.StatusRequestTimeout:
		f.reason = "server"
	case code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge || code == http.StatusUnprocessableEntity:
		f.reason = "refused"
	default: // a fault in the settings, which a reload can mend
		f.reason, f.error = "denied", fmt.Errorf("%w: check --push-url, --push-tenant and the push token", f.error)
	}
	return f
}
