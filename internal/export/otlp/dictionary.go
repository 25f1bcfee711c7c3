package otlp

import (
	"encoding/binary"

	"github.com/google/pprof/profile"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	profilespb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
)

// A table holds each entry once. As OTLP wants, the first is the empty one, whose key is the zero key.
type table[K comparable, V any] struct {
	entries []V
	indexes map[K]int32
}

func newTable[K comparable, V any](empty V, sizeHint int) table[K, V] {
	t := table[K, V]{append(make([]V, 0, sizeHint+1), empty), make(map[K]int32, sizeHint)}
	var zero K
	t.indexes[zero] = 0
	return t
}

func (t *table[K, V]) index(key K, build func() V) int32 {
	i, known := t.indexes[key]
	if !known {
		i = int32(len(t.entries))
		t.entries, t.indexes[key] = append(t.entries, build()), i
	}
	return i
}

// A dictionary gathers what the samples of one request refer to, and nothing else.
type dictionary struct {
	strings    table[string, string]
	attributes table[[2]string, *profilespb.KeyValueAndUnit]
	mappings   table[mappingKey, *profilespb.Mapping]
	functions  table[functionKey, *profilespb.Function]
	// These two have their numbers for keys, as varints.
	locations table[string, *profilespb.Location]
	stacks    table[string, *profilespb.Stack]

	converted  map[*profile.Location]int32
	javaScript string // the frame type
}

type (
	mappingKey struct {
		start, limit, offset uint64
		file, buildID        string
	}
	functionKey struct {
		name, symbol, file int32
		startLine          int64
	}
)

func newDictionary(p *profile.Profile, javaScript string) *dictionary {
	return &dictionary{
		strings:    newTable[string]("", len(p.Function)),
		attributes: newTable[[2]string](&profilespb.KeyValueAndUnit{}, 0),
		mappings:   newTable[mappingKey](&profilespb.Mapping{}, len(p.Mapping)),
		functions:  newTable[functionKey](&profilespb.Function{}, len(p.Function)),
		locations:  newTable[string](&profilespb.Location{}, len(p.Location)),
		stacks:     newTable[string](&profilespb.Stack{}, len(p.Sample)),
		converted:  make(map[*profile.Location]int32, len(p.Location)), javaScript: javaScript,
	}
}

func (d *dictionary) message() *profilespb.ProfilesDictionary {
	return &profilespb.ProfilesDictionary{
		StringTable: d.strings.entries, AttributeTable: d.attributes.entries, MappingTable: d.mappings.entries,
		FunctionTable: d.functions.entries, LocationTable: d.locations.entries, StackTable: d.stacks.entries,
		LinkTable: []*profilespb.Link{{TraceId: make([]byte, 16), SpanId: make([]byte, 8)}},
	}
}

func (d *dictionary) text(s string) int32 { return d.strings.index(s, func() string { return s }) }

func (d *dictionary) valueType(t *profile.ValueType) *profilespb.ValueType {
	return &profilespb.ValueType{TypeStrindex: d.text(t.Type), UnitStrindex: d.text(t.Unit)}
}

// attribute gives a list of one, or of none for an empty value.
func (d *dictionary) attribute(key, value string) []int32 {
	if value == "" {
		return nil
	}
	return []int32{d.attributes.index([2]string{key, value}, func() *profilespb.KeyValueAndUnit {
		return &profilespb.KeyValueAndUnit{KeyStrindex: d.text(key), Value: stringValue(value)}
	})}
}

func stringValue(s string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: s}}
}

func (d *dictionary) mapping(m *profile.Mapping) int32 {
	if m == nil {
		return 0
	}
	return d.mappings.index(mappingKey{m.Start, m.Limit, m.Offset, m.File, m.BuildID}, func() *profilespb.Mapping {
		return &profilespb.Mapping{
			MemoryStart: m.Start, MemoryLimit: m.Limit, FileOffset: m.Offset, FilenameStrindex: d.text(m.File),
			AttributeIndices: d.attribute("process.executable.build_id.gnu", m.BuildID),
		}
	})
}

func (d *dictionary) function(f *profile.Function) int32 {
	key := functionKey{d.text(f.Name), d.text(f.SystemName), d.text(f.Filename), f.StartLine}
	return d.functions.index(key, func() *profilespb.Function {
		return &profilespb.Function{NameStrindex: key.name, SystemNameStrindex: key.symbol, FilenameStrindex: key.file, StartLine: key.startLine}
	})
}

// location keeps the order of the lines: in both formats, the innermost is first.
func (d *dictionary) location(l *profile.Location) int32 {
	if i, known := d.converted[l]; known {
		return i
	}
	result := &profilespb.Location{MappingIndex: d.mapping(l.Mapping), Address: l.Address, AttributeIndices: d.attribute("profile.frame.type", frameType(l, d.javaScript))}
	key := binary.AppendUvarint(binary.AppendUvarint(make([]byte, 0, 64), uint64(result.MappingIndex)), l.Address)
	for _, line := range l.Line {
		function := d.function(line.Function)
		result.Lines = append(result.Lines, &profilespb.Line{FunctionIndex: function, Line: line.Line})
		key = binary.AppendVarint(binary.AppendUvarint(key, uint64(function)), line.Line)
	}
	i := d.locations.index(string(key), func() *profilespb.Location { return result })
	d.converted[l] = i
	return i
}

// stack keeps the order too: the leaf is first.
func (d *dictionary) stack(locations []*profile.Location) int32 {
	indexes, key := make([]int32, len(locations)), make([]byte, 0, 64)
	for i, l := range locations {
		indexes[i] = d.location(l)
		key = binary.AppendUvarint(key, uint64(indexes[i]))
	}
	return d.stacks.index(string(key), func() *profilespb.Stack { return &profilespb.Stack{LocationIndices: indexes} })
}
