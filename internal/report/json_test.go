package report

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

type parsedJSON struct {
	Version   int
	Target    string
	Decisions []struct{ File, Hash string }
}

func asJSON(t *testing.T, p *branch.Profile) (out string, parsed parsedJSON) {
	t.Helper()
	var b bytes.Buffer
	must(t, JSON(&b, p, Options{}))
	must(t, json.Unmarshal(b.Bytes(), &parsed))
	return b.String(), parsed
}

func TestGoldenJSON(t *testing.T) {
	for _, name := range []string{"window", "partial", "idle", "tree"} {
		out, _ := asJSON(t, examples(t)[name])
		golden(t, name+".json", out)
	}
}

func TestJSONEscapes(t *testing.T) {
	p := hostile(t)
	p.Target = "\x1b\u009b\U000e0001é"
	out, parsed := asJSON(t, p)
	checkPrintable(t, out)
	if parsed.Target != p.Target {
		t.Errorf("got %q, want %q", parsed.Target, p.Target)
	}
}

func TestJSONTellsVersionsApart(t *testing.T) {
	edited := shopFile(t)
	edited.Hash = "00"
	_, parsed := asJSON(t, shop(branch.Samples{}, shopFile(t), edited))
	if d := parsed.Decisions; len(d) != 12 || d[0].Hash != "00" || d[11].Hash != shopFile(t).Hash {
		t.Errorf("got %v", d)
	}
}

func TestAlteredProfileGivesOnlyText(t *testing.T) {
	p := shop(shopSamples())
	p.Altered = "merged by pprof"
	_, lcovErr := Lcov(io.Discard, p, "")
	for _, err := range []error{JSON(io.Discard, p, Options{}), lcovErr} {
		if err == nil || !strings.Contains(err.Error(), p.Altered) {
			t.Errorf("got %v", err)
		}
	}
	if out := text(t, p, TextOptions{}); !strings.Contains(out, p.Altered) || !strings.Contains(out, "cart.price") || strings.Contains(out, "No counters") {
		t.Errorf("got:\n%s", out)
	}
}
