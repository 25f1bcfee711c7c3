package syntax

func (p *parser) importDeclaration(m mark) {
	p.next()
	kind := Simple
	if p.dialect.TypeScript && p.is("type") {
		if ahead := p.peek(); ahead.token != ',' && ahead.token != '=' && !p.spells(ahead, "from") {
			kind = Inactive
		}
	}
	for p.before(quoted) {
		switch {
		case p.token == '{':
			p.skipBrackets()
		case p.dialect.TypeScript && p.eat('='): // import a = require("a"), which a CommonJS file may hold
			p.assignment(anywhere)
			p.terminate(kind, m)
			return
		case !p.eat('*') && !p.eat(','):
			p.expect(identifier)
		}
	}
	p.module = true
	p.moduleSpecifier()
	p.terminate(kind, m).Flags |= Linked
}

func (p *parser) moduleSpecifier() {
	p.expect(quoted)
	if p.eat(wordWith) || !p.newline && p.eatWord("assert") {
		p.skipBrackets()
	}
}

func (p *parser) exportDeclaration(m mark) {
	p.next()
	kind := Simple
	if p.dialect.TypeScript {
		switch {
		case p.eat('='):
			p.expression(anywhere)
			p.terminate(Simple, m)
			return
		case p.eatWord("as"): // export as namespace A
			p.expect(identifier)
			p.expect(identifier)
			p.terminate(Inactive, m)
			return
		case p.is("type") && (p.peek().token == '{' || p.peek().token == '*'):
			p.next()
			kind = Inactive
		}
	}
	p.module = p.module || p.namespaces == 0
	p.descend()
	defer p.ascend()
	switch {
	case p.eat(wordDefault):
		p.exportDefault(m)
		return
	case p.token == '{':
		p.skipBrackets()
	case p.eat('*'):
		if p.eatWord("as") {
			p.plainKey()
		}
	default:
		if !p.declaration(m) {
			p.missingStatement(m)
		}
		return
	}
	if p.is("from") && p.peek().token == quoted {
		p.next()
		p.moduleSpecifier()
	}
	p.terminate(kind, m).Flags |= Linked
}

func (p *parser) exportDefault(m mark) {
	declares := p.token == wordFunction || p.token == wordClass || p.token == '@' || p.atAsyncFunction() ||
		p.is("abstract") || p.is("interface")
	if !declares || !p.declaration(m) {
		p.assignment(anywhere)
		p.terminate(Simple, m)
	}
}
