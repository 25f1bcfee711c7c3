package syntax

import "bytes"

// atTypeParametersInJSX tells <T,>() => {} from an element, as TypeScript does.
func (p *parser) atTypeParametersInJSX() bool {
	start := p.checkpoint()
	p.next()
	p.eat(wordConst)
	found := p.eat(identifier) &&
		(p.token == ',' || p.token == '=' || p.eat(wordExtends) && p.token != '=' && p.token != '>' && p.token != '/')
	p.goBack(start)
	delete(p.secondReading, start.start) // only a look ahead
	return found
}

// element parses a JSX element or fragment. It stops on the last ">", since what
// follows may be text.
func (p *parser) element() {
	p.descend()
	defer p.ascend()
	if p.next(); p.token != '>' {
		if p.tagName(); p.dialect.TypeScript && p.atAngle() {
			p.typeArguments()
		}
	}
	for p.before('>') && p.token != '/' {
		p.attribute()
	}
	if empty := p.eat('/'); !empty && p.token == '>' {
		p.children()
	}
	if p.token != '>' {
		p.unexpected()
	}
}

// tagName passes a name such as a.b, a:b or a-b.
func (p *parser) tagName() {
	for more := true; more; more = p.eat('.') || p.eat(':') {
		if p.token < identifier {
			p.unexpected()
		}
		for p.byteAt(p.end) == '-' {
			p.end = p.nameEnd(p.end + 1)
		}
		p.next()
	}
}

func (p *parser) attribute() {
	if p.token != '{' {
		if p.tagName(); p.token != '=' {
			return
		}
		// These strings have no escapes, and may span lines.
		value := bytes.TrimLeft(p.source[p.end:], " \t\r\n")
		if len(value) > 0 && (value[0] == '"' || value[0] == '\'') {
			length := bytes.IndexByte(value[1:], value[0])
			if length < 0 {
				p.fail("the string does not end")
				return
			}
			p.end = len(p.source) - len(value) + length + 2
			p.next()
			return
		}
		p.next()
	}
	if p.token == '<' {
		p.element()
	} else {
		p.container()
	}
	p.next()
}

// container parses an expression in braces, and stops on the "}".
func (p *parser) container() {
	if p.expect('{'); p.token != '}' {
		p.eat(ellipsis)
		p.expression(anywhere)
	}
	if p.token != '}' {
		p.unexpected()
	}
}

// children parses up to the ">" of the closing tag.
func (p *parser) children() {
	for !p.failed() {
		length := bytes.IndexAny(p.source[p.end:], "<{")
		if length < 0 {
			p.fail("the element does not end")
			return
		}
		p.start = p.end + length
		p.token, p.end = token(p.source[p.start]), p.start+1
		switch {
		case p.token == '{':
			p.container()
		case p.peek().token != '/':
			p.element()
		default:
			p.next()
			if p.next(); p.token != '>' {
				p.tagName()
			}
			return
		}
	}
}
