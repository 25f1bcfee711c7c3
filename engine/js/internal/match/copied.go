package match

import "bytes"

// withCopied adds the tokens of text that was copied. Tools that edit a file rather than
// print it anew, as webpack does, map only where each such stretch or line begins.
func withCopied(code []byte, originals []Text, tokens []Token) []Token {
	all := make([]Token, 0, len(tokens))
	for i, token := range tokens {
		all = append(all, token)
		end := len(code)
		if i+1 < len(tokens) {
			end = max(tokens[i+1].Compiled, token.Compiled)
		}
		text, _, _ := bytes.Cut(code[token.Compiled:end], []byte("\n"))
		if token.Source < 0 || !bytes.HasPrefix(originals[token.Source].Code[token.Original:], text) {
			continue
		}
		for n := 1; n < len(text); n++ {
			if !isSpace(text[n]) && (!isWordByte(text[n]) || !isWordByte(text[n-1])) {
				all = append(all, Token{token.Compiled + n, token.Source, token.Original + n})
			}
		}
	}
	return all
}
