package symbol

import (
	"debug/elf"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
)

var symbolTables = []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM}

// plainer chooses among aliases: malloc rather than __libc_malloc.
func plainer(a, b string) bool {
	if underscores(a) != underscores(b) {
		return underscores(a) < underscores(b)
	}
	return len(a) < len(b)
}

func underscores(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }

// A demangler turns C++ and Rust symbols into names, each once.
type demangler struct {
	names map[string]string
	limit *object.WorkLimit
}

func (d demangler) apply(frame *branch.Frame) {
	symbol := frame.Function
	name, ok := d.names[symbol]
	if !ok {
		name = symbol
		if d.limit.Left() {
			name = demangled(symbol)
		}
		d.names[symbol] = name
	}
	if name != symbol {
		frame.Function, frame.Symbol = name, symbol
	}
}

// demangled leaves parameters out, as pprof does by default.
func demangled(symbol string) (name string) {
	const maxSymbol, log2MaxName = 4 << 10, 12
	if len(symbol) > maxSymbol {
		return symbol
	}
	// The demangler is not written for hostile input.
	defer func() {
		if recover() != nil {
			name = symbol
		}
	}()
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoEnclosingParams, demangle.MaxLength(log2MaxName))
}

// Variable returns the content of a variable of at most 4 KiB, or nil.
func (f *File) Variable(name string) []byte {
	const maxSize = 4 << 10
	defer f.Trim()
	f.Limit.Allow(resolveTime)
	for _, kind := range symbolTables {
		table := f.SymbolTable(kind)
		for s := range table.Variables {
			if s.Size > maxSize || table.Name(s.NameAt) != name {
				continue
			}
			if content := make([]byte, s.Size); f.ReadLoaded(content, s.Start) == nil {
				return content
			}
		}
	}
	return nil
}
