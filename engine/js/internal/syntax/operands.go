package syntax

func (p *parser) primary() value {
	switch p.token {
	case identifier:
		return p.reference()
	case literal, quoted, wordLiteral:
		p.next()
		return value{flags: Inert}
	case wordThis, privateName:
		p.next()
	case '(':
		p.open('(')
		v := p.expression(anywhere)
		p.shut(')')
		v.flags &^= Name
		return v
	case '[':
		return p.array()
	case '{':
		return p.object()
	case '`':
		return value{flags: flagIf(p.template(substitution), Inert)}
	case '/', otherAssign:
		if p.source[p.start] != '/' {
			p.unexpected()
		}
		p.regularExpression()
		return value{flags: Inert}
	case wordFunction:
		return p.function(p.mark(), false)
	case wordClass, '@':
		return p.class()
	case wordNew:
		p.construction()
	case wordImport:
		if p.next(); p.token == '.' && p.spells(p.peek(), "meta") {
			p.module = true
		}
	case '<':
		if !p.dialect.JSX {
			p.unexpected()
		}
		p.element()
		p.next()
	default:
		p.unexpected()
	}
	return value{}
}

func substitution(p *parser) { p.expression(anywhere) }

// reference parses what begins with an identifier.
func (p *parser) reference() value {
	flags := Name
	switch string(p.text()) {
	case "async":
		if p.atAsyncFunction() {
			m := p.mark()
			p.next()
			return p.function(m, true)
		}
	case "eval":
		p.lastPin = p.end
	case "undefined":
		flags |= Inert
	case "yield":
		if p.generator {
			p.unexpected()
		}
	}
	p.next()
	return value{flags: flags}
}

func (p *parser) construction() {
	if p.next(); p.eat('.') {
		p.expect(identifier)
		return
	}
	p.descend()
	m := p.mark()
	p.accesses(m, p.primary(), false)
	p.ascend()
	switch p.token {
	case '(':
		p.arguments()
	case questionDot:
		p.unexpected()
	}
}

// postfix parses all that follows a primary expression and binds tighter than a prefix.
func (p *parser) postfix(m mark, v value) value {
	v = p.accesses(m, v, true)
	if p.token == increment && !p.newline {
		p.assignable(v)
		p.next()
		return value{}
	}
	return v
}

// accesses parses property accesses and, unless this follows new, calls and optional links.
func (p *parser) accesses(m mark, v value, calls bool) value {
	optional := false
	for {
		switch t := p.token; {
		case t == '.':
			p.next()
			p.memberName()
			v = value{flags: Member}
		case t == '(' && calls:
			v.call()
			p.arguments()
			v = value{}
		case t == '[':
			p.open('[')
			p.expression(anywhere)
			p.shut(']')
			v = value{flags: Member}
		case t == questionDot && calls:
			optional = true
			v = p.link(v)
		case t == '`':
			if optional {
				p.fail("an optional chain cannot be a template's tag")
			}
			v.call()
			p.template(substitution)
			v = value{}
		case p.dialect.TypeScript && (t == '!' && !p.newline && p.eat('!') || p.atAngle() && p.instantiation()):
		case optional:
			v.node = p.finishAt(Chain, m, m.start)
			v.node.Flags = p.pinned(m)
			return v
		default:
			return v
		}
	}
}

// call notes that the value is being called.
func (v value) call() {
	if v.is(Chain) && v.flags&Member != 0 {
		v.node.Flags |= Callee
	}
}

func (p *parser) memberName() {
	if p.token < identifier && p.token != privateName {
		p.unexpected()
	}
	p.next()
}

// link parses "?." and the access or call that it guards.
func (p *parser) link(base value) value {
	m, at := mark{p.previous, len(p.waiting)}, p.start
	finish := func(end int) *Node {
		n := p.finishAt(Link, m, at)
		n.End = int32(end)
		return n
	}
	if p.next(); p.dialect.TypeScript && p.atAngle() {
		p.typeArguments()
	}
	switch p.token {
	case '[':
		p.open('[')
		finish(p.start)
		p.expression(anywhere)
		p.shut(']')
	case '(':
		base.call()
		p.open('(')
		first := p.start
		// Inside a with statement, a bare name may have a receiver too.
		method := base.flags&Member != 0 || p.withs > 0
		if method && p.token != ')' {
			p.eat(ellipsis)
			p.assignmentOperand(anywhere)
			p.separator(')')
		}
		finish(first).Flags = flagIf(method, Method)
		p.remainingArguments()
		return value{}
	default:
		finish(p.start)
		p.memberName()
	}
	return value{flags: Member}
}

func (p *parser) arguments() {
	p.open('(')
	p.remainingArguments()
}

func (p *parser) remainingArguments() {
	for p.before(')') {
		p.eat(ellipsis)
		p.assignment(anywhere)
		p.separator(')')
	}
	p.shut(')')
}

func (p *parser) array() value {
	inert := Inert
	for p.open('['); p.before(']'); {
		if p.eat(',') {
			continue
		}
		if p.eat(ellipsis) {
			inert = 0
		}
		inert &= p.assignment(anywhere).flags
		p.separator(']')
	}
	p.shut(']')
	return value{flags: inert}
}

// object also passes {a = 1}, which is read again if it proves to be a pattern.
func (p *parser) object() value {
	inert := Inert
	for p.open('{'); p.before('}'); p.separator('}') {
		if p.eat(ellipsis) {
			p.assignment(anywhere)
			inert = 0
			continue
		}
		h := p.memberHead(false)
		switch {
		case p.token == '(' || p.token == '<':
			p.method(h)
		case p.eat(':'):
			v := p.assignment(anywhere)
			v.name(h.key.Start, h.key.End)
			inert &= v.flags
		default:
			if inert = 0; p.eat('=') {
				p.assignment(anywhere)
			}
		}
		if h.computed {
			inert = 0
		}
	}
	p.shut('}')
	return value{flags: inert}
}
