package branch

// EachLocation visits the locations of all stacks and instructions, as often as they are referred to.
func (s *Samples) EachLocation(visit func(*Location)) {
	for _, stack := range s.Stacks {
		for _, location := range stack.Locations {
			visit(location)
		}
	}
	s.Branches.EachInstruction(func(at Instruction) { visit(at.Location) })
}

// EachInstruction visits every instruction that b refers to, as often as it does.
func (b *Branches) EachInstruction(visit func(Instruction)) {
	for _, j := range b.Jumps {
		visit(j.At)
	}
	for _, c := range b.Calls {
		visit(c.At)
		for _, t := range c.Targets {
			visit(t.To)
		}
	}
	for _, r := range b.Ranges {
		visit(r.From)
		visit(r.To)
	}
	for _, p := range b.Paths {
		visit(p.Entry)
	}
	for _, m := range b.Misses {
		visit(m.At)
	}
}
