package pprofexport

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/wire"
)

// Users keep their files. This one was written once, and is never written again.
func TestVersion1OpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.pb.gz")
	if err != nil {
		t.Fatal(err)
	}
	if got := decode(t, data); !reflect.DeepEqual(got, example()) {
		t.Errorf("got %+v", got)
	}
}

// edited returns the example after another tool has changed it, uncompressed.
func edited(t testing.TB, edit func(p *profile.Profile, table *string)) []byte {
	t.Helper()
	p := parse(t, encode(t, example()))
	edit(p, &p.Comments[len(p.Comments)-1])
	var b bytes.Buffer
	if err := p.WriteUncompressed(&b); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func replacing(t testing.TB, old, replacement string) []byte {
	return edited(t, func(_ *profile.Profile, table *string) { *table = strings.Replace(*table, old, replacement, 1) })
}

func compress(t testing.TB, w io.WriteCloser, data []byte) {
	t.Helper()
	_, err := w.Write(data)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
}

func gzipped(t testing.TB, data []byte) []byte {
	var b bytes.Buffer
	compress(t, gzip.NewWriter(&b), data)
	return b.Bytes()
}

// withTable returns the example with another table, which states no decisions.
func withTable(t testing.TB, message []byte) []byte {
	var b bytes.Buffer
	compress(t, zlib.NewWriter(&b), message)
	return edited(t, func(_ *profile.Profile, table *string) {
		*table = "#branchd version=1 decisions=0 table=" + base64.StdEncoding.EncodeToString(b.Bytes())
	})
}

func TestReadRefuses(t *testing.T) {
	const limit = 1 << 20
	flipped := encode(t, example())
	flipped[len(flipped)-6] ^= 1
	for _, c := range []struct {
		name string
		data []byte
		want string
	}{
		{"nothing", nil, "empty"},
		{"JSON", []byte(`{"version": 1}`), "not a pprof profile"},
		{"a program", []byte("\x7fELF\x02\x01"), "not a pprof profile"},
		{"perf.data", []byte("PERFILE2h\x00\x00"), "not a pprof profile"},
		{"gzipped text", gzipped(t, []byte("hello, world")), "not a pprof profile"},
		{"a flipped bit", flipped, "damaged"},
		{"a large file", bytes.Repeat([]byte{0x32, 0}, limit), "over 1 GiB"},
		{"a bomb", gzipped(t, make([]byte, limit+1)), "over 1 GiB"},
		{"a bomb in the table", withTable(t, make([]byte, limit+1)), "over 1 GiB"},
		{"a table of empty records", withTable(t, bytes.Repeat(within(nil, tableFile), limit/4)), "over 1 GiB"},
		{"a malformed table", withTable(t, within(make([]byte, 9), tableFile)[:2]), "malformed"},
		{"a location with a field 0", append(replacing(t, "", ""), within([]byte("\x08\x01\x00\x00"), wire.ProfileLocation)...), "malformed"},
		{"a newer version", replacing(t, "version=3", "version=5"), "version 5, and this branchd reads up to 4: upgrade"},
		{"no version", replacing(t, "version=3", ""), "no format version"},
		{"a short table", replacing(t, "decisions=3", "decisions=4"), `holds 3 decisions but states "4"`},
		{"a cut comment", edited(t, func(_ *profile.Profile, table *string) { *table = (*table)[:200] }), "cut short"},
		{"a difference", edited(t, func(p *profile.Profile, _ *string) { p.Scale(-1) }), "difference"},
		{"a heap profile", edited(t, func(p *profile.Profile, _ *string) {
			p.SampleType[0].Type, p.SampleType[1].Type = "alloc_objects", "alloc_space"
		}), `holds "alloc_objects", not CPU time`},
	} {
		if _, err := read(bytes.NewReader(c.data), limit); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestEveryTruncationIsNamed(t *testing.T) {
	data := encode(t, example())
	for size := 1; size < len(data); size++ {
		if _, err := Read(bytes.NewReader(data[:size])); !errors.Is(err, errTruncated) {
			t.Fatalf("%d of %d bytes: %v", size, len(data), err)
		}
	}
}

func TestReadIgnoresWhatALaterVersionAdds(t *testing.T) {
	later := wire.AppendValue(within([]byte("new"), 99), 98, 1)
	if p := decode(t, withTable(t, append(later, within([]byte("app"), tableTarget)...))); p.Target != "app" {
		t.Errorf("got %+v", p)
	}
	if p := decode(t, replacing(t, "version=3", "version=3 new=key")); !reflect.DeepEqual(p, example()) {
		t.Errorf("got %+v", p)
	}
}

func TestReadPlainProfile(t *testing.T) {
	p := decode(t, edited(t, func(p *profile.Profile, _ *string) {
		p.Comments, p.SampleType = nil, p.SampleType[:2]
		for _, s := range p.Sample {
			s.Value = s.Value[:2]
		}
	}))
	if !reflect.DeepEqual(p.Samples.Stacks, example().Samples.Stacks) || p.Files != nil || p.Altered != "" {
		t.Errorf("got %+v", p)
	}
}

func TestReadNoticesALostTable(t *testing.T) {
	if p := decode(t, edited(t, func(p *profile.Profile, _ *string) { p.Comments = nil })); !strings.Contains(p.Altered, "stripped") {
		t.Errorf("got %+v", p)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(f, example()))
	f.Add(encode(f, sampledExample()))
	f.Add(encode(f, &branch.Profile{}))
	f.Add(replacing(f, "", ""))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := read(bytes.NewReader(data), 1<<20)
		if err != nil || p.Altered != "" {
			return
		}
		if again := decode(t, encode(t, p)); !reflect.DeepEqual(again.Files, p.Files) {
			t.Errorf("stored again, %+v became %+v", p.Files, again.Files)
		}
	})
}

// Compression keeps FuzzRead from reaching far into the table.
func FuzzTable(f *testing.F) {
	f.Add(tableOf(f, fullExample()))
	f.Fuzz(func(t *testing.T, message []byte) {
		first, err := parseTable(message, &allowance{left: 1 << 22, spent: errSwells})
		if err != nil {
			return
		}
		again, err := parseTable(tableOf(t, first.profile), &allowance{left: 1 << 23, spent: errSwells})
		if err != nil || !reflect.DeepEqual(again.profile.Files, first.profile.Files) {
			t.Errorf("packed again, %+v became %+v, %v", first.profile.Files, again, err)
		}
	})
}
