package rewrite

import (
	"fmt"
	"testing"

	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// Each round meets the end of the stack at another offset. The program counts for
// itself what leaf did, and how many frames of dive recovered.
const overflowing = `let open = 0, recovered = 0, yes = 0, no = 0;
function leaf(n) { if (n & 1) yes++; else no++ }
function dive(n) {
  open++;
  try { leaf(n); dive(n + 1) } finally { if (open > 0) open--, recovered++ }
}
for (let round = 0; round < 24; round++) {
  try { dive(0, ...Array(round)) } catch {}
}
console.log(open, yes, no, recovered, 0)`

func TestCountsAndRecoveryAtTheEndOfTheStack(t *testing.T) {
	result := instrument(t, overflowing, syntax.Dialect{})
	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			printed, values := run(t, runtime, result.Unit.Counters, save(t, "overflow.cjs", result.Code))
			counted := "0"
			for _, d := range decisionsOf(resolve(t, result.Unit, values)) {
				if d.Kind == "if" {
					counted += fmt.Sprint(" ", d.Outcomes[0].Count, " ", d.Outcomes[1].Count)
				}
			}
			if printed != counted+"\n" {
				t.Errorf("the program printed %q, and the counters say %q", printed, counted)
			}
		})
	}
}
