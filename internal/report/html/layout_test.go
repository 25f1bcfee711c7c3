package html

import (
	_ "embed"
)

//go:embed testdata/cut.js
var cutOff string

// checkLayout looks at each view of a variant's store on a phone, half a screen and a laptop.
func checkLayout(b *browser) {
	views := []string{"#overview", "#flame?zoom=case+1+checkout/cart.js:16", "#decisions", "#unseen?only=files", "#source?file=" + hotFile + "&line=8", "#source?file=" + longFile}
	if b.eval("!!document.querySelector('[href=\"#machine\"]')") == "true" {
		views = append(views, "#machine")
	}
	for _, width := range []int{420, 960, 1280} {
		b.call("resize", width, 800)
		for _, view := range views {
			b.follow(view)
			if faults := b.eval(cutOff); faults != "" {
				b.t.Errorf("%s at %d pixels:\n%s", view, width, faults)
			}
		}
	}
}
