package burst

import (
	"testing"
	"time"

	"github.com/branchd/branchd/engine/internal/driver"
)

func TestPriceOfAPause(t *testing.T) {
	// A target that is mostly idle loses as much as one that keeps a core busy.
	for cores, want := range map[float64]time.Duration{0.1: 2030 * time.Microsecond, 1: 2030 * time.Microsecond, 4: 8030 * time.Microsecond} {
		b := budget{options: Options{Prices: Prices{Stop: 10_000, Cold: 1}}, cores: cores}
		if b.payPause(driver.Instant{Held: time.Millisecond, Threads: 3}); time.Duration(b.spent) != want {
			t.Errorf("on %v cores it costs %v, not %v", cores, time.Duration(b.spent), want)
		}
	}
}

func TestOwnTimeCostsOnlyATargetThatFillsTheCores(t *testing.T) {
	for cores, want := range map[float64]time.Duration{1: 0, 3: 0, 3.5: 2 * time.Millisecond, 3.9: 4 * time.Millisecond} {
		b := budget{options: Options{Cores: 4}, cores: cores}
		if b.payPause(driver.Instant{Aside: 4 * time.Millisecond}); time.Duration(b.spent) != want {
			t.Errorf("on %v cores of 4 it costs %v, not %v", cores, time.Duration(b.spent), want)
		}
	}
}
