package html

import (
	"bytes"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

const (
	selected = ".row[aria-selected=true]"
	rows     = ".window .row"
)

func TestPage(t *testing.T) {
	for _, e := range []engine{chromium, firefox} {
		t.Run(e.program, func(t *testing.T) {
			t.Parallel() // much of the time goes to waiting for the next frame
			readReports(startBrowser(t, e))
		})
	}
}

// readReports runs every test of the page. Starting a browser is costly, so all share one.
func readReports(b *browser) {
	for _, c := range []struct {
		name string
		test func(*testing.T, *browser)
	}{
		{"overview", testOverview}, {"flame graph", testFlameGraph}, {"decisions", testDecisions}, {"source", testSource},
		{"odd source", testOddSource}, {"absent source", testAbsentSource}, {"not seen", testNotSeen}, {"themes", testThemes},
		{"estimates", testEstimates}, {"derived", testDerived}, {"machine code", testMachineCode}, {"base", testBase},
		{"markup", testMarkup}, {"policy", testPolicy}, {"little to show", testLittleToShow}, {"large", testLarge},
		{"upper bounds", testUpperBounds}, {"bounds by function", testBoundsByFunction}, {"shared links", testSharedLinks},
		{"stray links", testStrayLinks}, {"hottest lines", testHottestLines}, {"native source", testNativeSource},
		{"processes", testProcesses},
	} {
		b.run(c.name, func(t *testing.T) { c.test(t, b) })
	}
	for _, v := range variants {
		b.run("a store with "+v.name, func(t *testing.T) {
			p := v.store(t)
			b.open(page(t, p, report.Options{}), "")
			checkFigures(t, b, v, otherFormatsOf(t, p))
			checkAddresses(b, v)
			checkLayout(b)
		})
	}
}

func (b *browser) openShop(fragment string) {
	b.open(page(b.t, shop(cart(b.t, "cart.js")), report.Options{}), fragment)
}

func testOverview(_ *testing.T, b *browser) {
	b.openShop("")
	b.sees(".sheet", "shop (pid 12)", "Watched for 30s", "CPU time 10s in 1,000 samples", "Branches seen 69% 9 of 13")
	b.sees(".card", "Hot path", "total cart.js:2 88%", "body range cart.items", "price cart.js:15 75%", "case #1 switch item.offer", "lookUp prices.js:1 50%")
	b.sees(".card", "Close to 50/50", "cart.js:8 1.80M 51% true", "Only one way", "if cart === null cart.js:3 40.0k 100% false", "Not seen in 30s", "refund cart.js:25", "not case #2")
	b.tabTo("refund")
	b.press("Enter")
	b.sees(selected, "function refund(cart)")
	b.back()
	b.sees("#views [aria-current]", "Overview")
}

func testFlameGraph(_ *testing.T, b *browser) {
	b.openShop("")
	b.press("2")
	b.sees(".frame.hot", "total 88%", "if cart === null", "range cart.items", "price 75%", "switch item.offer 60%", "lookUp 50%")
	b.press("ArrowDown", "j", "j", "j", "j", "j")
	b.sees(".status", "case #1 switch item.offer cart.js:16", "60% under this frame 6s", "10% here 1s", "718,000 times", "78% case #1", "exact")
	b.press("ArrowRight", "Enter")
	b.sees(".status", "no match", "15% under this frame")
	b.lacks(".frame", "lookUp")
	b.await("document.querySelector('.frame[aria-selected]').offsetWidth === document.querySelector('.graph').offsetWidth", "true")
	b.press("Escape")
	b.sees(".frame", "lookUp")
	b.press("s")
	b.sees(selected, "switch (item.offer)")

	b.press("2", "/")
	b.enter("PRICE cart")
	b.sees("[role=status]", "75% of the time")
	b.click(".frame.match")
	b.sees(".frame.above", "All samples", "total")
	b.click(".flame label:nth-of-type(1) input")
	b.sees(".frame", "total 88%", "price 65%", "total")
	b.click(".flame label:nth-of-type(2) input")
	b.sees(".frame", "serve 100%", "total 88%")
}

func testProcesses(t *testing.T, b *browser) {
	p := shop(cart(t, "cart.js"))
	p.Samples.SystemKnown = true
	p.Samples.Stacks = append(p.Samples.Stacks, branch.Stack{
		Count: 3000, CPU: 30 * time.Second, Task: &branch.Task{PID: 13, Process: "<b>\x1bgzip"}, Kernel: []string{"vfs_write"},
		Locations: []*branch.Location{{Frames: []branch.Frame{{Function: "write"}}}},
	})
	for i := range p.Samples.Stacks[1:] {
		p.Samples.Stacks[i].Task = &branch.Task{PID: 12, Process: "shop"}
	}
	b.open(page(t, p, report.Options{}), "")
	b.sees(".sheet", "25% user time, 75% system time.", "Processes", `<b>\x1bgzip pid 13 75% in the kernel 75%`, "shop pid 12")
	b.click("a[href*=gzip]")
	b.sees(".frame.process", `<b>\x1bgzip 75%`)
	b.sees(".frame.kernel", "vfs_write 75%")
}

func testDecisions(_ *testing.T, b *browser) {
	b.openShop("#decisions")
	b.sees(rows, "range cart.items 98% body 1.84M 8.8s exact total cart.js:7", "cart.js:8", "cart.js:16", "cart.js:3", "if !cart.paid not decided 0")
	b.press("j", "j")
	b.sees(".detail", "1,800,000 times in total", "evaluated 1,799,999 >99%", "skipped 1 <1%")

	b.press("/")
	b.tabTo("Bias")
	b.press("Enter")
	b.sees(rows, "51% true", "78% case #1", "98% body", ">99% evaluated", "100% false", "not decided")
	b.press("Enter")
	b.sees(rows, "100% false", ">99% evaluated", "51% true", "not decided")

	b.press("/")
	b.enter("(offer")
	b.sees(".nothing", "Nothing matches")
	b.press("Escape")
	b.enter("OFFER price")
	b.sees("[role=status]", "1 of 6")
	b.await("location.hash", "#decisions?q=OFFER+price&sort=-Bias")
	b.press("Enter", "Enter")
	b.sees(selected, "16 switch (item.offer)")
	b.press("3")
	b.sees("[role=status]", "1 of 6")

	b.openShop("#decisions?only=one-way")
	b.sees(rows, "if cart === null")
	b.lacks(rows, "cart.items", "cart.paid")
}

func testSource(_ *testing.T, b *browser) {
	b.openShop("#source")
	b.sees(selected, "918k 7.5s 9 sum += price(item);")
	b.sees(".code .row", "40.0k calls", "2 function total", "100% false exact 40.0k 8.8s 3 if (cart === null)", "51% true exact 1.80M 7.5s 1.3s 8 if (item.name", ">99% evaluated", "78% case #1 718k 6s 6s 18")
	b.sees(".code .row.unseen .number", "4 | 20 | 25 | 26 | 27 | 29")
	b.press("p")
	// The column counts bytes, and an emoji stands before it.
	b.await("document.querySelector('"+selected+" .indent').textContent", "    if (item.name !== 'é😀' ")
	b.await("location.hash", "#source?file=cart.js&line=8&column=32")
	b.press("n")
	b.sees(".detail", "switch item.offer", "case #1 718,000 78% 6s 8.36µs", "case #2 0 0% not seen in 30s")
	b.sees(".code .row:has(.stripe.way1)", "20 return 0;")
	b.press("u", "u")
	b.sees(selected, "function refund")
	b.press("/")
	b.enter("return item")
	b.sees(selected, "18 return lookUp")
	b.press("Enter")
	b.sees("[role=status]", "2 of 2")
	b.press("Escape")
	b.enter(":12")
	b.sees(selected, "12 return sum;")
}

func testOddSource(t *testing.T, b *browser) {
	text := "\ufeffif (a) b;\r\n/*\xff\u202e\r*/ if (c) d;\r\n" + strings.Repeat("e;", 1000) + "if (f) g;"
	file := saved(t, t.TempDir(), "odd.js", []byte(text))
	file.Functions = []branch.Function{function("top", 1, 3, 1,
		decision(1, 4, "if", "a", way("true", math.MaxUint64/2), way("false", 0)),
		decision(2, 11, "if", "c", way("true", 1), way("false", 0)),
		decision(3, 1, "if", "e", way("true", 1), way("false", 0)),
		decision(3, 2001, "if", "f", way("true", 1), way("false", 0)))}
	b.open(page(t, joined(branch.Samples{}, file), report.Options{}), "#source")
	b.sees(".code .row", "1 ", "if (a) b; |", "2 /*\ufffd\\u202e\\u000d*/ if (c) d; |", "and 1,509 more characters", "column 2001: if f")
	b.sees(".token", "if | if")
	b.sees(".detail", "true 9.22E 100%") // a number cannot hold all its digits
}

func testAbsentSource(t *testing.T, b *browser) {
	changed, missing := cart(t, "changed.js"), cart(t, "missing.js")
	must(t, os.WriteFile(changed.Path, []byte(strings.Repeat("something else\n", 40)), 0o600))
	must(t, os.Remove(missing.Path))
	b.open(page(t, joined(branch.Samples{}, changed, missing), report.Options{}), "#source")
	b.sees(".source", "changed.js changed", "missing.js no source", "The source has changed since it was profiled", "--source", "2 total", "100% false exact 40.0k 3 if cart === null")
	b.lacks(".source", "something else")
	b.press("f", "j")
	b.sees(".caution", "The source was not found")
	b.press("1")
	b.sees(".caution", "the source of 2 of 2 files is missing or has changed")

	// Samples cannot tell two versions apart, so neither's lines have time.
	old := cart(t, "cart.js")
	other := old
	other.Hash, other.Path = strings.Repeat("0", 64), "/build/cart.js"
	other.Functions = []branch.Function{function("total", 1, 2, 5)}
	b.open(page(t, joined(cartSamples(old), old, other), report.Options{}), "#source?file=cart.js&version="+old.Hash+"&line=9")
	b.sees(selected, "918k 9 sum += price(item);")
}

func testNotSeen(t *testing.T, b *browser) {
	b.openShop("#unseen")
	b.sees(rows, "refund 6 30s cart.js:25")
	b.press("/")
	b.tabTo("Outcomes")
	b.press("Enter")
	b.sees(rows, "switch item.offer case #2 918k", "if cart === null true 40.0k")
	b.tabTo("Coverage by file")
	b.press("Enter")
	b.sees(rows, "cart.js 6", "67% of 3", "69% of 13")

	whole := shop(cart(t, "cart.js"))
	whole.Whole = true
	b.open(page(t, whole, report.Options{}), "")
	b.sees("body", "Never ran", "Ran for 30s", "Branches covered", "Never ran")
	b.lacks("body", "Not seen")
}

func testThemes(_ *testing.T, b *browser) {
	const background, light, dark = "getComputedStyle(document.querySelector('#top')).backgroundColor", "rgb(255, 255, 255)", "rgb(22, 25, 32)"
	b.openShop("")
	b.await(background, light)
	if b.engine == chromium {
		b.call("prefer", "dark")
		defer b.call("prefer", "light")
	} else {
		b.press("t") // Firefox cannot be told that the system's theme has changed
	}
	b.await(background, dark)
	b.press("t")
	b.await(background, light)
	b.press("?")
	b.sees("dialog", "Keys", "Marks")
	b.press("Escape")
	b.lacks("dialog", "Keys")
}

func testLittleToShow(t *testing.T, b *browser) {
	b.open(page(t, &branch.Profile{}, report.Options{}), "#source?file=none")
	b.sees("body", "Overview", "No counters here")
	b.lacks("#views", "Flame", "Decisions", "Source")

	b.open(page(t, joined(cartSamples(cart(t, "cart.js"))), report.Options{}), "#flame")
	b.sees(".frame.hot", "serve 100%", "total 88%", "price 75%")

	bare := saved(t, t.TempDir(), "empty.js", nil)
	b.open(page(t, joined(branch.Samples{}, bare), report.Options{}), "#source")
	b.press("n", "u", "j", "3")
	b.sees(rows, "empty.js")

	damaged := bytes.Replace(page(t, &branch.Profile{}, report.Options{}), []byte(`id="report">H4sI`), []byte(`id="report">AAAA`), 1)
	b.open(damaged, "")
	b.sees("main", "This report cannot be shown")
	b.trouble = nil // Firefox logs the damage too
}

func testLarge(t *testing.T, b *browser) {
	const small = "document.querySelectorAll('#main > :not([hidden]) *').length < 12000"
	b.open(page(t, large(t, 20_000), report.Options{}), "#decisions?sort=Place")
	b.sees(".choices", "All 20,000")
	b.press("End")
	b.await("document.querySelector('"+selected+"').ariaRowIndex", "20001")
	b.sees(selected, "part4/file90.js:637")
	b.await(small, "true")
	b.press("/")
	b.enter("19999")
	b.sees("[role=status]", "1 of 20,000")
	b.press("Enter", "Enter")
	b.sees(selected, "> 19999) {")
	b.await(small, "true")
	b.press("2")
	b.sees(".frame.hot", "visit0_")
	b.await(small, "true")

	// This is taller than an element may be.
	tall := saved(t, t.TempDir(), "tall.js", []byte(strings.Repeat("\n", 400_000)+"last();"))
	b.open(page(t, joined(branch.Samples{}, tall), report.Options{}), "#source")
	b.press("End")
	b.sees(selected, "400001 last();")
	b.await("Math.abs(document.querySelector('.code "+selected+"').getBoundingClientRect().bottom - document.querySelector('.code').getBoundingClientRect().bottom) < 21", "true")
}
