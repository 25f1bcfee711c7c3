package html

import (
	"fmt"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

// markup would show itself wherever it was parsed. It has no slash, so that a file's name can hold it.
const markup = `"'><img src=x onerror=injected=1>&amp;<!--#?%`

// marked returns a profile and a base with markup wherever a profile has text.
func marked(t *testing.T) (p, base *branch.Profile) {
	build := func(taken uint64) *branch.Profile {
		file := cart(t, "a"+markup+".js")
		for i := range file.Functions {
			f := &file.Functions[i]
			f.Name += markup + "</script>"
			for j := range f.Decisions {
				f.Decisions[j].Text = markup
				f.Decisions[j].Outcomes[0].Name += markup
			}
		}
		file.Functions[0].Decisions[2].Outcomes[0].Count = taken
		file.Functions[0].Values = []branch.ValueSite{
			{Line: 7, Column: 3, Kind: "trips", Text: "cart.items", Values: []branch.Value{{Name: "32-63", Count: 30_000}, {Name: "3", Count: 9_000}}, Other: 1_000},
			{Line: 9, Column: 14, Kind: "call", Text: markup, Values: []branch.Value{{Name: "*T" + markup, Count: 918_000}}},
		}
		samples := cartSamples(file)
		samples.Event, samples.Branches = markup, machineCode(markup)
		samples.Branches.Source, samples.Branches.Jumps[0].Text = markup, markup
		p := joined(samples, file)
		p.Target, p.Notes, p.Skipped = "</title>"+markup+"\u202e", branch.Notes{{Cause: markup}}, []branch.SkippedFile{{Name: markup, Reason: markup}}
		return p
	}
	return build(918_000), build(98_000)
}

func testMarkup(t *testing.T, b *browser) {
	p, base := marked(t)
	b.open(page(t, p, report.Options{Base: base}), "")
	b.sees("h1", "</title>"+markup+`\u202e`)
	b.await("document.title", "Overview · </title>"+markup+`\u202e · branchd`)
	b.sees("#views a", "Overview | Flame graph | Decisions | Source | Not seen | Values | Machine code")
	for view := range 7 {
		b.press(fmt.Sprint(view + 1))
		b.sees("main", markup)
		for _, choice := range strings.Fields(b.eval("[...document.querySelectorAll('section:not([hidden]) .choices button').keys()].join(' ')")) {
			b.eval("document.querySelectorAll('section:not([hidden]) .choices button')[" + choice + "].click()")
			b.sees(rows, markup)
		}
	}
	b.press("6", "/")
	b.tabTo("All")
	b.press("Enter", "/", "Enter", "End")
	b.sees(rows, "interface call 100% *T"+markup+" 918k", "loop iterations ~75% 32-63 trips 40.0k")
	b.sees(".detail", "32-63 ≥30,000 ~75%", "1,000 executions was not kept")
	// The file's name goes through the address and back.
	b.press("Enter")
	b.sees(".source", "a"+markup+".js", "// </script><script>window.injected = true</script><!--", `'<img src=x onerror="window.injected = true">'`)
	b.press("j")
	b.sees(selected, "32-63 trips")
	b.await("window.injected ?? document.images.length", "0")
}

// testPolicy checks that a mistake in the scripts could neither run markup nor send anything.
func testPolicy(_ *testing.T, b *browser) {
	b.openShop("")
	b.eval("window.violated = []; addEventListener('securitypolicyviolation', e => violated.push(e.effectiveDirective))")
	b.await("(() => { try { document.body.innerHTML = '<b>'; } catch (e) { return e.name; } })()", "TypeError")
	b.await("fetch('data:,x').then(() => 'fetched', () => 'refused')", "refused")
	b.eval("document.head.appendChild(document.createElement('style')).append('body { display: none }')")
	b.await("[...new Set(violated)].sort().join()", "connect-src,require-trusted-types-for,style-src-elem")
	b.trouble = nil // all of it was meant
}
