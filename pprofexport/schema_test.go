package pprofexport

import (
	"bytes"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/branchd/branchd/branch"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// schema reads table.proto, which has only flat messages, so that the tests need no protoc.
func schema(t *testing.T) protoreflect.FileDescriptor {
	source, err := os.ReadFile("table.proto")
	check(t, err)
	file := &descriptorpb.FileDescriptorProto{Name: new("table.proto"), Syntax: new("proto3")}
	code := regexp.MustCompile(`//.*`).ReplaceAllString(string(source), "")
	for _, m := range regexp.MustCompile(`message (\w+) +\{([^}]*)\}`).FindAllStringSubmatch(code, -1) {
		message := &descriptorpb.DescriptorProto{Name: &m[1]}
		for _, f := range regexp.MustCompile(`(repeated )?(\w+) (\w+) = (\d+);`).FindAllStringSubmatch(m[2], -1) {
			number, _ := strconv.Atoi(f[4])
			field := &descriptorpb.FieldDescriptorProto{Name: &f[3], Number: new(int32(number)), TypeName: &f[2]}
			if scalar, is := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(f[2])]; is {
				field.Type, field.TypeName = descriptorpb.FieldDescriptorProto_Type(scalar).Enum(), nil
			}
			if f[1] != "" {
				field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
			}
			message.Field = append(message.Field, field)
		}
		file.MessageType = append(file.MessageType, message)
	}
	descriptor, err := protodesc.NewFile(file, nil)
	check(t, err)
	return descriptor
}

// fullExample sets every field of the table, and no two numbers or texts of a message are equal.
func fullExample() *branch.Profile {
	step := func(outcome string) branch.Step {
		return branch.Step{File: "app/a.go", Line: 11, Column: 2, Kind: "if", Outcome: outcome}
	}
	frame := branch.Frame{Function: "f", Symbol: "_Z1f", File: "/src/a.go", Line: 12, StartLine: 10}
	seen := branch.Observations{Evidence: branch.LBR, Counts: []uint64{7, 8}, Mispredicts: []uint64{1, 0}, Effective: 2.5}
	here := branch.Instruction{Address: 0x40, Location: &branch.Location{
		Address: 0x1040, Frames: []branch.Frame{frame}, Mapping: &branch.Mapping{Start: 0x1000, Limit: 0x2000, Offset: 16, File: "/bin/app", BuildID: "ab"},
	}}
	there := branch.Instruction{Location: &branch.Location{Address: 9}}
	return &branch.Profile{
		Whole: true, Target: "app", Notes: branch.Notes{{Code: branch.NoEBPF, Cause: "denied", Remedy: "use sudo"}},
		Skipped:   []branch.SkippedFile{{Name: "b.go", Reason: "generated"}},
		Enclosing: map[branch.Frame][]branch.Step{frame: {step("true")}},
		Files: []branch.File{{
			Name: "app/a.go", Path: "/src/a.go", Hash: "cafe", Source: "/overlay/a.go", Identity: "shop/a.go", Watched: 1000, Bound: 3,
			Lines:  []branch.LineCount{{Line: 10, Count: 5, AtMost: true}, {Line: 12, Count: 4, Ignored: true}},
			Seams:  []branch.Seam{{ID: 77, Ends: true, Bounds: []branch.SeamBound{{Line: 10, Column: 6, Bound: 1}}}},
			Gaps:   &branch.Gaps{Functions: 2, Outcomes: 6, Lines: []int{30, 33}},
			Build:  branch.Build{Path: "/bin/app", ID: "ab", Key: "abc"},
			Binary: &branch.Binary{Bias: 4096, Unchosen: 8, LeftOut: []branch.LeftOut{{Name: "g", Reason: "odd", Address: 0x80, Jumps: 5}}},
			Functions: []branch.Function{{TopLevel: true, CallsUnknown: true, InSource: true, Unlisted: 4}, {
				Name: "f", Lines: branch.LineRange{First: 10, Last: 20}, Column: 6, Ignored: true, Calls: 5, Evidence: branch.Burst,
				Margin: 2, Bound: 3, CPU: 900, HotPath: []branch.Step{step("true")},
				Values: []branch.ValueSite{{Line: 13, Column: 4, Kind: "call", Text: "w.Write", Values: []branch.Value{{Name: "*os.File", Count: 3}}, Other: 1}},
				Decisions: []branch.Decision{{
					Line: 11, Column: 2, Kind: "if", Address: 0x44, Text: "ok", Evidence: branch.Derived, Margin: 9, Observed: []branch.Observations{seen},
					Outcomes: []branch.Outcome{{Name: "true", Text: "1, 2", Count: 4, Ignored: true, CPU: 800, Encloses: []branch.LineRange{{First: 12, Last: 15}}}, {Name: "false"}},
				}},
			}},
		}},
		Samples: branch.Samples{Event: "cpu-clock", Lost: 6, Unsampled: 70, SystemKnown: true, Branches: branch.Branches{
			Source: "Intel LBR", Records: 50, Duplicates: 1, Kernel: 2, Unresolved: 3, Impossible: 4,
			Jumps:  []branch.Jump{{At: here, Text: "jne 0x60", Observed: seen, Leads: [2]branch.Step{step("false"), step("true")}}},
			Calls:  []branch.IndirectCall{{At: here, Targets: []branch.CallTarget{{To: there, Count: 9, Mispredicts: 3}}}},
			Ranges: []branch.Range{{From: here, To: there, FallThrough: true, Count: 5}},
			Paths:  []branch.JumpPath{{Entry: here, Steps: []branch.JumpStep{{Address: 0x40, Taken: true}}}},
			Misses: []branch.Misses{{At: there, Count: 7}},
		}},
	}
}

func tableOf(t testing.TB, p *branch.Profile) []byte {
	var data bytes.Buffer
	check(t, (&table{p, []total{{"cpu", 900}}}).write(&data))
	return data.Bytes()
}

// testdata/table.txtpb is fullExample by the names of table.proto.
func TestTheTableIsAsItsSchemaSays(t *testing.T) {
	messages := schema(t).Messages()
	got, want := dynamicpb.NewMessage(messages.ByName("Table")), dynamicpb.NewMessage(messages.ByName("Table"))
	spelled, err := os.ReadFile("testdata/table.txtpb")
	check(t, err)
	check(t, prototext.Unmarshal(spelled, want))
	check(t, proto.Unmarshal(tableOf(t, fullExample()), got))
	if !proto.Equal(got, want) {
		t.Errorf("written:\n%s", prototext.Format(got))
	}

	data, err := proto.Marshal(want)
	check(t, err)
	read, err := parseTable(data, &allowance{left: 1 << 20, spent: errSwells})
	if check(t, err); !reflect.DeepEqual(read.profile, fullExample()) {
		t.Errorf("read: %+v", read.profile)
	}

	used := map[protoreflect.FullName]bool{}
	noteFields(want, used)
	for i := range messages.Len() {
		for fields, j := messages.Get(i).Fields(), 0; j < fields.Len(); j++ {
			if name := fields.Get(j).FullName(); !used[name] {
				t.Errorf("the example lacks %s", name)
			}
		}
	}
}

func noteFields(m protoreflect.Message, used map[protoreflect.FullName]bool) {
	for field, v := range m.Range {
		switch used[field.FullName()] = true; {
		case field.Message() == nil:
		case field.IsList():
			for i := range v.List().Len() {
				noteFields(v.List().Get(i).Message(), used)
			}
		default:
			noteFields(v.Message(), used)
		}
	}
}
