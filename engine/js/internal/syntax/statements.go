package syntax

import (
	"cmp"
	"slices"
)

// directives parses the statements that open a body, for as long as they are directives.
func (p *parser) directives() {
	for p.token == quoted {
		start, end := p.start, p.end
		p.statement()
		n := p.waiting[len(p.waiting)-1]
		if n.Kind != Evaluation || n.First.Span() != (Span{start, end}) {
			return
		}
		n.Kind = Directive
	}
}

// semicolon ends a statement, and reports whether a semicolon was written.
func (p *parser) semicolon() bool {
	if p.eat(';') {
		return true
	}
	if !p.newline && p.before('}') {
		p.unexpected()
	}
	return false
}

func (p *parser) terminate(kind Kind, m mark) *Node {
	flags := flagIf(!p.semicolon(), Unterminated)
	n := p.finish(kind, m)
	n.Flags = flags
	return n
}

func (p *parser) block() {
	m := p.mark()
	p.open('{')
	p.restOfBlock(m)
}

func (p *parser) restOfBlock(m mark) {
	for p.before('}') {
		p.statement()
	}
	p.shut('}')
	p.finish(Block, m)
}

// statement parses a statement or a declaration. Like substatement, it leaves one node.
func (p *parser) statement() {
	p.descend()
	if m := p.mark(); !p.declaration(m) {
		p.plainStatement(m)
	}
	p.ascend()
}

// substatement parses the body of a compound statement. A declaration is refused
// there, since braces around it would make it valid.
func (p *parser) substatement(mayBeFunction bool) {
	p.descend()
	switch m := p.mark(); {
	case p.token == wordFunction && mayBeFunction, p.token == wordVar:
		p.declaration(m)
	case p.token == wordFunction, p.token == wordClass, p.atAsyncFunction(), p.is("let") && p.peek().token == '[':
		p.fail("a declaration cannot stand here")
		p.absent()
	default:
		p.plainStatement(m)
	}
	p.ascend()
}

// controlled parses the body of an if, a loop or a with.
func (p *parser) controlled(mayBeFunction bool) {
	p.substatement(mayBeFunction)
	for n := p.waiting[len(p.waiting)-1]; n.Kind == Labeled; {
		if n = n.First.Next; n.Has(Hoisted) {
			p.failAt(int(n.Start), "a declaration cannot stand here")
		}
	}
}

// declaration parses one if it is here. The mark may lie before an "export".
func (p *parser) declaration(m mark) bool {
	switch p.token {
	case wordFunction:
		p.function(p.mark(), false)
		p.finish(Inactive, m).Flags = Hoisted
	case wordClass:
		p.class()
		p.finish(Simple, m)
	case '@':
		if p.decorators(); !p.declaration(m) {
			return p.missingStatement(m)
		}
	case wordImport:
		if t := p.peek().token; t == '(' || t == '.' {
			return false
		}
		p.importDeclaration(m)
	case wordExport:
		p.exportDeclaration(m)
	case wordVar, wordConst, identifier:
		switch disposes := p.disposes(); {
		case p.dialect.TypeScript && p.typeScriptDeclaration(m):
		case p.variableKeyword(false):
			inert := p.declarators(anywhere)
			p.terminate(Simple, m).Flags |= cmp.Or(disposes, inert)
		case p.atAsyncFunction():
			start := p.mark()
			p.next()
			p.function(start, true)
			p.finish(Inactive, m).Flags = Hoisted
		default:
			return false
		}
	default:
		return false
	}
	return true
}

func (p *parser) missingStatement(m mark) bool {
	p.unexpected()
	p.finish(Inactive, m)
	return true
}

// disposes returns the flag of a declaration that begins here, if one does.
func (p *parser) disposes() Flags { return flagIf(p.is("using") || p.is("await"), Disposes) }

// variableKeyword passes var, let, const, using or await using, if they declare something.
func (p *parser) variableKeyword(inFor bool) bool {
	switch {
	case p.token == wordVar || p.token == wordConst:
	case p.is("let"):
		if t := p.peek().token; t != identifier && t != '[' && t != '{' {
			return false
		}
	case p.is("using"):
		ahead := p.peek()
		if ahead.token != identifier || ahead.newline {
			return false
		}
		if inFor && p.spells(ahead, "of") {
			return p.attempt(func() bool { p.next(); return p.peek().token == '=' })
		}
	case p.is("await") && p.spells(p.peek(), "using"):
		return p.attempt(func() bool {
			p.suspend()
			p.next()
			newline := p.newline
			p.next()
			return !newline && !p.newline && p.token == identifier
		})
	default:
		return false
	}
	p.next()
	return true
}

