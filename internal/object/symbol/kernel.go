package symbol

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sort"
	"strconv"
	"sync"

	"github.com/branchd/branchd/branch"
)

// A Kernel names the functions of the running kernel. It is safe for concurrent use.
type Kernel struct {
	symbols []kernelSymbol // by address
	names   string
}

type kernelSymbol struct {
	address  uint64
	from, to uint32 // in names
}

// RunningKernel reads /proc/kallsyms at its first call. The Kernel is never nil.
var RunningKernel = sync.OnceValues(func() (*Kernel, error) {
	file, err := os.Open("/proc/kallsyms")
	if err != nil {
		return &Kernel{}, err
	}
	defer file.Close()
	return readKernel(file)
})

func readKernel(list io.Reader) (*Kernel, error) {
	var (
		k     Kernel
		names []byte
	)
	lines := bufio.NewScanner(list)
	for lines.Scan() {
		// "ffffffff81000000 T _stext", and then perhaps a tab and a module.
		line, _, _ := bytes.Cut(lines.Bytes(), []byte{'\t'})
		digits, rest, _ := bytes.Cut(line, []byte{' '})
		kind, name, _ := bytes.Cut(rest, []byte{' '})
		address, _ := strconv.ParseUint(string(digits), 16, 64)
		// Each function may have a symbol for the padding before it. On arm64, "$x" and "$d" mark code and data.
		if address == 0 || !bytes.ContainsAny(kind, "tTwW") || bytes.HasPrefix(name, []byte("__pfx_")) || bytes.HasPrefix(name, []byte("$")) {
			continue
		}
		from := len(names)
		names = append(names, name...)
		k.symbols = append(k.symbols, kernelSymbol{address, uint32(from), uint32(len(names))})
	}
	if len(k.symbols) == 0 {
		return &k, cmp.Or(lines.Err(), branch.WithRemedy(errors.New("/proc/kallsyms hides its addresses"), "grant CAP_SYSLOG, with kernel.kptr_restrict below 2"))
	}
	k.names, k.symbols = string(names), slices.Clone(k.symbols)
	slices.SortStableFunc(k.symbols, func(a, b kernelSymbol) int { return cmp.Compare(a.address, b.address) })
	return &k, nil
}

// Name gives "" for an address that is in no known function, as in a module that was loaded later.
func (k *Kernel) Name(address uint64) string {
	const largestFunction = 64 << 10
	i := sort.Search(len(k.symbols), func(i int) bool { return k.symbols[i].address > address }) - 1
	if i < 0 || address-k.symbols[i].address > largestFunction {
		return ""
	}
	return k.names[k.symbols[i].from:k.symbols[i].to]
}
