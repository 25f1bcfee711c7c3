// Package image defines what a prepared Go program holds: the machine code of a
// site, the table in the binary, and the head of the shared region. Built binaries
// outlive branchd's releases, so each layout is versioned and stays readable.
//
// It does no I/O on processes, and knows nothing of Go source.
package image

import (
	"encoding/binary"

	"github.com/branchd/branchd/internal/object"
)

// An Address is a virtual address as the ELF file has it, before any load bias.
type Address = object.Address

// PageSize is that of linux/amd64.
const PageSize = 4096

// SiteSize is the length of a site. It is one instruction in every form, so no
// saved program counter can point into it.
const SiteSize = 8

// A form is a site's first four bytes. The other four are always the counter's
// displacement from the next instruction.
type form = [4]byte

var (
	onForm  = form{0x65, 0x48, 0xff, 0x05} // INCQ %gs:d32(%rip)
	offForm = form{0x65, 0x0f, 0x1f, 0x05} // NOPL %gs:d32(%rip)
	// A write to another process can be cut short at a page edge. Where one falls
	// between the two bytes that differ above, the site is off in this form instead:
	// it differs from onForm only past the edge, and changes only flags, as that does.
	splitOffForm = form{0x65, 0x48, 0xf7, 0xc0} // TESTQ $d32, %rax
)

// IsCompiledSite reports whether code begins with a site as the compiler emits
// it: 48 83 05 d32 02, ADDQ $2, d32(%rip).
func IsCompiledSite(code []byte) bool {
	return len(code) >= SiteSize && string(code[:CompiledDisplacement]) == compiledPrefix && code[7] == 2
}

const compiledPrefix = "\x48\x83\x05"

// CompiledDisplacement is the offset of d32 in a compiled site.
const CompiledDisplacement = len(compiledPrefix)

// Form returns the first bytes of the site at an address, switched on or off.
func Form(site Address, on bool) [4]byte {
	switch {
	case on:
		return onForm
	case site%PageSize == PageSize-2:
		return splitOffForm
	}
	return offForm
}

// SwitchedSize is the number of bytes in which a site's two forms differ.
const SwitchedSize = 2

// Switched returns the address of those bytes. They lie within one page.
func Switched(site Address) Address {
	if Form(site, false) == splitOffForm {
		return site + 2
	}
	return site + 1
}

func target(site Address, displacement []byte) Address {
	return site + SiteSize + Address(int32(binary.LittleEndian.Uint32(displacement)))
}
