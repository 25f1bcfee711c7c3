package rewrite

import "github.com/branchd/branchd/engine/js/internal/syntax"

// Every ?. stays as it is, and so do receivers, delete and private names.
//
// A link is counted by tapping what comes before it. That parts a chain in two,
// but (a?.b)?.c means the same as a?.b?.c. A state, the number of links evaluated,
// tells whether a nullish value has reached this link or has skipped it.
//
// A call with a receiver cannot be parted from it. It counts evaluated in its
// arguments, and skipped at the next tap, where the state shows that the chain
// ended there.

// maxLinks keeps the taps, which nest, well within a runtime's stack.
const maxLinks = 200

type link struct {
	*syntax.Node
	decision
}

func (w *walker) chain(n *syntax.Node) {
	var few [4]link
	links, needed := few[:0], 0
	for l := n.First; l != nil; l = l.Next {
		if l.Kind != syntax.Link {
			continue
		}
		d := w.decide("optional", l.Token, w.excerptAround(n, n, l.Token), evaluatedOrNot, func() Point {
			rest := between(l.End, n.End)
			return w.point(n.Span(), arms(rest, nil), between(n.Token, l.Start), rest)
		})
		if links = append(links, link{l, d}); d.kept {
			needed = len(links)
		}
	}
	switch links = links[:needed]; {
	case needed > maxLinks:
		w.refuse(n.Token, "the optional chain is too long to count")
		w.inner(n)
	case needed == 0:
		w.inner(n)
	case needed == 1 && !links[0].Has(syntax.Method):
		w.links(n, links, "")
	case links[needed-1].Has(syntax.Method):
		if n.Has(syntax.Callee) {
			w.refuse(n.Token, "branchd cannot count an optional call in a chain that is itself called from parentheses")
		}
		w.withState(n, n.Start, n.End, func(state string) {
			look := func() { w.endedAtCalls(links, state); w.write("0") }
			w.openTap(n.Start, look)
			w.links(n, links, state)
			w.shutTap(n.End, look)
		})
	default:
		w.links(n, links, w.stateVariable(w.depth))
	}
}

// links rewrites the chain itself.
func (w *walker) links(n *syntax.Node, links []link, state string) {
	child, final := n.First, links[len(links)-1]
	tapped := func(state string) {
		for i := len(links) - 1; i >= 0; i-- {
			if !links[i].Has(syntax.Method) {
				w.openTap(n.Token, func() { w.lookAtBase(links, i, state) })
			}
		}
		if w.holdsValues && w.mayBeAnonymous(n.Token) && !links[0].Has(syntax.Method) {
			w.write("(0,")
		}
		for i := 0; i < len(links); child = child.Next {
			switch {
			case child.Kind != syntax.Link:
				w.node(child)
				continue
			case child.Has(syntax.Method):
				w.callLink(links[i], i, state)
			default:
				if i == 0 && w.holdsValues && w.mayBeAnonymous(n.Token) {
					w.insert(child.Start, ")")
				}
				w.shutTap(child.Start, func() { w.lookAtBase(links, i, state) })
			}
			i++
		}
	}
	if state == "" || final.Has(syntax.Method) {
		tapped(state)
	} else {
		// The state is done with at the last link, so the chain's end stays outside.
		w.withState(n, n.Token, final.Start, tapped)
	}
	for ; child != nil; child = child.Next {
		w.node(child)
	}
}

// mayBeAnonymous reports whether a chain's start could be a function or a class.
func (w *walker) mayBeAnonymous(offset int32) bool {
	for _, start := range [...]string{"(", "@", "function", "class", "async"} {
		if rest := w.source[offset:]; len(rest) >= len(start) && string(rest[:len(start)]) == start {
			return true
		}
	}
	return false
}

// lookAtBase counts link i from the value before it.
func (w *walker) lookAtBase(links []link, i int, state string) {
	w.endedAtCalls(links[:i], state)
	if w.write(w.global, valueName, "==null?"); i > 0 {
		w.write(state, "==")
		w.number(i)
		w.write("&&")
	}
	w.site(links[i].counter(1))
	if i == len(links)-1 {
		w.around(":", links[i].counter(0), "")
		return
	}
	w.write(":(")
	w.evaluated(links[i], i, state)
	w.write(")")
}

func (w *walker) evaluated(l link, i int, state string) {
	w.write(state, "=")
	w.number(i + 1)
	w.around(",", l.counter(0), "")
}

// endedAtCalls counts skipped for the calls that end a list of links. A comma follows each.
func (w *walker) endedAtCalls(links []link, state string) {
	for i := len(links) - 1; i >= 0 && links[i].Has(syntax.Method); i-- {
		w.write(state, "==")
		w.number(i)
		w.around("&&", links[i].counter(1), ",")
	}
}

func (w *walker) callLink(l link, i int, state string) {
	argument := l.First
	if argument == nil {
		w.insert(l.End, "...(")
		w.evaluated(l, i, state)
		w.write(",[])")
		return
	}
	w.insert(argument.Start, "(")
	w.evaluated(l, i, state)
	w.write(",")
	w.node(argument)
	w.insert(argument.End, ")")
}
