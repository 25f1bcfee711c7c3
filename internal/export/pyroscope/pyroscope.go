// Package pyroscope is a spool's receiver: Pyroscope, spoken to in the Connect protocol's JSON form.
package pyroscope

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/internal/export/encoded"
	"github.com/branchd/branchd/internal/export/post"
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

type receiver struct{ *post.Client }

// New makes no connection yet.
func New(o Options) spool.Receiver {
	public, private := http.Header{"Content-Type": {"application/json"}, "Connect-Protocol-Version": {"1"}}, http.Header{}
	if o.Tenant != "" {
		public.Set("X-Scope-OrgID", o.Tenant)
	}
	if o.User != "" {
		private.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(o.User+":"+o.Token)))
	} else if o.Token != "" {
		private.Set("Authorization", "Bearer "+o.Token)
	}
	o.URL.Path = strings.TrimSuffix(strings.TrimRight(o.URL.Path, "/"), route) + route
	return &receiver{post.New(o.URL, public, private, &tls.Config{RootCAs: o.Roots}, o.Timeout)}
}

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
	answer, err := r.Post(ctx, requestBody(p))
	if err != nil {
		return &spool.Failure{Err: err, Reason: spool.Network}
	}
	return judge(answer, r.Quote(string(answer.Body)))
}

func judge(a post.Answer, text string) *spool.Failure {
	f := &spool.Failure{Err: fmt.Errorf("%s: %s", a.Status(), text), After: a.Wait()}
	switch code := a.Code; {
	case a.Succeeded():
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
