package instrument

import "bytes"

// loosened returns content as the code has it, if the two differ after cut only in that some
// const has become a let of the same width. rewire does that, so that a test can assign to it.
func loosened(content []byte, cut int, code []byte) ([]byte, bool) {
	const strict, loose = "const", "let  "
	text := content[cut:]
	if len(text) != len(code) {
		return nil, false
	}
	for i := 0; i < len(code); i++ {
		if text[i] == code[i] {
			continue
		}
		if !bytes.HasPrefix(text[i:], []byte(strict)) || !bytes.HasPrefix(code[i:], []byte(loose)) {
			return nil, false
		}
		i += len(loose) - 1
	}
	return append(content[:cut:cut], code...), true
}
