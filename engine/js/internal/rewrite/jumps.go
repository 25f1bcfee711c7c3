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
	done  string
	outer *target
}

// jumps holds the targets around the code at hand, within its function.
type jumps struct {
	innermost *target // loop or switch
	labels    map[string]*target
}

func (j *jumps) enter(isLoop bool) *target {
	j.innermost = &target{outer: j.innermost}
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
	t := &target{}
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
	w.file.MarkLine(w.lines.of(body.Start), flow)
	return w.loop(body, n.Start, t, flow)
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
		t.continues.Add(flow)
		return
	}
	t.breaks = append(t.breaks, flow)
	switch {
	case t.done == "":
	case label == nil:
		w.insert(n.Start+int32(len("break")), " ", t.done)
	default:
		w.insert(label.Start, t.done)
		w.done = label.End
	}
}
