package syntax

// A value is what is known of an expression just parsed.
type value struct {
	flags Flags
	// node, if any, is what gives the value. It is the last waiting node, except
	// for a class, whose constructor it is.
	node *Node
}

func (v value) is(kind Kind) bool { return v.node != nil && v.node.Kind == kind }

// test notes that only the value's truth is used.
func (v value) test() {
	if v.node != nil {
		v.node.Flags |= Tested
	}
}

// name gives an anonymous function the name that stack traces will show.
func (v value) name(start, end int) {
	if v.flags&Anonymous != 0 && v.is(Function) {
		v.node.First.Start, v.node.First.End = int32(start), int32(end)
	}
}

// A context says which tokens end an expression early.
type context uint8

const (
	anywhere context = 0
	// beforeIn is the first part of a for statement's head.
	beforeIn context = 1 << iota
	// beforeColon is where a ":" must follow, and so may not begin an arrow's return type.
	beforeColon
)

// operand makes an Operand of the expression parsed since a mark.
func (p *parser) operand(m mark, v value) *Node {
	n := p.finish(Operand, m)
	n.Flags = v.flags | flagIf(v.node != nil && v.node.Kind != Function, Transparent)
	return n
}

func (p *parser) expressionOperand(c context) *Node {
	m := p.mark()
	return p.operand(m, p.expression(c))
}

func (p *parser) assignmentOperand(c context) *Node {
	m := p.mark()
	return p.operand(m, p.assignment(c))
}

// namedOperand parses a value that is being given to the name between start and end.
func (p *parser) namedOperand(c context, start, end int) *Node {
	m := p.mark()
	v := p.assignment(c)
	v.name(start, end)
	return p.operand(m, v)
}

func (p *parser) expression(c context) value {
	v := p.assignment(c)
	for p.eat(',') {
		v.test()
		if v = p.assignment(c); v.is(Chain) || v.is(Function) {
			v.node = nil
		}
		v.flags = 0
	}
	return v
}

func (p *parser) assignment(c context) value {
	p.descend()
	m := p.mark()
	v, complete := p.unconditional(c)
	if !complete && p.token == '?' {
		v = p.conditional(m, v, c)
	}
	p.ascend()
	return v
}

// conditional parses from the first "?" on, in a loop, since chains can be long.
func (p *parser) conditional(whole mark, v value, c context) value {
	m := whole
	for complete := false; !complete && p.token == '?'; {
		p.operand(m, v).Token = int32(p.start)
		p.next()
		p.assignmentOperand(beforeColon)
		p.expect(':')
		m = p.mark()
		v, complete = p.unconditional(c)
	}
	p.operand(m, v)
	return value{node: p.finish(Conditional, whole)}
}

// unconditional parses an assignment expression, but stops at a "?". It is complete
// if it cannot be a condition.
func (p *parser) unconditional(c context) (v value, complete bool) {
	m := p.mark()
	switch p.token {
	case identifier:
		if p.generator && p.is("yield") {
			p.yield(c)
			return value{}, true
		}
		if p.is("async") {
			if v, ok := p.asyncArrow(c); ok {
				return v, true
			}
		}
	case '(', '<':
		if v, ok := p.arrowWithList(m, false, c); ok {
			return v, true
		}
	case '[', '{':
		if !p.secondReading[p.start] {
			start := p.checkpoint()
			v = p.primary()
			if p.token != '=' {
				return p.afterUnary(m, p.postfix(m, v), c)
			}
			p.goBack(start)
		}
		p.target(assigned)
		p.expect('=')
		p.assignmentOperand(c)
		p.finish(Destructuring, m)
		return value{}, true
	}
	v = p.unary()
	if p.token == arrow && v.flags&Name != 0 {
		return p.arrowWithName(m, m, false, c), true
	}
	return p.afterUnary(m, v, c)
}

// afterUnary goes on from the first operand of what unconditional parses.
func (p *parser) afterUnary(m mark, v value, c context) (_ value, complete bool) {
	switch p.token {
	case ',', ')', ';', ']', '}':
		return v, false
	}
	v = p.logical(m, p.binary(v, c), c)
	var kind Kind
	switch p.token {
	case '=', otherAssign:
	case andAssign:
		kind = AndAssign
	case orAssign:
		kind = OrAssign
	case nullishAssign:
		kind = NullishAssign
	default:
		return v, false
	}
	p.assignable(v)
	end, operator := p.previous, p.start
	if kind == Operand {
		p.next()
		p.assignment(c).name(m.start, end)
		return value{}, true
	}
	p.operand(m, v)
	p.next()
	p.namedOperand(c, m.start, end)
	n := p.finishAt(kind, m, operator)
	n.Flags = p.pinned(m)
	return value{node: n}, true
}

