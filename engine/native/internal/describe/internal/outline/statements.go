package outline

import (
	"fmt"
	"slices"
)

// A statement is what the parsers of all languages make.
type statement struct {
	Span
	// decision has what a parser can tell: At, Kind, Text, Operands, Head, and the names of Arms.
	// It is nil if the statement is none, or if its parts cannot be told apart.
	decision *Decision
	// arms has a block for each outcome, which may be empty. others are any further blocks in it.
	arms, others []block
	isLoop       bool
	// exits are the ways in which it may leave its block. leaves says that it always does.
	exits  exits
	leaves bool
	// labeled marks one that a goto or a switch can enter.
	labeled bool
}

type block []statement

type exits int

const (
	byBreak exits = 1 << iota
	byContinue
	// byReturn is any that goes further.
	byReturn
)

func (b block) span() Span {
	if len(b) == 0 {
		return Span{}
	}
	return Span{b[0].From, b[len(b)-1].To}
}

func (b block) leaves() bool { return len(b) > 0 && b[len(b)-1].leaves }

func exitsOf(blocks ...block) (all exits) {
	for _, s := range slices.Concat(blocks...) {
		all |= s.exits
	}
	return all
}

func arms(names ...string) (arms []Arm) {
	for _, name := range names {
		arms = append(arms, Arm{Name: name})
	}
	return arms
}

func ifStatement(d *Decision, then, otherwise block) statement {
	d.Kind, d.Arms = "if", arms("true", "false")
	return statement{decision: d, arms: []block{then, otherwise}, exits: exitsOf(then, otherwise), leaves: then.leaves() && otherwise.leaves()}
}

// loopStatement takes nil for a loop that decides nothing at its top.
func loopStatement(d *Decision, body block) statement {
	if d != nil && d.Kind == "range" {
		d.Arms = arms("body", "exhausted")
	} else if d != nil {
		d.Kind, d.Arms = "loop", arms("true", "false")
	}
	if d != nil {
		d.Sealed = exitsOf(body)&^byContinue == 0
	}
	return statement{decision: d, arms: []block{body, nil}, isLoop: true, exits: exitsOf(body) & byReturn}
}

func isDefault(a Arm) bool { return a.Name == "default" }

// nextCase returns the name for another clause.
func (d *Decision) nextCase() string {
	n := len(d.Arms) + 1
	if slices.ContainsFunc(d.Arms, isDefault) {
		n--
	}
	return fmt.Sprint("case ", n)
}

// switchStatement takes a decision that has an arm for each clause.
func switchStatement(d *Decision, clauses []block) statement {
	if d.Kind = "switch"; !slices.ContainsFunc(d.Arms, isDefault) {
		d.Arms, clauses = append(d.Arms, Arm{Name: "no match"}), append(clauses, nil)
	}
	return statement{decision: d, arms: clauses, exits: exitsOf(clauses...) &^ byBreak}
}

// A gate is an outcome that leads to a block.
type gate struct {
	decision *Decision
	arm      int
	// first stands for the start of a block that is no arm.
	first bool
}

// walk completes the decisions in a block, and keeps them.
func (f *File) walk(b block, g gate, loop Span) {
	from, end := b.span().From, 0
	for i, s := range b {
		if s.labeled {
			g, from = gate{}, s.From
		}
		for end <= i || end < len(b) && !b[end].labeled {
			end++
		}
		if d := s.decision; d != nil {
			d.Whole, d.Rest, d.Loop = s.Span, b[i+1:end].span(), loop
			d.Gate, d.GateArm, d.First, d.Before = g.decision, g.arm, g.first, Span{from, s.From}
			f.complete(d, s)
		}
		inner := loop
		if s.isLoop {
			inner = s.Span
		}
		for arm, body := range s.arms {
			f.walk(body, gate{decision: s.decision, arm: arm}, inner)
		}
		for _, other := range s.others {
			f.walk(other, gate{first: true}, inner)
		}
		if arm := s.staying(); arm >= 0 && !s.isLoop && exitsOf(s.arms[arm]) == 0 {
			if g, from = (gate{decision: s.decision, arm: arm}), s.To; len(s.arms[arm]) > 0 {
				from = s.arms[arm].span().From
			}
		} else if s.exits != 0 {
			g, from = gate{}, s.To
		}
	}
}

// staying returns the only outcome after which the block goes on, or -1.
func (s statement) staying() int {
	switch {
	case s.decision == nil || s.decision.Kind == "switch":
		return -1
	case s.isLoop && exitsOf(s.arms[0])&byBreak == 0, !s.isLoop && s.arms[0].leaves() && !s.arms[1].leaves():
		return 1
	case !s.isLoop && s.arms[1].leaves() && !s.arms[0].leaves():
		return 0
	}
	return -1
}

func (f *File) complete(d *Decision, s statement) {
	for i, body := range s.arms {
		arm := &d.Arms[i]
		if len(body) > 0 {
			arm.Code, arm.Encloses = Spans{body.span()}, f.ownLines(body.span())
		}
		if i != s.staying() || d.Rest == (Span{}) {
			continue
		}
		if arm.Code = append(arm.Code, d.Rest); !s.isLoop {
			arm.Encloses = append(arm.Encloses, f.ownLines(d.Rest)...)
		}
	}
	f.Decisions = append(f.Decisions, d)
}
