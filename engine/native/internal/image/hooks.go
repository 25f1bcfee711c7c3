package image

import (
	"errors"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/hooks"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/process"
)

// addHooks gives errors that follow the module's name.
func (b *builder) addHooks(p *part) (err error) {
	c := hooks.New(p.arena.Start+hooksAt, b.Settings)
	address := func(at code.Offset) process.Address { return p.At + process.Address(at) }
	hook := func(stage Stage, at code.Offset, to process.Address) {
		b.Hooks = append(b.Hooks, Hook{stage, address(at), slices.Clone(p.Bytes[at : at+code.JumpSize]), hooks.Jump(address(at), to)})
		if address(at)%pageSize > pageSize-code.JumpSize {
			err = errors.New("needs a hook across a page edge, where a kill could tear it")
		}
		if b.isCounted(p, at) {
			err = errors.New("needs a hook in code that is copied")
		}
	}
	var standIns []StandIn
	for _, clone := range p.Clones {
		start := c.Clone(p.Bytes[clone.Start:clone.End], address(clone.Start))
		hook(Cloning, clone.Start, start)
		standIns = append(standIns, StandIn{Span{start, c.End()}, address(clone.End) + 2})
		b.Clones = append(b.Clones, Span{address(clone.Start) + 1, address(clone.End) + 1})
	}
	for i, r := range p.Restorers {
		start, limit := c.Restorer()
		if hook(Entering, r.Start, start); i == 0 {
			standIns = append(standIns, StandIn{Span{start, limit}, address(r.End) - 1})
		}
		b.Busy = append(b.Busy, Span{address(r.Start), address(r.End)})
	}
	if g := p.golang; g != nil {
		hook(Leaving, g.Signal.Start, c.GoSignal(p.Bytes[g.Signal.Start:g.Signal.End], address(g.Signal.Start)))
		hook(Entering, g.Resume.Start, c.GoResume(p.Bytes[g.Resume.Start:g.Resume.End], address(g.Resume.Start)))
		b.Busy = append(b.Busy, Span{address(g.Signal.Start), address(g.Signal.End)}, Span{address(g.Preempt.Start), address(g.Preempt.End)})
	}
	listed := hooks.Array{At: b.put(c.At, c.Bytes), Count: uint64(len(standIns))}
	b.put(listed.At, Bytes(standIns))
	b.put(p.arena.Start, Bytes(arenaHeader{arenaMagic, p.placed, listed}))
	b.StandIns = append(b.StandIns, standIns...)
	return err
}

func (b *builder) isCounted(p *part, at code.Offset) bool {
	return p.plan != nil && p.plan.Inward.Find(at).Kind != plan.Nowhere
}
