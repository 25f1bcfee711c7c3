package html

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

// otherFormats holds a profile's text report, with one space for any gap, and the times in its JSON.
type otherFormats struct {
	text                 string
	Functions, Decisions []struct {
		File string
		Line int
		CPU  time.Duration `json:"cpu_ns"`
	}
}

func otherFormatsOf(t *testing.T, p *branch.Profile) (f otherFormats) {
	var text, data bytes.Buffer
	must(t, report.Text(&text, p, report.TextOptions{Width: 120}))
	must(t, report.JSON(&data, p, report.Options{}))
	must(t, json.Unmarshal(data.Bytes(), &f))
	f.text = strings.Join(strings.Fields(text.String()), " ")
	return f
}

// find returns the groups of a pattern in the text report.
func (f otherFormats) find(t *testing.T, pattern string) []string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(f.text)
	if match == nil {
		t.Fatalf("the text report lacks %s:\n%s", pattern, f.text)
	}
	return match[1:]
}

// checkFigures compares the page of a variant's store with the other formats, and with the true figures.
func checkFigures(t *testing.T, b *browser, v variant, other otherFormats) {
	// This shape leaves out most.
	const folded = "&outcomes=telling&fold=yes&trim=yes"
	for name, share := range map[string]string{"refund": "31%", "main.main": "100%", "price": "71%"} {
		other.find(t, `\d+% `+share+" "+regexp.QuoteMeta(name)+" ")
		b.follow("#flame?q=" + name + folded)
		b.sees("[role=status]", share+" of the time")
	}
	b.follow("#flame?q=price&zoom=refund" + folded)
	b.sees("[role=status]", "71% of the time in that function, 81% in all 2 matches")
	b.sees(".status", "refund", "3% under this frame 300ms", "31% in all stacks 3.1s")

	// Line 16 is the switch in price. Its outcomes have 7.1 s and 2.8 s, of the same stacks.
	for _, timed := range append(other.Decisions, other.Functions...) {
		if timed.File == hotFile && (timed.Line == 15 || timed.Line == 16) && timed.CPU != 7100*time.Millisecond {
			t.Errorf("the JSON gives line %d %v, want 7.1s", timed.Line, timed.CPU)
		}
	}
	b.follow("#decisions?q=checkout+half")
	b.sees(selected, "switch item.offer", "case 'half'", " 7.1s ")
	b.sees(".detail", "case 'half'", " 7.1s", "case #2", "no match", " 2.8s")
	b.follow("#source?file=" + hotFile + "&line=15")
	b.sees(".code .row .under", "7.1s | 7.1s")

	// Where no zero proves anything, neither format has this sentence.
	if v.evidence != branch.Burst && v.evidence != branch.Partial {
		b.follow("#overview")
		b.sees(".card", other.find(t, `(Not seen in 30s[^:%]*: \d+ of 7 functions, \d+ of 28 outcomes)`)[0])
	}

	// Of the file's 17 lines, 11 ran. Only exact evidence can show that the rest did not.
	b.follow("#unseen?only=files&q=checkout")
	unseen := map[bool]string{true: "6", false: "≤6"}[v.evidence == branch.Exact || v.evidence == branch.LBR]
	shares := other.find(t, `(\S+%) (\S+%) (\S+%) checkout/cart.js`)
	b.sees(selected, fmt.Sprintf("checkout/cart.js %s %s of 17 %s of 3 %s of 13", unseen, shares[0], shares[1], shares[2]))
}

func testUpperBounds(t *testing.T, b *browser) {
	file := cart(t, "cart.js")
	for i := range file.Lines {
		file.Lines[i].AtMost = file.Lines[i].Line == 12
	}
	file.Lines[6].Count = 40_001
	p := shop(file)
	b.open(page(t, p, report.Options{}), "#source?file=cart.js&line=12")
	b.sees(selected, "≤40.1k 12 return sum")
	b.sees(".detail", "≤40,001 times", "or never, if a call before it did not return")
	b.follow("#unseen?only=files")
	b.sees(selected, "cart.js 6–7 "+otherFormatsOf(t, p).find(t, `(\d+–\d+%) \S+ \S+ cart.js`)[0]+" of 17")
}

func testBoundsByFunction(t *testing.T, b *browser) {
	file := withEvidence(cart(t, "cart.js"), branch.Derived)
	file.Bound, file.Functions[1].Bound = 3, 3
	b.open(page(t, shop(file), report.Options{}), "#source")
	b.sees(".code .row", "100% false derived 40.0k 8.8s 3 if", "| 0 4 return", "918k ±9 7.5s 16 switch", "0 ±3 20 return 0", "| 0 27 return 0")
	b.sees(".code .row.unseen .number", "4 | 25 | 26 | 27 | 29")
}
