package html

import (
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

const (
	codeRow   = ".code " + selected
	zoomedTo  = "document.querySelector('.frame:not(.above)').innerText.split(/\\s/)[0]"
	searchBox = "[...document.querySelectorAll('section:not([hidden]) input[type=search]')].map(box => box.value).join()"
	inCode    = "document.activeElement.matches('.code')"
)

// checkAddresses moves about a variant's store, and returns by Back and by the addresses on the way.
func checkAddresses(b *browser, v variant) {
	b.follow("#flame")
	b.press("/")
	b.enter("price")
	b.click(".frame.match.counted")
	b.await(zoomedTo, "price")
	zoomed := b.eval("location.hash")
	b.press("h")
	b.sees(codeRow, " 18 ")
	b.press("f")
	b.enter("long")
	b.press("Enter")
	b.await(inCode, "true")
	b.press("/")
	b.enter(":1101")
	b.press("Enter")
	b.sees("[role=status]", "Line 1101")
	b.sees(codeRow, "evaluated", "1101", "a && b")
	b.await(inCode, "true")

	b.back()
	b.await(searchBox, "long,")
	b.back()
	b.sees(codeRow, " 18 ")
	b.back()
	b.await(searchBox, ",")
	b.back()
	b.await(zoomedTo+" + ' ' + "+searchBox, "price price")
	b.back()
	b.await(zoomedTo+" + ' ' + "+searchBox, "All price")
	b.back()
	b.await("location.hash + "+searchBox, "#flame")

	b.follow(zoomed)
	b.await(zoomedTo, "price")
	b.follow("#flame?q=main.main")
	b.await(zoomedTo, "All")
	b.sees(".frame.match", "main.main 100%")

	b.follow("#source?file=checkout/cart.js&line=16")
	b.sees(codeRow, "case 'half'", " 16 ", "item.offer")
	if v.noSource {
		b.sees(".source .caution", "The source was not found")
	}
	b.follow("#source?file=carts.js&line=16")
	b.sees(".source .nothing", "This report has no file carts.js")
	b.lacks(".source", "Times")
}

func openStore(t *testing.T, b *browser) []byte {
	written := page(t, variants[0].store(t), report.Options{})
	b.open(written, "")
	return written
}

func testSharedLinks(t *testing.T, b *browser) {
	written := openStore(t, b)
	// This is the second, narrower frame of total.
	b.follow("#flame?fold=no&q=refund")
	b.eval("[...document.querySelectorAll('.frame')].findLast(frame => frame.ariaLabel.startsWith('total')).click()")
	b.sees(".status", "total", "28% under this frame")
	link := b.eval("location.hash")
	b.open(written, link)
	b.sees(".status", "total", "28% under this frame")
	b.await(searchBox, "refund")
	b.press("2", "4", "2")
	b.await("location.hash", link)

	b.follow("#source?file=" + hotFile)
	b.press("/")
	b.enter("return ?")
	b.sees("[role=status]", "No match")
	b.press("Backspace", "Enter", "Enter")
	b.sees(codeRow, "20 return 0")
	b.open(written, b.eval("location.hash"))
	b.sees(codeRow, "20 return 0")
	b.sees("[role=status]", "4 of 7")

	// Going down the list of files is one step.
	b.press("f", "ArrowDown", "j", "j", "Enter")
	b.await(inCode, "true")
	b.sees(".source .tools .title", "old/cart.js")
	b.back()
	b.sees(codeRow, "20 return 0")

	b.follow("#flame")
	b.press("/")
	b.enter("main.main")
	b.tabTo("Show hidden matches")
	b.press("Enter")
	b.sees(".frame.match", "main.main 100%")
	b.lacks(".flame .tools", "Show hidden")
}

func testStrayLinks(t *testing.T, b *browser) {
	openStore(t, b)
	b.follow("#source?file=cart.js&line=22")
	b.sees(".source .nothing", "2 files fit the name cart.js", hotFile, "old/cart.js")
	b.press("Tab", "Enter")
	b.sees(".source", "example.com/shop/old/cart.js")
	b.sees(codeRow, "22 return item.price")

	// The end of a name counts only from a slash.
	b.follow("#source?file=art.js")
	b.sees(".source .nothing", "no file art.js", hotFile)
	b.follow("#source?file=" + hotFile + "&version=0000")
	b.sees(".source .nothing", "no file "+hotFile+" of version 0000")
	b.follow("#source?file=a_table_of_prices_with_a_long_name.js&line=1101")
	b.await("location.hash", "#source?file="+longFile+"&line=1101&column=12")
	b.press("/")
	b.enter(":5,000")
	b.sees("[role=status]", "The nearest is line 1200")

	for link, want := range map[string]string{
		"#source?file=" + hotFile + "&line=99": "names line 99",
		"#flame?zoom=absent":                   `no frame "absent"`,
		"#flame?zoom=price&via=0":              "This is the widest",
		"#decisions?only=moved":                `nothing under "moved"`,
		"#sorce":                               `no view "sorce"`,
	} {
		b.follow(link)
		b.sees("[role=alert]", want)
	}
	b.follow("#source?file=checkout/cart.js")
	b.await("document.querySelector('[role=alert]').offsetHeight", "0")
}

func testHottestLines(t *testing.T, b *browser) {
	openStore(t, b)
	b.sees(".card", "Hottest functions", "price cart.js:18", "total cart.js:9")
	b.eval("[...document.querySelectorAll('.entry')].find(entry => entry.innerText.includes('with callees')).click()")
	b.sees(codeRow, "18 return lookUp")
	b.follow("#source?file=" + hotFile + "&line=25")
	b.click(".detail .hottest")
	b.sees(codeRow, "29 return total")
	b.follow("#source?file=" + hotFile + "&line=12")
	b.press("h")
	b.sees(codeRow, "9 sum += price")
	b.follow("#flame?zoom=price")
	b.click(".status .hottest")
	b.sees(codeRow, "18 return lookUp")
}

func testNativeSource(t *testing.T, b *browser) {
	const why = "only counters record the hash"
	in := func(name string, line int) branch.Frame {
		return branch.Frame{Function: name, File: "/src/sort.c", StartLine: 20, Line: line}
	}
	samples := branch.Samples{Event: "cycles", Period: period, Branches: machineCode("sort")}
	b.open(page(t, joined(samples), report.Options{}), "#source?file=/src/sort.c")
	b.sees("main", "This report has no source", why)

	samples.Stacks = []branch.Stack{stackOf(70, in("sort", 35), in("sort", 35), in("sort", 31)), stackOf(30, in("sort", 35))}
	b.open(page(t, joined(samples), report.Options{}), "#source")
	b.sees("main", "This report has no source", why, "sort /src/sort.c:31 700ms 70% 700ms 70%", "sort /src/sort.c:35 300ms 30% 1s 100%")
	b.follow("#machine")
	b.press("Enter")
	b.sees("[role=alert]", why)
	b.follow("#flame?zoom=sort")
	b.sees(".status", "Hottest line: 35")
	if title := b.eval("document.querySelector('.table .place').title"); !strings.Contains(title, why) {
		t.Errorf("a place without source says %q", title)
	}
}
