package syntax

// Types hold no decisions, so all that matters is where each one ends.

// annotation passes a colon and a type, if they are here.
func (p *parser) annotation() bool {
	if !p.dialect.TypeScript || !p.eat(':') {
		return false
	}
	p.skipType()
	return true
}

func (p *parser) typeList() {
	for p.skipType(); p.eat(','); {
		p.skipType()
	}
}

func (p *parser) skipType() {
	p.descend()
	for p.unionType(); p.token == wordExtends && !p.newline; p.unionType() {
		// The constraint of an infer has no arms.
		p.next()
		if p.unionType(); p.token == wordExtends {
			p.next()
			p.unionType()
		}
		if !p.eat('?') {
			break
		}
		p.skipType()
		p.expect(':')
	}
	p.ascend()
}

func (p *parser) unionType() {
	_ = p.eat('|') || p.eat('&')
	for p.operandType(); p.eat('|') || p.eat('&'); {
		p.operandType()
	}
}

func (p *parser) operandType() {
	for p.atTypeOperator() {
		p.next()
	}
	switch p.token {
	case wordNew, '<':
		p.eat(wordNew)
		p.functionType()
		return
	case '(':
		if p.atFunctionType() {
			p.functionType()
			return
		}
		p.skipBrackets()
	case '{', '[':
		p.skipBrackets()
	case '`':
		p.template((*parser).skipType)
	case '-':
		p.next()
		p.expect(literal)
	case literal, quoted, wordLiteral, wordVoid, wordConst:
		p.next()
	case identifier, wordThis, wordTypeof, wordImport:
		p.typeReference()
	default:
		p.unexpected()
	}
	for p.token == '[' && !p.newline {
		p.skipBrackets()
	}
}

func (p *parser) atTypeOperator() bool {
	if p.token != identifier {
		return false
	}
	switch string(p.text()) {
	case "keyof", "readonly":
		return p.startsExpression(p.peek())
	case "unique", "infer", "asserts", "abstract":
		ahead := p.peek()
		return !ahead.newline && (ahead.token == identifier && !p.spells(ahead, "is") || ahead.token == wordThis || ahead.token == wordNew)
	}
	return false
}

func (p *parser) typeReference() {
	if p.eat(wordTypeof); p.eat(wordImport) {
		p.skipBrackets()
	} else {
		p.memberName()
	}
	for p.eat('.') {
		p.memberName()
	}
	switch {
	case p.newline:
	case p.atAngle():
		p.typeArguments()
	case p.eatWord("is"):
		p.skipType()
	}
}

// atFunctionType tells parameters from a type in parentheses, which an arrow
// function's "=>" may follow too.
func (p *parser) atFunctionType() (found bool) {
	start := p.checkpoint()
	p.next()
	switch p.token {
	case ')', ellipsis:
		found = true
	case identifier, wordThis, '{', '[':
		if p.token >= identifier {
			p.next()
		} else {
			p.skipBrackets()
		}
		found = p.token == ':' || p.token == ',' || p.token == '?' || p.token == '=' || p.eat(')') && p.token == arrow
	}
	p.goBack(start)
	delete(p.secondReading, start.start) // this text may yet be read as an expression
	return found
}

func (p *parser) functionType() {
	if p.token == '<' {
		p.typeParameters()
	}
	p.skipBrackets()
	p.expect(arrow)
	p.skipType()
}

// skipBrackets passes brackets that hold no expression, with all that is in them.
func (p *parser) skipBrackets() {
	var closing token
	switch p.token {
	case '(':
		closing = ')'
	case '[':
		closing = ']'
	case '{':
		closing = '}'
	default:
		p.unexpected()
		return
	}
	for p.open(p.token); p.before(closing); {
		switch p.token {
		case '(', '[', '{':
			p.skipBrackets()
		case '`':
			p.template((*parser).skipType)
		case ')', ']', '}', '/', andAnd, orOr, questionQuestion, questionDot, andAssign, orAssign, nullishAssign:
			p.unexpected()
		default:
			p.next()
		}
	}
	p.shut(closing)
}

// atAngle reports whether the token is "<", or the "<<" of f<<T>() => T>().
func (p *parser) atAngle() bool {
	return p.token == '<' || p.token == otherBinary && string(p.text()) == "<<"
}

func (p *parser) typeArguments() {
	p.end = p.start + 1
	p.next()
	for p.before('>') {
		p.skipType()
		p.separator('>')
	}
	p.expect('>')
}

func (p *parser) typeParameters() {
	for p.next(); p.before('>'); p.separator('>') {
		for p.eat(wordConst) || p.eat(wordIn) || p.eat(identifier) {
			continue // modifiers, then the name
		}
		if p.eat(wordExtends) {
			p.skipType()
		}
		if p.eat('=') {
			p.skipType()
		}
	}
	p.expect('>')
}

// instantiation passes the type arguments of an expression, unless the "<" is a comparison.
func (p *parser) instantiation() bool {
	return p.attempt(func() bool {
		p.typeArguments()
		if p.start == p.previous && (p.byteAt(p.start) == '=' || p.token == '>') {
			return false // the ">" began a longer operator
		}
		switch p.token {
		case '(', '`':
			return true
		case '+', '-', '<', '>':
			return false
		}
		return p.newline || !p.startsExpression(p.cursor) || p.is("as") || p.is("satisfies")
	})
}
