package feedback

import (
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

// in places ELF addresses in a mapping whose start has the ELF address first.
func in(file, buildID string, start, first uint64) func(uint64) branch.Instruction {
	m := &branch.Mapping{Start: start, Limit: start + 0x10000, File: file, BuildID: buildID}
	return func(address uint64) branch.Instruction {
		return branch.Instruction{Address: address, Location: &branch.Location{Mapping: m, Address: start + address - first}}
	}
}

func profileOf(ranges ...branch.Range) *branch.Profile {
	return &branch.Profile{Samples: branch.Samples{Branches: branch.Branches{Ranges: ranges}}}
}

func TestAutoFDOFromRecords(t *testing.T) {
	app, again := in("/srv/app", "aa", 0x55550000, 0x1000), in("/tmp/copy", "aa", 0x66660000, 0x1000)
	lib, other := in("/lib/libm.so", "bb", 0x7f000000, 0x26000), in("/opt/libm.so", "cc", 0x7e000000, 0)
	p := profileOf(
		branch.Range{From: app(0x1200), To: app(0x1240), FallThrough: true, Count: 7},
		branch.Range{From: app(0x1100), To: app(0x1110), FallThrough: true, Count: 2},
		branch.Range{From: app(0x1240), To: app(0x1200), Count: 8},
		branch.Range{From: again(0x1240), To: again(0x1200), Count: 3},
		branch.Range{From: app(0x1110), To: lib(0x26040), Count: 5},
		branch.Range{From: lib(0x26040), To: lib(0x26050), FallThrough: true, Count: 5},
		branch.Range{From: other(0x20), To: other(0x10), Count: 1},
	)
	const ofApp, ofLib = "2\n100-110:2\n200-240:7\n1\n240->200:11\n", "1\n40-50:5\n1\nfffffffffffda001->40:5\n"
	for _, c := range []struct{ binary, want, err string }{
		{"", ofApp, ""},
		{"app", ofApp, ""},
		{"/tmp/copy", ofApp, ""},
		{"/lib/libm.so", ofLib, ""},
		{"bb", ofLib, ""},
		{"libm.so", "", `names several binaries: give the whole path or the build id of one of "/lib/libm.so" (build id bb), "/opt/libm.so" (build id cc)`},
		{"nothing", "", `no counts or branch records of that name: choose from "/srv/app" (build id aa), `},
	} {
		var got strings.Builder
		_, err := AutoFDO(&got, p, Options{Binary: c.binary})
		if got.String() != c.want || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("binary %q: got %q and error %v, want %q and %q", c.binary, &got, err, c.want, c.err)
		}
	}
}

func TestNoRecordsIsAnError(t *testing.T) {
	if _, err := AutoFDO(&strings.Builder{}, profileOf(), Options{}); err == nil || !strings.Contains(err.Error(), "perf record -b") {
		t.Errorf("got %v, want an error with the remedy", err)
	}
}
