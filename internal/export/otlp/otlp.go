// Package otlp is a spool's receiver: an OpenTelemetry collector or backend, spoken to in OTLP/HTTP
// with binary protobuf. The spool holds pprof, which becomes OTLP only as it is sent. So what
// waits there outlasts a change of the protocol, whose profiles are still in development.
package otlp

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/branchd/branchd/internal/export/encoded"
	"github.com/branchd/branchd/internal/export/post"
	"github.com/branchd/branchd/internal/export/spool"
	"github.com/branchd/branchd/internal/wire"
)

const (
	// Version is the release of OTLP that go.mod names.
	Version = "1.11"
	// developmentVersion lets a receiver refuse a schema that it would misread.
	developmentVersion = "1"

	protobufType = "application/x-protobuf"
	// maxBytes of pprof keep a request under the 4 MiB that gRPC takes by default, further down a pipeline.
	maxBytes = 1 << 20
)

// Options say where the receiver is, and who calls.
type Options struct {
	// URL is whole, with its route.
	URL     url.URL
	Headers http.Header
	TLS     *tls.Config
	Timeout time.Duration
	Gzip    bool
	// Resource has attributes for every profile.
	Resource map[string]string
}

type receiver struct {
	Options
	*post.Client
}

// New makes no connection yet.
func New(o Options) spool.Receiver {
	header := http.Header{"Content-Type": {protobufType}, "Otlp-Profiles-Development-Version": {developmentVersion}, "Content-Encoding": nil}
	if o.Gzip {
		header.Set("Content-Encoding", "gzip")
	}
	return &receiver{o, post.New(o.URL, header, o.Headers, o.TLS, o.Timeout)}
}

func (*receiver) Split(whole encoded.Profile) []encoded.Profile {
	return whole.Portable().Split(maxBytes)
}

func (r *receiver) Send(ctx context.Context, p spool.Part) *spool.Failure {
	body, err := encode(p, r.Resource)
	if err != nil {
		return &spool.Failure{Err: err, Reason: spool.Damaged}
	}
	if r.Gzip {
		body = encoded.Gzip(body)
	}
	answer, err := r.Post(ctx, body)
	switch {
	case err != nil:
		return &spool.Failure{Err: err, Reason: spool.Network}
	case answer.Succeeded():
		return r.judgeSuccess(answer)
	}
	return r.judgeFailure(answer)
}

// judgeSuccess never asks for another try, which would count twice what was taken.
func (r *receiver) judgeSuccess(a post.Answer) *spool.Failure {
	var response collectorpb.ExportProfilesServiceResponse
	// With a body that cannot be read, the status stands.
	if a.Is("application/json") {
		_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(a.Body, &response)
	} else {
		_ = proto.Unmarshal(a.Body, &response)
	}
	partial := response.GetPartialSuccess()
	switch rejected, message := partial.GetRejectedProfiles(), r.Quote(partial.GetErrorMessage()); {
	case rejected > 0:
		return &spool.Failure{Err: fmt.Errorf("it rejected %d of the sample types, and may have taken the others: %s", rejected, message), Reason: spool.Partial}
	case message != "":
		return &spool.Failure{Err: errors.New(message), Reason: spool.Warned}
	}
	return nil
}

// judgeFailure keeps to OTLP's rule: of all 4xx and 5xx, only 429, 502, 503 and 504 are tried again.
func (r *receiver) judgeFailure(a post.Answer) *spool.Failure {
	f := &spool.Failure{Err: fmt.Errorf("%s: %s", a.Status(), r.Quote(statusMessage(a))), After: a.Wait()}
	remedy := "check --otlp-url and OTEL_EXPORTER_OTLP_HEADERS"
	switch code := a.Code; {
	case code == http.StatusTooManyRequests:
		f.Reason = spool.Throttled
	case code == http.StatusBadGateway || code == http.StatusServiceUnavailable || code == http.StatusGatewayTimeout:
		f.Reason = spool.Server
	case code >= 500 || code == http.StatusRequestTimeout:
		f.Reason, f.Final = spool.Server, true
	case code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge || code == http.StatusUnprocessableEntity:
		f.Reason = spool.Refused
	case code == http.StatusNotFound:
		remedy = "check --otlp-url, and that the collector has a pipeline for profiles"
		fallthrough
	default:
		if f.Reason, f.Final = spool.Denied, code >= 400; f.Final {
			remedy += "; then reload or restart the daemon, to send again what was denied"
		}
		f.Err = fmt.Errorf("%w: %s", f.Err, remedy)
	}
	return f
}

// statusMessage reads a google.rpc.Status, whose module is not worth its one field. A proxy answers in plain text.
func statusMessage(a post.Answer) string {
	const messageField = 2
	if a.Is(protobufType) {
		for f := range wire.Fields(a.Body) {
			if f.Number == messageField {
				return string(f.Content)
			}
		}
		return ""
	}
	var status struct{ Message string }
	if json.Unmarshal(a.Body, &status) == nil && status.Message != "" {
		return status.Message
	}
	return string(a.Body)
}
