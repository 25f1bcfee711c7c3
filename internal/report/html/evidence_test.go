package html

import (
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

// noAbsence checks that no view of a report says that some code did not run, or always did.
func (b *browser) noAbsence() {
	b.t.Helper()
	for _, key := range []string{"1", "2", "3", "4", "5"} {
		b.press(key)
		b.await("document.querySelectorAll('.absent, .unseen-text, .row.unseen, .lopsided, .tag.exact, .tag.derived').length", "0")
		b.lacks(".leaning", "| 100% false", "not decided")
	}
}

func testEstimates(t *testing.T, b *browser) {
	b.open(page(t, shop(withEvidence(cart(t, "cart.js"), branch.Burst)), report.Options{}), "#decisions")
	// Wilson's interval for 51% of 449 trials is 46.4% to 55.6%.
	b.sees(rows, "46–56% true ~1.80M 7.5s burst", "if cart === null ≥72% false ~40.0k", "if !cart.paid none counted ~0")
	b.press("j")
	b.sees(".detail", "~1.80M ±90.0k times", "95% interval", "true ~918k ~51% 46–56%", "A zero proves nothing", "18,000 observations, worth 449 independent")
	b.await("document.querySelectorAll('.table .bias.estimate .whisker').length", "5")
	b.noAbsence()
	b.press("4")
	b.sees(".code .row", "burst ~1.80M 7.5s 1.3s 8 if", "~918k 7.5s 9 sum")

	b.open(page(t, shop(withEvidence(cart(t, "cart.js"), branch.Partial)), report.Options{}), "")
	b.sees(".sheet", "Branches seen ≥69%", "Note:", "~51% true")
	b.noAbsence()
	b.press("4")
	b.sees(".code .row", "~100% false partial ≥40.0k 8.8s 3", "≥0 4 return")
}

func testDerived(t *testing.T, b *browser) {
	file := withBound(withEvidence(cart(t, "cart.js"), branch.Derived), 3)
	b.open(page(t, shop(file), report.Options{}), "#source?file=cart.js&line=16")
	b.sees(".code .row", "78% case #1 derived 918k ±9 7.5s 16 switch", "0 ±3 20 return 0")
	b.sees(".detail", "case #1 718,000 ±3", "case #2 0 ±3", "may be off by 3 either way")

	// Of a JavaScript default, only "unused" is a difference.
	file = cart(t, "cart.js")
	d := &file.Functions[0].Decisions[0]
	d.Kind, d.Evidence, d.Outcomes = "default", branch.Derived, []branch.Outcome{way("used", 10), way("unused", 30)}
	b.open(page(t, shop(file), report.Options{}), "#decisions?q=derived")
	b.sees(".detail", "≥40 times", "used 10 ~25%", "unused ≥30 ~75%")
}

func testMachineCode(t *testing.T, b *browser) {
	b.open(page(t, joined(branch.Samples{Branches: machineCode("sort")}), report.Options{}), "")
	b.sees(".sheet", "branches from Intel LBR", "Jumps observed 2", "Close to 50/50", "jle 0x4011c8 sort.c:31 10.0k seen 48–54% taken", "Mispredicted most", "≥40% mispredicted")
	b.noAbsence()
	b.press("1")
	b.tabTo("jle")
	b.press("Enter")
	b.sees(".detail", "jle 0x4011c8 lbr", "sort 0x4011a0", "taken 5,100 seen ~51% 48–54% 2,000", "Mispredicted: ≥40% (37–43%)")
	b.press("/", "Escape")
	b.sees(rows, "je 0x401200 ≥93% not taken 300 seen none")
	b.tabTo("Indirect calls")
	b.press("Enter")
	b.sees(".detail", "sort 0x401190", "by_name 900 ~90% 10", "by_size 100 ~10% 80")
	b.tabTo("Likely paths")
	b.press("Enter")
	b.sees(".detail", "0x4011a0 taken ~51%", "0x4011d0 not taken ~100%")
	b.tabTo("Branch misses")
	b.press("Enter")
	b.sees(rows, "sort 0x4011a4 77 sort")
}

func testBase(t *testing.T, b *browser) {
	before := cart(t, "cart.js")
	before.Functions[0].Decisions[2].Outcomes[0].Count = 98_000
	b.open(page(t, shop(cart(t, "cart.js")), report.Options{Base: shop(before)}), "")
	b.sees(".card", "Bias moved", "compared with shop (pid 12)", "cart.js:8 1.80M ~10% → 51% true")
	b.tabTo("Details")
	b.press("Enter")
	b.sees(".detail", `"true" moved from ~10%`, "to 51%")
}
