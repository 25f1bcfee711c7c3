package burst

import "math"

// Executions within a burst resemble each other, so the unit of chance is the burst,
// and the variance is that between batches of them. That alone would be too sure of a
// phase that every burst missed. So intervals also allow for three bursts' worth of
// something else, by the rule of three.
const unseenBursts = 3

// An estimate is of one decision, or of a function's calls. Its slices are by outcome.
type estimate struct {
	function *hotFunction
	// raw was counted. before and batches are scaled to off time, but not yet sped up.
	raw, before []float64
	batches     [][]float64
}

// inferred is the sum of what the bursts stand for, and lump the most that one burst is seen to matter.
func (e estimate) inferred() (sum, lump float64) {
	f := e.function
	for _, counts := range e.batches {
		sum += total(counts)
	}
	oneExecution := f.off / f.on
	lump = max(max(sum, total(e.before))/f.worth(), oneExecution)
	for b, counts := range e.batches {
		lump = max(lump, math.Abs(total(counts)-sum*f.batches[b].off/max(f.off, 1)))
	}
	return sum, lump
}

// spread is half the 95% interval of a sum over the batches, given how far each is from what was expected of it.
func (e estimate) spread(residual func(batch int) float64) float64 {
	f, n := e.function, len(e.batches)
	if n < 2 {
		return 0 // the lump is then everything
	}
	var squares float64
	for b := range n {
		squares += residual(b) * residual(b)
	}
	// The off time has chance of its own, beside that of the bursts.
	return student(n-1) * math.Sqrt(squares*float64(n)/float64(n-1)*(1+f.on/max(f.off, f.on)))
}

// margin is half the 95% interval of the sum of the outcomes.
func (e estimate) margin() float64 {
	f := e.function
	sum, lump := e.inferred()
	chance := e.spread(func(b int) float64 { return total(e.batches[b]) - sum*f.batches[b].off/max(f.off, 1) })
	speedup, unsure := f.speedup()
	return speedup*math.Hypot(chance, unseenBursts*lump) + unsure*sum
}

// effective is the number of independent trials that would give the outcomes' shares
// intervals as wide as they deserve. Counts may also be off by slack.
func (e estimate) effective(slack float64) float64 {
	observed := total(e.raw)
	if observed == 0 {
		return 0
	}
	speedup, _ := e.function.speedup()
	sum, lump := e.inferred()
	all := observed + speedup*sum
	trials, evenest := observed, 0.0
	for outcome := range e.raw {
		var inferred float64
		for _, counts := range e.batches {
			inferred += counts[outcome]
		}
		share := (e.raw[outcome] + speedup*inferred) / all
		variance := share * (1 - share)
		chance := e.spread(func(b int) float64 { return e.batches[b][outcome] - inferred/max(sum, 1)*total(e.batches[b]) })
		// One figure serves all outcomes. The evenest sets it, unless another varies more.
		width := speedup * chance
		if variance > 0 && width > 0 {
			trials = min(trials, trialsFor(variance, width/all))
		}
		if variance > 0 {
			width = math.Hypot(width, speedup*unseenBursts*lump*max(share, 1-share)) + slack
			evenest = max(evenest, trialsFor(variance, width/all))
		}
	}
	// However alike a burst's executions are, it is worth one trial.
	fewest := all / max(speedup*lump+slack/unseenBursts, 1)
	return min(max(min(trials, evenest), fewest, 1), observed)
}

// trialsFor is how many independent trials, each of some variance, give a 95% interval of twice that width.
func trialsFor(variance, width float64) float64 { return variance * normal * normal / (width * width) }
