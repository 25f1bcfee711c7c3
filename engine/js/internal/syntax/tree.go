package syntax

// A Tree is a parsed file.
type Tree struct {
	// Program is a Block without braces.
	Program *Node
	// Module says that there is syntax that only a module may have.
	Module bool
	// Classes holds the extent of each class, which has no node. One may be listed twice.
	Classes []Span
	// Comments are in text order.
	Comments []Span
}

// A Node is a construct that matters to control flow. The rest of an expression
// leaves no node, so "inner" below means whatever nodes lie within, in text order.
type Node struct {
	Kind  Kind
	Flags Flags
	// Start and End are the byte offsets of its first token and just past its last.
	// Token is the offset that its Kind describes.
	Start, End, Token int32
	// First is its first child, and Next its next sibling.
	First, Next *Node
}

// Has reports whether the node has any of the flags.
func (n *Node) Has(flags Flags) bool { return n.Flags&flags != 0 }

// Span returns the node's extent.
func (n *Node) Span() Span { return Span{int(n.Start), int(n.End)} }

// A Kind says what a Node is, and so what its children are.
type Kind uint8

// Expressions.
const (
	// Operand is any expression: inner.
	Operand Kind = iota
	// Absent stands for an optional child that is not there.
	Absent
	// And, Or and Nullish are a run of one operator: its Operands. The Token of
	// each but the first is the operator before it.
	And
	Or
	Nullish
	// AndAssign, OrAssign and NullishAssign: target, value. Token is the operator.
	AndAssign
	OrAssign
	NullishAssign
	// Conditional is a ? b : c ? d : e, flat. The Token of each condition is its "?".
	Conditional
	// Chain is an optional chain: Links and inner. It starts at the delete that
	// applies to it, if any, and Token is the chain's own start.
	Chain
	// Link runs from the end of the token before "?.", which is Token, to the name,
	// key or arguments after it. A Method's child is its first argument, if any.
	Link
	// Function: an Operand that spans its name, Parameters, and a Block or an Operand.
	Function
	// Field is a class's: its value, if any.
	Field
	// StaticBlock: a Block.
	StaticBlock
)

// Patterns. An element is a Default, a Rest or a target; a target is a Binding, an
// ObjectPattern, an ArrayPattern or, in an assignment, an Operand.
const (
	// Binding is a name being declared.
	Binding Kind = iota + StaticBlock + 1
	// Parameters: elements, and Decorators. Token is the end of the last token before ")".
	Parameters
	// Decorators of a parameter: inner.
	Decorators
	// ArrayPattern: elements.
	ArrayPattern
	// ObjectPattern: Properties, and a Rest.
	ObjectPattern
	// Property: the key as an Operand, without any brackets, and an element.
	Property
	// Default: target, value. Token is the "=".
	Default
	// Rest: target.
	Rest
	// Declarator and Destructuring give a value to a pattern, in a declaration and
	// in an assignment: pattern, value.
	Declarator
	Destructuring
)

// Statements.
const (
	// Simple is one that control passes straight through: inner.
	Simple Kind = iota + Destructuring + 1
	// Evaluation is an expression statement: an Operand.
	Evaluation
	// Directive is one such as "use strict".
	Directive
	// Inactive does nothing where it stands, as a function's declaration or a type's: inner.
	Inactive
	// Exit is return or throw: inner.
	Exit
	// Break and Continue: the label as an Operand, if any.
	Break
	Continue
	// Block: statements.
	Block
	// Namespace: a Block.
	Namespace
	// Labeled: the label as an Operand, and a statement.
	Labeled
	// With: Operand, statement.
	With
	// If is a whole else-if chain, flat: condition and statement in turn, then the
	// last else's statement, if any. The Token of each condition is its "if".
	If
	// Loop is for or while: start, condition, step, body. Any of the first three may be Absent.
	Loop
	// DoWhile: body, condition. Token is the "while".
	DoWhile
	// Range is for-in or for-of: Head, Operand, body. Token is the ")" before the body.
	Range
	// Head is what a Range gives values to: a target, then inner. It starts at its
	// keyword if it is Declared.
	Head
	// Switch: Operand, Clauses. Token is the "{".
	Switch
	// Clause: its test or Absent, then statements. Token is the ":".
	Clause
	// Try: Block, Catch or Absent, the finally Block or Absent.
	Try
	// Catch: target or Absent, Block. Token is the ")" after a target.
	Catch
)

// Flags are facts about a Node.
type Flags uint32

// Of an Operand. Parentheses and TypeScript's assertions do not hide them, except for Name.
const (
	// Name is a bare identifier.
	Name Flags = 1 << iota
	// Member ends in a property access, so that calling it passes a receiver.
	Member
	// Anonymous is a function or class that takes its name from what it is assigned to.
	Anonymous
	// Inert cannot throw, and runs no code. A Simple statement may have it too.
	Inert
	// Transparent has the value of its last child.
	Transparent
	// Computed and Shorthand describe a Property's key.
	Computed
	Shorthand
)

// Of other nodes.
const (
	// Tested marks an expression of which only the truth is used, if anything.
	Tested Flags = Shorthand << (iota + 1)
	// Pinned marks a Chain or an assignment that would change its meaning inside an
	// arrow function: it holds await, yield or eval.
	Pinned
	// Callee marks a Chain in parentheses that is called with its receiver.
	Callee
	// Method marks a Link that is a call with a receiver.
	Method
	// Generator, Suspends, Getter and Setter describe a Function. It Suspends if it holds await or yield.
	Generator
	Suspends
	Getter
	Setter
	// Tries marks a Function that has a try statement of its own.
	Tries
	// Unterminated marks a statement or Field whose semicolon is left out.
	Unterminated
	// Hoisted marks the declaration of a function.
	Hoisted
	// Linked marks an import, or an export of names, which takes effect before a module's first statement.
	Linked
	// Disposes marks a declaration with using, alone or at the start of a Loop.
	Disposes
	// Leaves marks a Try whose block may be left by a jump, a return or a generator's end.
	Leaves
	// Declared marks a Head with a keyword, and Lexical one whose keyword is not var.
	Declared
	Lexical
)
