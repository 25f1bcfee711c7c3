package syntax

// A token is a class of lexemes, as fine as the parser needs. Punctuation of one
// byte is that byte.
type token uint8

const (
	endOfFile token = iota + 128
	literal         // a number
	quoted
	privateName
	arrow
	ellipsis
	questionDot
	andAnd
	orOr
	questionQuestion
	andAssign
	orAssign
	nullishAssign
	otherAssign
	otherBinary
	increment // or decrement

	// From here on, each may be a property's name.
	identifier
	wordBreak
	wordCase
	wordCatch
	wordClass
	wordConst
	wordContinue
	wordDebugger
	wordDefault
	wordDelete
	wordDo
	wordElse
	wordExport
	wordExtends
	wordFinally
	wordFor
	wordFunction
	wordIf
	wordImport
	wordIn
	wordInstanceof
	wordLiteral // null, true, false
	wordNew
	wordReturn
	wordSwitch
	wordThis // or super
	wordThrow
	wordTry
	wordTypeof
	wordVar
	wordVoid
	wordWhile
	wordWith
)

type reservedWord struct {
	text  string
	token token
}

// reserved is indexed by a word's first letter and its length, which spares most names any comparison.
var reserved = func() (index [26][11][]reservedWord) {
	for text, t := range map[string]token{
		"break": wordBreak, "case": wordCase, "catch": wordCatch, "class": wordClass, "const": wordConst,
		"continue": wordContinue, "debugger": wordDebugger, "default": wordDefault, "delete": wordDelete,
		"do": wordDo, "else": wordElse, "export": wordExport, "extends": wordExtends, "false": wordLiteral,
		"finally": wordFinally, "for": wordFor, "function": wordFunction, "if": wordIf, "import": wordImport,
		"in": wordIn, "instanceof": wordInstanceof, "new": wordNew, "null": wordLiteral, "return": wordReturn,
		"super": wordThis, "switch": wordSwitch, "this": wordThis, "throw": wordThrow, "true": wordLiteral,
		"try": wordTry, "typeof": wordTypeof, "var": wordVar, "void": wordVoid, "while": wordWhile, "with": wordWith,
	} {
		slot := &index[text[0]-'a'][len(text)]
		*slot = append(*slot, reservedWord{text, t})
	}
	return index
}()

func wordToken(word []byte) token {
	if letter := word[0] - 'a'; letter < 26 && len(word) < len(reserved[0]) {
		for _, r := range reserved[letter][len(word)] {
			if r.text[1] == word[1] && r.text == string(word) {
				return r.token
			}
		}
	}
	return identifier
}

// inName holds the ASCII bytes that may continue a name or a number.
var inName = func() (set [256]bool) {
	for b := range set {
		set[b] = b|0x20 >= 'a' && b|0x20 <= 'z' || isDigit(byte(b)) || b == '$' || b == '_'
	}
	return set
}()

func isDigit(b byte) bool { return b-'0' < 10 }
