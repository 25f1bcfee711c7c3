package syntax

// A role says whether a pattern declares names or assigns to any references.
type role bool

const (
	declared role = false
	assigned role = true
)

func (p *parser) target(r role) *Node {
	m := p.mark()
	switch {
	case p.token != '[' && p.token != '{' && r == declared:
		return p.leaf(Binding)
	case r == assigned && !p.atAssignedPattern():
		v := p.binary(p.unary(), beforeIn) // for TypeScript's "as"
		p.assignable(v)
		return p.operand(m, v)
	case p.token == '[':
		for p.open('['); p.before(']'); {
			if !p.eat(',') {
				p.patternElement(r)
				p.separator(']')
			}
		}
		p.shut(']')
		return p.finish(ArrayPattern, m)
	}
	for p.open('{'); p.before('}'); p.separator('}') {
		if p.token == ellipsis {
			p.patternElement(r)
		} else {
			p.property(r)
		}
	}
	p.shut('}')
	return p.finish(ObjectPattern, m)
}

// atAssignedPattern tells a pattern from a literal whose property is the target: [[a].b] = c.
func (p *parser) atAssignedPattern() bool {
	if p.token != '[' && p.token != '{' {
		return false
	}
	if p.secondReading[p.start] {
		return true
	}
	start := p.checkpoint()
	p.primary()
	pattern := p.token != '.' && p.token != '[' && p.token != '(' && p.token != '`' && p.token != questionDot
	p.goBack(start)
	if !pattern {
		delete(p.secondReading, start.start)
	}
	return pattern
}

func (p *parser) property(r role) {
	m := p.mark()
	switch {
	case p.token == '[':
		p.open('[')
		p.assignmentOperand(anywhere).Flags |= Computed
		p.shut(']')
		p.expect(':')
	case p.token == identifier && p.peek().token != ':':
		key := p.finish(Operand, m)
		key.End, key.Flags = int32(p.end), Name|Shorthand
	default:
		flags := flagIf(p.token >= identifier, Name)
		p.plainKey()
		p.finish(Operand, m).Flags = flags
		p.expect(':')
	}
	p.patternElement(r)
	p.finish(Property, m)
}

func (p *parser) plainKey() {
	if !p.eat(quoted) && !p.eat(literal) {
		p.memberName()
	}
}

func (p *parser) patternElement(r role) {
	m := p.mark()
	if p.eat(ellipsis) {
		p.target(r)
		p.finish(Rest, m)
		return
	}
	p.defaultOf(m, p.target(r))
}

// defaultOf parses the default that may follow a target.
func (p *parser) defaultOf(m mark, target *Node) {
	if at := p.start; p.eat('=') {
		p.namedOperand(anywhere, int(target.Start), int(target.End))
		p.finishAt(Default, m, at)
	}
}

func (p *parser) parameters() {
	whole := p.mark()
	for p.open('('); p.before(')'); p.separator(')') {
		if p.dialect.TypeScript {
			p.parameterModifiers()
			if p.eat(wordThis) {
				p.annotation()
				continue
			}
		}
		m := p.mark()
		rest := p.eat(ellipsis)
		target := p.target(declared)
		if p.dialect.TypeScript {
			p.eat('?')
			p.annotation()
		}
		if rest {
			p.finish(Rest, m)
		} else {
			p.defaultOf(m, target)
		}
	}
	last := p.previous
	p.shut(')')
	p.finishAt(Parameters, whole, last)
}

func (p *parser) parameterModifiers() {
	if m := p.mark(); p.token == '@' {
		p.decorators()
		p.finish(Decorators, m)
	}
	for p.is("public") || p.is("private") || p.is("protected") || p.is("readonly") || p.is("override") {
		if t := p.peek().token; t != identifier && t != '{' && t != '[' {
			return
		}
		p.next()
	}
}

// declarators parses the list after var, let, const or using. It returns Inert if they all are.
func (p *parser) declarators(c context) Flags {
	inert := Inert
	for more := true; more; more = p.eat(',') {
		m := p.mark()
		inert &= p.declarator(m, p.declaredTarget(), c)
	}
	return inert
}

func (p *parser) declaredTarget() *Node {
	target := p.target(declared)
	if p.dialect.TypeScript {
		if !p.newline {
			p.eat('!')
		}
		p.annotation()
	}
	return target
}

// declarator parses the value that may follow a target. A plain name leaves no node.
func (p *parser) declarator(m mark, target *Node, c context) (inert Flags) {
	if target.Kind != Binding && p.eat('=') {
		p.assignmentOperand(c)
		p.finish(Declarator, m)
		return 0
	}
	if p.discard(m); !p.eat('=') {
		return Inert
	}
	v := p.assignment(c)
	v.name(int(target.Start), int(target.End))
	return v.flags & Inert
}
