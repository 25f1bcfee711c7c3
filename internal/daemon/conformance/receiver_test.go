package conformance

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"connectrpc.com/connect"
	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
)

// Pyroscope's defaults, from its pkg/validation/limits.go.
const (
	maxProfileBytes, burstBytes      = 4 << 20, 2 << 20
	maxSamples, maxSampleLabels      = 16_000, 100
	maxLabels, maxName, maxValue     = 30, 1024, 2048
	maxString                        = 65_535
	rejectOlderThan, rejectNewerThan = time.Hour, 10 * time.Minute
)

var (
	labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	uuid      = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// A receiver implements Pyroscope's PusherService.
type receiver struct {
	mu sync.Mutex
	// troubles are the answers to the first pushes.
	troubles []connect.Code
	faults   []error
	// stored has one profile for each series and millisecond, as a query would give.
	stored map[string]*googlev1.Profile
}

func (r *receiver) Push(_ context.Context, request *connect.Request[pushv1.PushRequest]) (*connect.Response[pushv1.PushResponse], error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.troubles) > 0 {
		code := r.troubles[0]
		r.troubles = r.troubles[1:]
		return nil, connect.NewError(code, errors.New("not now"))
	}
	if err := r.take(request); err != nil {
		r.faults = append(r.faults, err)
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	return connect.NewResponse(&pushv1.PushResponse{}), nil
}

func (r *receiver) take(request *connect.Request[pushv1.PushRequest]) error {
	if tenant := request.Header().Get("X-Scope-OrgID"); tenant != "shop" || len(request.Msg.Series) == 0 {
		return fmt.Errorf("tenant %q, and %d series", tenant, len(request.Msg.Series))
	}
	for _, series := range request.Msg.Series {
		labels := map[string]string{}
		for _, l := range series.Labels {
			if _, twice := labels[l.Name]; twice || !labelName.MatchString(l.Name) || len(l.Name) > maxName || len(l.Value) > maxValue {
				return fmt.Errorf("the label %v", l)
			}
			labels[l.Name] = l.Value
		}
		if len(labels) > maxLabels || labels["__name__"] == "" || labels["service_name"] == "" || labels["__delta__"] != "false" {
			return fmt.Errorf("the labels %v", labels)
		}
		for _, raw := range series.Samples {
			p, err := parse(raw)
			if err != nil {
				return err
			}
			r.stored[fmt.Sprint(labels, p.TimeNanos/1e6)] = p
		}
	}
	return nil
}

func parse(raw *pushv1.RawSample) (*googlev1.Profile, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(raw.RawProfile))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(unzipped)
	p := &googlev1.Profile{}
	if err := errors.Join(err, p.UnmarshalVT(data)); err != nil {
		return nil, err
	}
	age := time.Since(time.Unix(0, p.TimeNanos))
	switch {
	case !uuid.MatchString(raw.ID):
		return nil, fmt.Errorf("the id %q", raw.ID)
	case len(data) > min(maxProfileBytes, burstBytes) || len(p.Sample) > maxSamples:
		return nil, fmt.Errorf("%d bytes and %d samples", len(data), len(p.Sample))
	case age > rejectOlderThan || age < -rejectNewerThan:
		return nil, fmt.Errorf("an age of %v", age)
	case p.PeriodType == nil:
		return nil, errors.New("no period type")
	}
	for _, text := range p.StringTable {
		if !utf8.ValidString(text[max(len(text)-maxString, 0):]) {
			return nil, fmt.Errorf("the string %.40q", text)
		}
	}
	for _, l := range p.Location {
		if len(l.Line) == 0 { // Pyroscope would take it, and show nothing of it
			return nil, fmt.Errorf("the location %v", l)
		}
	}
	for _, t := range p.SampleType {
		if name := p.StringTable[t.Type]; strings.Contains(name, "-") {
			return nil, fmt.Errorf("the sample type %q", name)
		}
	}
	for _, s := range p.Sample {
		if len(s.Value) != len(p.SampleType) || len(s.Label) > maxSampleLabels {
			return nil, fmt.Errorf("the sample %v", s)
		}
	}
	return p, nil
}

// total adds up one sample type over all that is stored.
func (r *receiver) total(sampleType string) (sum int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.stored {
		for i, t := range p.SampleType {
			for _, s := range p.Sample {
				if p.StringTable[t.Type] == sampleType {
					sum += s.Value[i]
				}
			}
		}
	}
	return sum
}
