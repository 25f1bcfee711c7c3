package syntax

func (p *parser) atAsyncFunction() bool {
	if !p.is("async") {
		return false
	}
	ahead := p.peek()
	return ahead.token == wordFunction && !ahead.newline
}

// A head is what comes before a function's parameters, or a field's value.
type head struct {
	start           int
	key             Span
	flags           Flags
	async, computed bool
	static, ambient bool
}

// function parses from the keyword on.
func (p *parser) function(m mark, async bool) value {
	p.next()
	h := head{start: m.start, async: async, flags: flagIf(p.eat('*'), Generator)}
	flags := Inert | Anonymous
	if p.token == identifier {
		h.key, flags = Span{p.start, p.end}, Inert
		p.next()
	}
	return value{flags, p.method(h)}
}

// enter begins a function's scope, and returns the one to go back to.
func (p *parser) enter(async, generator bool) scope {
	outer := p.scope
	p.scope = scope{inFunction: true, async: async, generator: generator}
	return outer
}

func (p *parser) nameNode(name Span) {
	n := p.finish(Operand, p.mark())
	n.Start, n.End = int32(name.Start), int32(name.End)
}

// method parses from the parameters on. It returns nil for a TypeScript signature with no body.
func (p *parser) method(h head) *Node {
	m := mark{h.start, len(p.waiting)}
	outer := p.enter(h.async, h.flags&Generator != 0)
	p.nameNode(h.key)
	p.signature()
	if p.dialect.TypeScript && p.token != '{' {
		p.scope = outer
		p.discard(m)
		p.semicolon()
		return nil
	}
	p.body()
	return p.leave(m, outer, h.flags)
}

func (p *parser) leave(m mark, outer scope, flags Flags) *Node {
	n := p.finish(Function, m)
	n.Flags = flags | flagIf(p.suspends, Suspends) | flagIf(p.tries, Tries)
	p.scope = outer
	return n
}

// signature reports whether there is a return type.
func (p *parser) signature() bool {
	if p.dialect.TypeScript && p.token == '<' {
		p.typeParameters()
	}
	p.parameters()
	return p.annotation()
}

func (p *parser) body() {
	m := p.mark()
	p.open('{')
	p.directives()
	p.restOfBlock(m)
}

func (p *parser) asyncArrow(c context) (v value, ok bool) {
	m, ahead := p.mark(), p.peek()
	if ahead.newline || ahead.token != identifier && ahead.token != '(' && ahead.token != '<' {
		return v, false
	}
	if ahead.token != identifier {
		return p.arrowWithList(m, true, c)
	}
	var name mark
	if !p.attempt(func() bool { p.next(); name = p.mark(); p.next(); return p.token == arrow }) {
		return v, false
	}
	return p.arrowWithName(m, name, true, c), true
}

// arrowWithName parses from the "=>" that follows a lone parameter.
func (p *parser) arrowWithName(m, name mark, async bool, c context) value {
	outer := p.enter(async, false)
	p.nameNode(Span{})
	p.finish(Parameters, mark{name.start, len(p.waiting)})
	return p.arrowBody(m, outer, c)
}

// arrowWithList parses an arrow function with a parameter list, if one is here.
func (p *parser) arrowWithList(m mark, async bool, c context) (v value, ok bool) {
	if !async && !p.mayBeginParameters() {
		return v, false
	}
	outer := p.scope
	ok = p.attempt(func() bool {
		if async {
			p.next()
		}
		p.enter(async, false)
		p.nameNode(Span{})
		typed := p.signature()
		if p.token != arrow {
			return false
		}
		if typed && c&beforeColon != 0 { // a ? (b) : c => d
			v = p.arrowBody(m, outer, c)
			return p.token == ':'
		}
		return true
	})
	if ok && v.node == nil {
		v = p.arrowBody(m, outer, c)
	}
	return v, ok
}

// mayBeginParameters rules out most other brackets cheaply.
func (p *parser) mayBeginParameters() bool {
	if p.token == '<' {
		return p.dialect.TypeScript && (!p.dialect.JSX || p.atTypeParametersInJSX())
	}
	switch p.peek().token {
	case identifier, ')', ellipsis, '[', '{':
		return true
	case wordThis:
		return p.dialect.TypeScript
	}
	return false
}

func (p *parser) arrowBody(m mark, outer scope, c context) value {
	if p.next(); p.token == '{' {
		p.body()
	} else {
		p.assignmentOperand(c)
	}
	return value{Inert | Anonymous, p.leave(m, outer, 0)}
}
