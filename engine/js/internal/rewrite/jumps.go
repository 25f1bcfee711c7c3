package rewrite

import (
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A target is a statement that a break can leave.
type target struct {
	breaks []*table.Flow
	// continues takes the flow of each continue. It is nil unless this is a loop.
	continues *table.Flow
	// done is the label that a break must name instead, if any.
	done string
	// guards is how many lie around it.
	guards int
	outer  *target
}

// jumps holds the targets around the code at hand, within its function.
type jumps struct {
	innermost *target // loop or switch
	labels    map[string]*target
	// guards is how many of the constructs around the code run code of their own when they are
	// left: a finally, a using, and a loop that closes its iterator.
	guards int
}

// past returns what is left of a flow that goes out to where there were so many guards.
func (j *jumps) past(guards int, flow *table.Flow) *table.Flow {
	if j.guards > guards {
		return flow.Leak()
	}
	return flow
}

// repeat leads a flow back to the top of a loop. No counter sees the trips of one that holds no site.
func (t *target) repeat(flow *table.Flow) {
	if flow.Includes(t.continues) {
		flow = table.Unknown
	}
	t.continues.Add(flow)
}

func (j *jumps) enter(isLoop bool) *target {
	j.innermost = &target{guards: j.guards, outer: j.innermost}
	if isLoop {
		j.innermost.continues = table.NewJunction()
	}
	return j.innermost
}

// leave ends the innermost loop or switch, and returns the flow of its breaks.
func (j *jumps) leave() *table.Flow {
	t := j.innermost
	j.innermost = t.outer
	return table.Join(t.breaks...)
}

// labeled rewrites a statement with all its labels.
func (w *walker) labeled(n *syntax.Node, flow *table.Flow) *table.Flow {
	body := n
	for body.Kind == syntax.Labeled {
		body = body.First.Next
	}
	isLoop := body.Kind == syntax.Loop || body.Kind == syntax.DoWhile || body.Kind == syntax.Range
	t := &target{guards: w.jumps.guards}
	if isLoop {
		t = w.jumps.enter(true)
	}
	if w.jumps.labels == nil {
		w.jumps.labels = map[string]*target{}
	}
	for l := n; l != body; l = l.First.Next {
		name := syntax.Unescape(w.text(l.First))
		w.jumps.labels[name] = t
		defer delete(w.jumps.labels, name)
	}
	if !isLoop {
		flow = w.statement(body, flow)
		return table.Join(append(t.breaks, flow)...)
	}
	w.noteStatement(body)
	return w.loop(body, n.Start, t, w.reach(body.Start, flow))
}

func (w *walker) jump(n *syntax.Node, flow *table.Flow) {
	label, t := n.First, w.jumps.innermost
	if label != nil {
		t = w.jumps.labels[syntax.Unescape(w.text(label))]
	}
	for n.Kind == syntax.Continue && t != nil && t.continues == nil {
		t = t.outer
	}
	switch {
	case t == nil: // the runtime will object
		return
	case n.Kind == syntax.Continue:
		t.repeat(flow)
		return
	}
	t.breaks = append(t.breaks, w.jumps.past(t.guards, flow))
	switch {
	case t.done == "":
	case label == nil:
		w.insert(n.Start+int32(len("break")), " ", t.done)
	default:
		w.insert(label.Start, t.done)
		w.done = label.End
	}
}