func (p *parser) plainStatement(m mark) {
	switch p.token {
	case '{':
		p.block()
	case ';':
		p.next()
		p.finish(Inactive, m)
	case wordIf:
		p.ifStatement(m)
	case wordFor:
		p.forStatement(m)
	case wordWhile:
		p.next()
		p.absent()
		p.condition()
		p.absent()
		p.controlled(false)
		p.finish(Loop, m)
	case wordDo:
		p.next()
		p.controlled(false)
		at := p.start
		p.expect(wordWhile)
		p.condition()
		p.eat(';')
		p.finishAt(DoWhile, m, at)
	case wordSwitch:
		p.switchStatement(m)
	case wordTry:
		p.tryStatement(m)
	case wordWith:
		p.next()
		p.condition()
		p.withs++
		p.controlled(false)
		p.withs--
		p.finish(With, m)
	case wordReturn, wordThrow:
		if p.token == wordReturn {
			p.lastExit = p.end
		}
		if p.next(); !p.newline && p.token != ';' && p.before('}') {
			p.expression(anywhere)
		}
		p.terminate(Exit, m)
	case wordBreak:
		p.jump(Break, m)
	case wordContinue:
		p.jump(Continue, m)
	case wordDebugger:
		p.next()
		p.terminate(Simple, m)
	default:
		v := p.expression(anywhere)
		if p.operand(m, v); v.flags&Name != 0 && p.eat(':') {
			p.substatement(true)
			p.finish(Labeled, m)
		} else {
			p.terminate(Evaluation, m)
		}
	}
}

func (p *parser) jump(kind Kind, m mark) {
	p.lastExit = p.end
	if p.next(); p.token == identifier && !p.newline {
		p.leaf(Operand)
	}
	p.terminate(kind, m)
}

func (p *parser) condition() *Node {
	p.open('(')
	n := p.expressionOperand(anywhere)
	p.shut(')')
	return n
}

func (p *parser) ifStatement(m mark) {
	for {
		at := p.start
		p.next()
		p.condition().Token = int32(at)
		if p.controlled(true); !p.eat(wordElse) {
			break
		}
		if p.token != wordIf {
			p.controlled(true)
			break
		}
	}
	p.finish(If, m)
}

func (p *parser) forStatement(m mark) {
	p.next()
	awaited := p.is("await")
	if awaited {
		p.suspend()
		p.module = p.module || !p.inFunction
		p.next()
	}
	if p.open('('); p.forHead(awaited) {
		of := p.token == identifier
		if p.next(); of {
			p.assignmentOperand(anywhere)
		} else {
			p.expressionOperand(anywhere)
		}
		at := p.start
		p.shut(')')
		p.controlled(false)
		p.finishAt(Range, m, at)
		return
	}
	p.expect(';')
	p.optionalExpression(';')
	p.expect(';')
	p.optionalExpression(')')
	p.shut(')')
	p.controlled(false)
	p.finish(Loop, m)
}

func (p *parser) optionalExpression(closing token) {
	if p.token == closing {
		p.absent()
	} else {
		p.expressionOperand(anywhere)
	}
}

// forHead parses up to the first ";", "in" or "of", and reports whether it is one of the last two.
func (p *parser) forHead(awaited bool) (isRange bool) {
	atRange := func() bool { return p.token == wordIn || p.is("of") }
	m, lexical, disposes := p.mark(), flagIf(p.token != wordVar, Lexical), p.disposes()
	switch {
	case p.token == ';':
		p.absent()
	case p.variableKeyword(true):
		first := p.mark()
		target := p.declaredTarget()
		if !atRange() {
			if p.declarator(first, target, beforeIn); p.eat(',') {
				p.declarators(beforeIn)
			}
			if !atRange() {
				p.finish(Operand, m).Flags = disposes
				return false
			}
			// Annex B has for (var a = 0 in b).
			if target.Kind != Binding {
				p.unexpected()
			}
			p.waiting = slices.Insert(p.waiting, first.waiting, target)
		}
		p.finish(Head, m).Flags = Declared | lexical
		return true
	default:
		start := p.checkpoint()
		if p.token == '[' || p.token == '{' {
			if p.target(assigned); atRange() {
				p.finish(Head, m)
				return true
			}
			p.goBack(start)
			delete(p.secondReading, start.start) // which would mean a pattern
		}
		v := p.expression(beforeIn)
		if p.operand(m, v); atRange() {
			if p.assignable(v); !awaited && p.token != wordIn && string(p.source[m.start:p.previous]) == "async" {
				p.failAt(m.start, "a for-of cannot assign to async")
			}
			p.finish(Head, m)
			return true
		}
	}
	return false
}

func (p *parser) switchStatement(m mark) {
	p.next()
	p.condition()
	brace := p.start
	for p.open('{'); p.before('}'); {
		clause := p.mark()
		if p.eat(wordDefault) {
			p.absent()
		} else {
			p.expect(wordCase)
			p.expressionOperand(beforeColon)
		}
		colon := p.start
		for p.expect(':'); p.before('}') && p.token != wordCase && p.token != wordDefault; {
			p.statement()
		}
		p.finishAt(Clause, clause, colon)
	}
	p.shut('}')
	p.finishAt(Switch, m, brace)
}

func (p *parser) tryStatement(m mark) {
	p.tries = true
	p.next()
	p.block()
	leaves := flagIf(p.lastExit > m.start, Leaves)
	if clause := p.mark(); p.eat(wordCatch) {
		at := 0
		if p.token == '(' {
			p.open('(')
			p.declaredTarget()
			at = p.start
			p.shut(')')
		} else {
			p.absent()
		}
		p.block()
		p.finishAt(Catch, clause, at)
	} else {
		p.absent()
	}
	if p.eat(wordFinally) {
		p.block()
	} else {
		p.absent()
	}
	p.finish(Try, m).Flags = leaves
}
