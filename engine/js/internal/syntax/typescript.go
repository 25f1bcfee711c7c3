package syntax

// typeScriptDeclaration parses one that JavaScript lacks, if it is here.
func (p *parser) typeScriptDeclaration(m mark) bool {
	switch string(p.text()) {
	case "const", "enum", "type", "interface", "namespace", "module", "global", "abstract", "declare":
	default:
		return false
	}
	ahead := p.peek()
	named := ahead.token == identifier && !ahead.newline
	switch {
	case p.token == wordConst && p.spells(ahead, "enum"):
		p.next()
		p.enum(m)
	case p.is("enum"):
		p.enum(m)
	case p.is("type") && named:
		p.next()
		p.typeName()
		p.expect('=')
		p.skipType()
		p.terminate(Inactive, m)
	case p.is("interface") && named:
		p.next()
		if p.typeName(); p.eat(wordExtends) {
			p.typeList()
		}
		p.skipBrackets()
		p.finish(Inactive, m)
	case (p.is("namespace") || p.is("module")) && (named || ahead.token == quoted && !ahead.newline):
		p.next()
		p.namespace(m)
	case p.is("global") && ahead.token == '{' && !ahead.newline:
		p.namespace(m)
	case p.is("abstract") && ahead.token == wordClass && !ahead.newline:
		p.next()
		p.declaration(m)
	case p.is("declare") && !ahead.newline && ahead.token >= identifier && ahead.token != wordIn && ahead.token != wordInstanceof:
		p.next()
		p.statement()
		p.discard(m)
		p.finish(Inactive, m)
	default:
		return false
	}
	return true
}

func (p *parser) typeName() {
	if p.expect(identifier); p.token == '<' {
		p.typeParameters()
	}
}

// enum leaves no inner nodes: the compiler must still be able to fold the values.
func (p *parser) enum(m mark) {
	p.next()
	p.expect(identifier)
	for p.open('{'); p.before('}'); p.separator('}') {
		if p.memberHead(false); p.eat('=') {
			p.assignment(anywhere)
		}
	}
	p.shut('}')
	p.discard(m)
	p.finish(Inactive, m)
}

// namespace parses from the name on.
func (p *parser) namespace(m mark) {
	for p.next(); p.eat('.'); {
		p.memberName()
	}
	if p.token != '{' {
		p.terminate(Inactive, m)
		return
	}
	p.namespaces++
	p.block()
	p.namespaces--
	p.finish(Namespace, m)
}
