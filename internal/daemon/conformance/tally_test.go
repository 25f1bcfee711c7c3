package conformance

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
)

// A tally adds up samples by all that both formats say of them.
type tally map[entry]int64

type entry struct {
	sampleType, evidence string
	// duration tells windows apart. A push may move their start by some milliseconds.
	duration int64
	// stack has a line for each location, leaf first.
	stack string
}

func (t tally) total(sampleType, inLeaf string) (sum int64) {
	for e, value := range t {
		if leaf, _, _ := strings.Cut(e.stack, "\n"); e.sampleType == sampleType && strings.Contains(leaf, inLeaf) {
			sum += value
		}
	}
	return sum
}

const (
	mappingFormat = "%s %s %x-%x+%x "
	lineFormat    = " <%s|%s %s:%d from %d>"
)

// addFile reads a stored window with Pyroscope's decoder of pprof. In branchd's files, ids count from 1.
func (t tally) addFile(path string) {
	p := &googlev1.Profile{}
	must(0, p.UnmarshalVT(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))))
	text := p.StringTable
	for _, s := range p.Sample {
		e := entry{duration: p.DurationNanos}
		for _, label := range s.Label {
			if text[label.Key] == "evidence" {
				e.evidence = text[label.Str]
			}
		}
		for _, id := range s.LocationId {
			l := p.Location[id-1]
			if l.MappingId != 0 {
				m := p.Mapping[l.MappingId-1]
				e.stack += fmt.Sprintf(mappingFormat, text[m.Filename], text[m.BuildId], m.MemoryStart, m.MemoryLimit, m.FileOffset)
			}
			e.stack += fmt.Sprintf("%#x", l.Address)
			for _, line := range l.Line {
				f := p.Function[line.FunctionId-1]
				e.stack += fmt.Sprintf(lineFormat, text[f.Name], text[f.SystemName], text[f.Filename], line.Line, f.StartLine)
			}
			e.stack += "\n"
		}
		for i, value := range s.Value {
			if e.sampleType = text[p.SampleType[i].Type] + "/" + text[p.SampleType[i].Unit]; value != 0 {
				t[e] += value
			}
		}
	}
}

// A dictionary is a request's, as the collector has decoded it.
type dictionary struct{ pprofile.ProfilesDictionary }

func (d dictionary) text(i int32) string { return d.StringTable().At(int(i)) }

func (d dictionary) valueType(t pprofile.ValueType) string {
	return d.text(t.TypeStrindex()) + "/" + d.text(t.UnitStrindex())
}

func (d dictionary) attribute(indexes pcommon.Int32Slice, key string) string {
	for _, i := range indexes.All() {
		if a := d.AttributeTable().At(int(i)); d.text(a.KeyStrindex()) == key {
			return a.Value().Str()
		}
	}
	return ""
}

// madeUpName is what a push calls a place that has no name in the file.
var madeUpName = regexp.MustCompile(`\+0x[0-9a-f]+$|^\[(unknown|vsyscall)]$`)

func (d dictionary) location(l pprofile.Location) (text string) {
	if l.MappingIndex() != 0 {
		m := d.MappingTable().At(int(l.MappingIndex()))
		text = fmt.Sprintf(mappingFormat, d.text(m.FilenameStrindex()), d.attribute(m.AttributeIndices(), "process.executable.build_id.gnu"), m.MemoryStart(), m.MemoryLimit(), m.FileOffset())
	}
	text += fmt.Sprintf("%#x", l.Address())
	for _, line := range l.Lines().All() {
		if f := d.FunctionTable().At(int(line.FunctionIndex())); !madeUpName.MatchString(d.text(f.NameStrindex())) {
			text += fmt.Sprintf(lineFormat, d.text(f.NameStrindex()), d.text(f.SystemNameStrindex()), d.text(f.FilenameStrindex()), line.Line(), f.StartLine())
		}
	}
	return text
}

func profilesOf(request pprofile.Profiles) pprofile.ProfilesSlice {
	return request.ResourceProfiles().At(0).ScopeProfiles().At(0).Profiles()
}

func tallyOf(requests []pprofile.Profiles) tally {
	t := tally{}
	for _, request := range requests {
		d := dictionary{request.Dictionary()}
		for _, p := range profilesOf(request).All() {
			for _, s := range p.Samples().All() {
				e := entry{sampleType: d.valueType(p.SampleType()), evidence: d.attribute(s.AttributeIndices(), "branchd.evidence"), duration: int64(p.DurationNano())}
				for _, i := range d.StackTable().At(int(s.StackIndex())).LocationIndices().All() {
					e.stack += d.location(d.LocationTable().At(int(i))) + "\n"
				}
				for _, value := range s.Values().All() {
					t[e] += value
				}
			}
		}
	}
	return t
}
