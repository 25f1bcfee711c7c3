package otlp

import (
	"crypto/sha256"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/google/pprof/profile"
	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	profilespb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/branchd/branchd/internal/export/encoded"
	"github.com/branchd/branchd/internal/export/spool"
)

// evidenceKey holds what pprof's label "evidence" does.
const evidenceKey = "branchd.evidence"

var scope = sync.OnceValue(func() *commonpb.InstrumentationScope {
	s := &commonpb.InstrumentationScope{Name: "branchd"}
	if info, ok := debug.ReadBuildInfo(); ok {
		s.Version = info.Main.Version
	}
	return s
})

// encode gives the request for a part: one profile for each sample type that has a value.
func encode(part spool.Part, given map[string]string) ([]byte, error) {
	p, err := parse(part.Profile)
	if err != nil {
		return nil, fmt.Errorf("its profile cannot be read: %w", err)
	}
	d := newDictionary(p, javaScriptType(part.Executable, p.Mapping))
	byType := make([][]*profilespb.Sample, len(p.SampleType))
	for _, s := range p.Sample {
		if !slices.ContainsFunc(s.Value, func(value int64) bool { return value != 0 }) {
			continue
		}
		stack, attributes := d.stack(s.Location), []int32(nil)
		if evidence := s.Label["evidence"]; len(evidence) > 0 {
			attributes = d.attribute(evidenceKey, evidence[0])
		}
		for i, value := range s.Value {
			if value != 0 {
				byType[i] = append(byType[i], &profilespb.Sample{StackIndex: stack, AttributeIndices: attributes, Values: s.Value[i : i+1]})
			}
		}
	}
	var profiles []*profilespb.Profile
	for i, t := range p.SampleType {
		if len(byType[i]) == 0 {
			continue
		}
		id := sha256.Sum256([]byte(part.ID + t.Type)) // the same each time that the part is sent
		one := &profilespb.Profile{
			SampleType: d.valueType(t), Samples: byType[i], ProfileId: id[:16],
			TimeUnixNano: uint64(p.TimeNanos), DurationNano: uint64(p.DurationNanos),
		}
		// A backend may multiply by the period, which only the timer's samples have.
		if one.PeriodType, one.Period = one.SampleType, 1; t.Type == "samples" || t.Unit == "nanoseconds" {
			one.PeriodType, one.Period = d.valueType(p.PeriodType), p.Period
		}
		if t.Type == p.DefaultSampleType { // tools show the first
			profiles = slices.Insert(profiles, 0, one)
		} else {
			profiles = append(profiles, one)
		}
	}
	return proto.Marshal(&collectorpb.ExportProfilesServiceRequest{
		ResourceProfiles: []*profilespb.ResourceProfiles{{
			Resource:      resource(part, given),
			ScopeProfiles: []*profilespb.ScopeProfiles{{Scope: scope(), Profiles: profiles}},
		}},
		Dictionary: d.message(),
	})
}

func parse(packed []byte) (*profile.Profile, error) {
	data, err := encoded.Unpack(packed)
	if err != nil {
		return nil, err
	}
	p, err := profile.ParseUncompressed(data)
	if err != nil {
		return nil, err
	}
	return p, p.CheckValid()
}
