package engine

import (
	"slices"

	"github.com/branchd/branchd/engine/internal/burst"
)

// wantedByOthers reports which functions must stay on for the pin and the other holders.
func (c *Counters) wantedByOthers(functions [][]int) ([]bool, error) {
	if pinned, leased, _, err := c.holders(); pinned || leased || err != nil {
		return slices.Repeat([]bool{true}, len(functions)), err
	}
	return c.ledger.WantedByOthers(len(functions))
}

// switchToOthers leaves on just what the pin and the other holders want, and reports
// whether there are none.
func (c *Counters) switchToOthers(d BurstDriver) (instant burst.Instant, unwanted bool, err error) {
	defer func() { c.responsible = err != nil && !exited(err) }()
	functions, counters, err := d.Functions()
	if err != nil {
		return instant, false, err
	}
	pinned, leased, bursts, err := c.holders()
	if err != nil {
		return instant, false, err
	}
	wants := slices.Repeat([]burst.Want{burst.WantOn}, counters)
	if !pinned && !leased {
		unwanted, wants = !bursts, slices.Repeat([]burst.Want{burst.WantOff}, counters)
		others, err := c.ledger.WantedByOthers(len(functions))
		if err != nil {
			return instant, false, err
		}
		for function, on := range others {
			setWants(wants, functions[function], on)
		}
		if err := c.ledger.NextEpoch(); err != nil {
			return instant, false, err
		}
	}
	instant, err = d.SwitchSome(wants)
	c.pause = instant.Held
	return instant, unwanted, err
}

// allFunctions leaves out the site that switches values, whose cost no share could hold.
func allFunctions(functions [][]int, counters int) []burst.Want {
	wants := make([]burst.Want, counters)
	for _, own := range functions {
		setWants(wants, own, true)
	}
	return wants
}

func setWants(wants []burst.Want, counters []int, on bool) {
	want := burst.WantOff
	if on {
		want = burst.WantOn
	}
	for _, counter := range counters {
		wants[counter] = want
	}
}
