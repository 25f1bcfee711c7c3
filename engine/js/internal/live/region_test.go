package live

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/branchd/branchd/engine/internal/ledger"
)

// sample returns the used part of the memfd of the end-to-end tests' service.cjs. With counters
// on, its main thread and a worker had each called marked 40 times, and it had loaded a broken file.
func sample(t testing.TB) []byte {
	file, err := os.Open("testdata/region1.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	packed, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	region, err := io.ReadAll(packed)
	if err != nil {
		t.Fatal(err)
	}
	return region
}

func TestRegionOfFormat1(t *testing.T) {
	to, err := read(bytes.NewReader(sample(t)))
	if err != nil {
		t.Fatal(err)
	}
	got, err := counts(&reading{}, to, true)
	if err != nil || len(got.Files) != 1 || len(got.Skipped) != 1 || got.Skipped[0].Name != "broken.cjs" {
		t.Fatalf("got %d files, and skipped %v (%v)", len(got.Files), got.Skipped, err)
	}
	marked := ""
	for _, f := range got.Files[0].Functions {
		if f.Name == "marked" {
			d := f.Decisions[0]
			marked = fmt.Sprintln(f.Calls, d.Evidence, d.Text, d.Outcomes[0].Count, d.Outcomes[1].Count)
		}
	}
	if want := "80 exact n % 4 === 0 20 60\n"; marked != want {
		t.Errorf("got %q, want %q", marked, want)
	}
}

func TestDamagedAndNewerRegionsAreRefused(t *testing.T) {
	for want, offset := range map[string]int{"upgrade": ledger.Size + len(regionMagic), "damaged": pageSize + 7} {
		region := sample(t)
		region[offset]++
		if _, err := read(bytes.NewReader(region)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
