package unwind

import "github.com/branchd/branchd/internal/object"

// Functions yields all that .eh_frame covers, each with its landing pads: the places where
// an exception that passes through it goes on. known is false if those cannot be read.
func (t *Table) Functions(yield func(f Function, landingPads []object.Address, known bool) bool) {
	for i := range t.eh.len() {
		t.file.Limit.Allow(lookupTime)
		entry, _ := t.eh.fdeAt(t.eh.at(i).offset)
		if entry.cie == nil || entry.signal {
			continue
		}
		if pads, known := t.landingPads(entry); !yield(entry.Function, pads, known) {
			return
		}
	}
}

// landingPads reads the table of call sites, in the form that GCC and LLVM give all their languages.
func (t *Table) landingPads(entry fde) (pads []object.Address, known bool) {
	if entry.handlers == 0 {
		return nil, true
	}
	c, base := t.file.LoadedAt(entry.handlers).At(0), entry.Start
	if encoding := c.U8(); encoding != omitted {
		base = object.Address(readPointer(c, encoding, entry.handlers))
	}
	if c.U8() != omitted {
		c.ULEB() // where the types are
	}
	encoding, size := c.U8(), c.ULEB()
	for end := c.Offset() + size; c.Offset() < end && !c.Failed(); c.ULEB() {
		readPointer(c, encoding, 0) // the call site's start
		readPointer(c, encoding, 0) // and its length
		if pad := readPointer(c, encoding, 0); pad != 0 {
			pads = append(pads, base+object.Address(pad))
		}
	}
	return pads, !c.Failed()
}