// assignable refuses targets that rewriting could turn into calls, which fail only when run.
func (p *parser) assignable(v value) {
	if v.node != nil {
		p.fail("this cannot be assigned to")
	}
}

func (p *parser) yield(c context) {
	p.suspend()
	p.lastExit = p.end
	p.next()
	if !p.newline && (p.eat('*') || p.startsExpression(p.cursor)) {
		p.assignment(c)
	}
}

func (p *parser) suspend() { p.suspends, p.lastPin = true, p.end }

func (p *parser) startsExpression(c cursor) bool {
	switch c.token {
	case identifier, literal, quoted, privateName, increment, '(', '[', '{', '`', '+', '-', '!', '~', '/', '@',
		wordClass, wordDelete, wordFunction, wordImport, wordLiteral, wordNew, wordThis, wordTypeof, wordVoid:
		return true
	case '<':
		return p.dialect != Dialect{}
	}
	return c.token == otherAssign && p.source[c.start] == '/'
}

// logical goes on from the first operand of any &&, || or ??.
func (p *parser) logical(m mark, v value, c context) value {
	switch p.token {
	case questionQuestion:
		v = p.run(Nullish, questionQuestion, m, v, c)
	case andAnd, orOr:
		v = p.run(Or, orOr, m, p.run(And, andAnd, m, v, c), c)
	default:
		return v
	}
	if p.token == questionQuestion || p.token == andAnd || p.token == orOr {
		p.fail("?? cannot be mixed with && or || without parentheses")
	}
	return v
}

// run parses all further operands of one operator.
func (p *parser) run(kind Kind, operator token, whole mark, first value, c context) value {
	if p.token != operator {
		return first
	}
	p.operand(whole, first)
	for p.token == operator {
		at := p.start
		p.next()
		m := p.mark()
		v := p.binary(p.unary(), c)
		if kind == Or {
			v = p.run(And, andAnd, m, v, c)
		}
		p.operand(m, v).Token = int32(at)
	}
	return value{node: p.finish(kind, whole)}
}

// binary passes the operators that bind tighter than &&. None decides anything, so
// their precedence does not matter.
func (p *parser) binary(v value, c context) value {
	for {
		switch p.token {
		case '>':
			p.widenGreater()
			continue
		case wordIn:
			if c&beforeIn != 0 {
				return v
			}
		case '+', '-', '*', '/', '%', '&', '|', '^', '<', otherBinary, wordInstanceof:
		case identifier:
			if !p.dialect.TypeScript || p.newline || !p.eatWord("as") && !p.eatWord("satisfies") {
				return v
			}
			p.skipType()
			continue
		default:
			return v
		}
		p.next()
		p.unary()
		v = value{}
	}
}

func (p *parser) unary() value {
	m, operator := p.mark(), p.token
	switch operator {
	case '!', '-', '+', '~', increment, wordTypeof, wordVoid, wordDelete:
		p.next()
	case '<':
		if !p.dialect.TypeScript || p.dialect.JSX {
			return p.postfix(m, p.primary())
		}
		p.typeArguments()
	case identifier:
		if p.is("await") && p.awaits() {
			p.suspend()
			p.next()
			break
		}
		fallthrough
	default:
		return p.postfix(m, p.primary())
	}
	number := p.token == literal
	p.descend()
	v := p.unary()
	p.ascend()
	switch operator {
	case '<':
		return v
	case '!':
		v.test()
		return value{flags: v.flags & Inert}
	case wordVoid:
		return value{flags: v.flags & Inert}
	case '-':
		return value{flags: flagIf(number, v.flags&Inert)}
	case increment:
		p.assignable(v)
	case wordDelete:
		if v.is(Chain) {
			v.node.Start, v.node.End = int32(m.start), int32(p.previous)
		}
	}
	return value{}
}

// awaits reports whether the present "await" is the operator. Outside any function
// that depends on whether this is a module, so it goes by what follows.
func (p *parser) awaits() bool {
	if p.inFunction || p.module {
		return p.async || !p.inFunction
	}
	ahead := p.peek()
	switch ahead.token {
	case '(', '[', '`', '+', '-':
		return true // and if it is a name after all, the same decisions follow
	}
	if ahead.token == '/' || ahead.token == otherAssign || ahead.token == increment || p.spells(ahead, "of") {
		p.doubtfulAwait = ahead.start
		return false
	}
	if !p.startsExpression(ahead) {
		return false
	}
	p.module = !ahead.newline
	return true
}
