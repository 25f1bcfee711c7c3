package burst

import (
	"testing"
	"time"
)

func TestPriceOfAPause(t *testing.T) {
	// A target that is mostly idle loses as much as one that keeps a core busy.
	for cores, want := range map[float64]time.Duration{0.1: 2030 * time.Microsecond, 1: 2030 * time.Microsecond, 4: 8030 * time.Microsecond} {
		b := burstBudget{options: Options{Prices: Prices{Stop: 10_000, Cold: 1}}, cores: cores}
		if b.payPause(Instant{Held: time.Millisecond, Stopped: 3 * time.Millisecond, Threads: 3}); time.Duration(b.spent) != want {
			t.Errorf("on %v cores it costs %v, not %v", cores, time.Duration(b.spent), want)
		}
	}
}

func TestWaitingForAThreadThatHasNoCPUCostsItsShareOfTheMachine(t *testing.T) {
	b := burstBudget{cores: 0.25}
	if b.payPause(Instant{Held: 12 * time.Millisecond, Stopped: time.Millisecond, Threads: 1}); time.Duration(b.spent) != 3*time.Millisecond {
		t.Errorf("it costs %v", time.Duration(b.spent))
	}
}

func TestNoBurstComesBeforeALargeDebtCanBePaid(t *testing.T) {
	b := burstBudget{options: Options{Share: 0.03}, spent: 60e6, pause: 2e6, pauses: 2}
	if length := b.cycleLength(0); 0.03*length < b.spent {
		t.Errorf("a cycle of %v pays for less than has been spent", time.Duration(length))
	}
}

func TestOwnTimeCostsOnlyATargetThatFillsTheCores(t *testing.T) {
	for cores, want := range map[float64]time.Duration{1: 0, 3: 0, 3.5: 2 * time.Millisecond, 3.9: 4 * time.Millisecond} {
		b := burstBudget{options: Options{Cores: 4}, cores: cores}
		if b.payPause(Instant{Aside: 4 * time.Millisecond}); time.Duration(b.spent) != want {
			t.Errorf("on %v cores of 4 it costs %v, not %v", cores, time.Duration(b.spent), want)
		}
	}
}
