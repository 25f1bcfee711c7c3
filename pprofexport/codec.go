package pprofexport

import (
	"iter"
	"math"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/branchd/branchd/internal/wire"
)

// A codec either writes or reads the messages of table.proto. Each message is one method
// that names its fields, and serves both ways, so the two cannot drift apart.
//
// Generated code would hold the table twice, and allocate before its size could be
// checked. A codec that writes changes nothing that it is given. One that reads ignores
// fields that it does not know, and takes the others in the order of the method.
type codec struct {
	reading bool

	// out is what has been written, and flush empties it. depth counts the open messages.
	out   []byte
	flush func()
	depth int

	in message
	// cells is the rest of the packed list that is being read.
	cells     []byte
	words     map[string]string
	allowance *allowance
	malformed bool
}

// A message is one that is being read, with the places of its fields by their numbers.
type message struct {
	data   []byte
	fields [16]span
}

// A span runs from the first of so many fields to the end of the last, whose content begins at last.
// The size limit keeps each within 32 bits.
type span struct{ count, start, last, end int32 }

// open makes data the message that is being read.
func (c *codec) open(data []byte) {
	c.in = message{data: data}
	var at int32
	for f := range wire.Fields(data) {
		end := at + int32(len(f.Whole))
		if f.Number < len(c.in.fields) {
			s := &c.in.fields[f.Number]
			if s.count++; s.count == 1 {
				s.start = at
			}
			s.last, s.end = end-int32(len(f.Content)), end
		}
		at = end
	}
	c.require(c.count(wire.Malformed) == 0)
}

func (c *codec) count(field int) int { return int(c.in.fields[field].count) }

// content is that of the last field of this number, or empty.
func (c *codec) content(field int) []byte {
	s := c.in.fields[field]
	return c.in.data[s.last:s.end]
}

func (c *codec) value(field int) uint64 { return wire.Field{Content: c.content(field)}.Value() }

// contents yields that of each field of this number, until anything is malformed.
func (c *codec) contents(field int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s := c.in.fields[field]
		for f := range wire.Fields(c.in.data[s.start:s.end]) {
			if c.malformed || f.Number == field && !yield(f.Content) {
				return
			}
		}
	}
}

// require marks the table as malformed unless what its readers rely on holds.
func (c *codec) require(holds bool) { c.malformed = c.malformed || !holds }

// charge stops the reading unless there is room.
func (c *codec) charge(bytes int) { c.require(c.allowance.take(int64(bytes))) }

// allocate returns n items, or nil if there are none or too many.
func allocate[T any](c *codec, n int) []T {
	if c.charge(n * int(reflect.TypeFor[T]().Size())); n == 0 || c.malformed {
		return nil
	}
	return make([]T, n)
}

// pointee returns *p, which a reader has to make first.
func pointee[T any](c *codec, p **T) *T {
	if c.reading {
		c.charge(entryCost)
		*p = new(T)
	}
	return *p
}

type integer interface{ ~int | ~int64 | ~uint64 }

func number[T integer](c *codec, field int, v *T) {
	if c.reading {
		*v = T(c.value(field))
	} else if *v != 0 {
		c.out = wire.AppendValue(c.out, field, uint64(*v))
	}
}

func flag(c *codec, field int, v *bool) {
	n := protowire.EncodeBool(*v)
	if number(c, field, &n); c.reading {
		*v = n != 0
	}
}

func double(c *codec, field int, v *float64) {
	if !c.reading {
		c.out = protowire.AppendFixed64(protowire.AppendTag(c.out, protowire.Number(field), protowire.Fixed64Type), math.Float64bits(*v))
	} else if c.count(field) > 0 {
		bits, n := protowire.ConsumeFixed64(c.content(field))
		c.require(n > 0)
		*v = math.Float64frombits(bits)
	}
}

func text[T ~string](c *codec, field int, v *T) {
	if c.reading {
		*v = T(c.content(field))
	} else if *v != "" {
		c.out = append(wire.AppendHeader(c.out, field, len(*v)), *v...)
	}
}

// word is text that many records share, and that is read into memory only once.
func word[T ~string](c *codec, field int, v *T) {
	if !c.reading {
		text(c, field, v)
		return
	}
	s, known := c.words[string(c.content(field))]
	if !known {
		c.charge(entryCost / 4)
		s = string(c.content(field))
		c.words[s] = s
	}
	*v = T(s)
}

// nested is a field that holds a message. A writer leaves it out unless it is present.
func nested(c *codec, field int, present bool, fields func()) {
	switch {
	case c.reading && c.count(field) > 0:
		outer := c.in
		c.open(c.content(field))
		fields()
		c.in = outer
	case !c.reading && present:
		c.out = wire.AppendHeader(c.out, field, 0)
		start := len(c.out)
		c.depth++
		fields()
		c.out = wire.SetLength(c.out, start)
		if c.depth--; c.depth == 0 {
			c.flush()
		}
	}
}

// list is a repeated message.
func list[S ~[]T, T any](c *codec, field int, items *S, fields func(*T)) {
	if !c.reading {
		for i := range *items {
			nested(c, field, true, func() { fields(&(*items)[i]) })
		}
		return
	}
	if *items = allocate[T](c, c.count(field)); *items == nil {
		return
	}
	outer, i := c.in, 0
	for content := range c.contents(field) {
		c.open(content)
		fields(&(*items)[i])
		i++
	}
	c.in = outer
}

// packed is a repeated number, of which each item takes width. cells calls [cell] for each of those.
func packed[T any](c *codec, field int, items *[]T, width int, cells func(*T)) {
	if !c.reading {
		nested(c, field, len(*items) > 0, func() { each(*items, cells) })
		return
	}
	if c.cells = c.content(field); c.count(field) > 1 {
		c.cells = nil
		for content := range c.contents(field) {
			c.charge(2 * len(content))
			c.cells = append(c.cells, content...)
		}
	}
	*items = allocate[T](c, wire.CountVarints(c.cells)/width)
	each(*items, cells)
	c.require(len(c.cells) == 0)
}

func each[T any](items []T, visit func(*T)) {
	for i := range items {
		visit(&items[i])
	}
}

// cell is a number in a packed list. It is stored less base, since small numbers repeat, and so compress.
func cell[T integer](c *codec, v *T, base T) {
	if !c.reading {
		c.out = protowire.AppendVarint(c.out, uint64(*v-base))
		return
	}
	stored, n := protowire.ConsumeVarint(c.cells)
	c.require(n > 0)
	*v, c.cells = base+T(stored), c.cells[max(n, 0):]
}

// numbers is a plain packed list.
func numbers(c *codec, field int, items *[]uint64) {
	packed(c, field, items, 1, func(n *uint64) { cell(c, n, 0) })
}
