package syntax

func (p *parser) decorators() {
	for p.eat('@') {
		// A "[" would begin the member's key.
		p.descend()
		p.primary()
		p.ascend()
		for more := true; more; {
			switch {
			case p.eat('.'):
				p.memberName()
			case p.token == '(':
				p.arguments()
			default:
				more = p.dialect.TypeScript && (p.eat('!') || p.atAngle() && p.instantiation())
			}
		}
	}
}

func (p *parser) class() value {
	p.descend()
	p.decorators()
	start := p.start
	p.expect(wordClass)
	v, name := value{flags: Anonymous}, Span{}
	if p.token == identifier && (!p.dialect.TypeScript || !p.is("implements")) {
		v.flags, name = 0, Span{p.start, p.end}
		p.next()
	}
	p.heritage()
	for p.open('{'); p.before('}'); {
		if constructor := p.member(); constructor != nil {
			constructor.First.Start, constructor.First.End = int32(name.Start), int32(name.End)
			v.node = constructor
		}
	}
	if p.shut('}'); !p.failed() {
		p.classes = append(p.classes, Span{start, p.previous})
	}
	p.ascend()
	return v
}

func (p *parser) heritage() {
	if p.dialect.TypeScript && p.token == '<' {
		p.typeParameters()
	}
	if p.eat(wordExtends) {
		m := p.mark()
		p.accesses(m, p.primary(), true)
		if p.dialect.TypeScript && p.atAngle() {
			p.typeArguments()
		}
	}
	if p.dialect.TypeScript && p.eatWord("implements") {
		p.typeList()
	}
}

// member parses one of a class's, and returns it if it is the constructor.
func (p *parser) member() *Node {
	if p.eat(';') {
		return nil
	}
	p.decorators()
	m := p.mark()
	if p.is("static") && p.peek().token == '{' {
		p.next()
		outer := p.enter(false, false)
		p.block()
		p.scope = outer
		p.finish(StaticBlock, m)
		return nil
	}
	h := p.memberHead(true)
	if p.dialect.TypeScript && !p.eat('?') && !p.newline {
		p.eat('!')
	}
	if p.token == '(' || p.token == '<' {
		if n := p.method(h); !h.static && string(p.source[h.key.Start:h.key.End]) == "constructor" {
			return n
		}
		return nil
	}
	field := mark{m.start, len(p.waiting)}
	if p.annotation(); p.eat('=') {
		outer := p.enter(false, false)
		p.namedOperand(anywhere, h.key.Start, h.key.End)
		p.scope = outer
	}
	if p.terminate(Field, field); h.ambient {
		p.discard(m)
	}
	return nil
}

// memberHead parses the modifiers and key of an object's member or a class's.
func (p *parser) memberHead(inClass bool) head {
	h := head{start: p.start}
	for p.token == identifier && p.modifier(&h, inClass) {
		p.next()
	}
	if p.eat('*') {
		h.flags |= Generator
	}
	h.key.Start = p.start
	if h.computed = p.token == '['; h.computed {
		p.open('[')
		p.assignment(anywhere)
		if inClass && p.annotation() { // an index signature
			h.ambient = true
		}
		p.shut(']')
	} else {
		p.plainKey()
	}
	h.key.End = max(p.previous, h.key.Start)
	return h
}

// modifier notes the present word in h, unless it is the key.
func (p *parser) modifier(h *head, inClass bool) bool {
	word := p.text()
	mayEndLine, accessor := false, false
	switch string(word) {
	case "get", "set":
		mayEndLine, accessor = true, true
	case "async":
	case "static", "accessor":
		if mayEndLine = word[0] == 's'; !inClass || mayEndLine && h.static {
			return false
		}
	case "public", "private", "protected", "readonly", "override", "abstract", "declare":
		if !inClass || !p.dialect.TypeScript {
			return false
		}
	default:
		return false
	}
	ahead := p.peek()
	key := ahead.token >= identifier || ahead.token == '[' || ahead.token == quoted || ahead.token == literal ||
		ahead.token == privateName || ahead.token == '*' && !accessor
	if !key || ahead.newline && !mayEndLine || h.async || h.flags != 0 {
		return false
	}
	switch string(word) {
	case "get":
		h.flags = Getter
	case "set":
		h.flags = Setter
	case "async":
		h.async = true
	case "static":
		h.static = true
	case "abstract", "declare":
		h.ambient = true
	}
	return true
}
