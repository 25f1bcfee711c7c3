// This file is compiled into the runtime of a prepared program. Under tree placement
// it counts the calls that a panic cuts short, which no site sees. Package plan gives
// the method, and package image the layout.

package runtime

import (
	"internal/abi"
	"internal/runtime/atomic"
	"internal/runtime/sys"
	"internal/stringslite"
	"unsafe"
)

type branchdExit struct {
	key           uint64
	counter, site uint32
}

// branchdMostFrames is well above the depth to which package facts follows calls.
const branchdMostFrames = 32

// branchdPanic runs as a panic begins.
//
//go:noinline
func branchdPanic(e any) {
	table, gp := branchdTable(), getg()
	if branchd.region == 0 || table.exits == 0 || gp.m.curg != gp {
		return
	}
	var nilPointer uint32
	switch e := e.(type) {
	case errorString:
		if error(e) != memoryError {
			break
		}
		// The compiler may leave a nil check to a later store, on another line.
		branchdAddUnplacedPanic()
		nilPointer = 1
	case errorAddressString: // under SetPanicOnFault, any access can panic
		branchdAddUnplacedPanic()
		return
	}
	pc, sp := sys.GetCallerPC(), sys.GetCallerSP()
	systemstack(func() {
		var u unwinder
		u.initAt(pc, sp, 0, gp, unwindSilentErrors)
		u.next() // past gopanic
		for frames := 0; u.valid(); u.next() {
			for inlined, frame := newInlineUnwinder(u.frame.fn, u.symPC()); frame.valid(); frame = inlined.next(frame) {
				function := inlined.srcFunc(frame)
				// What lies below an earlier panic has been counted.
				if function.funcID == abi.FuncID_gopanic || frames == branchdMostFrames {
					return
				}
				if function.funcID == abi.FuncIDWrapper || branchdIsOwn(function.name()) {
					continue
				}
				frames++
				file, line := inlined.fileLine(frame)
				branchdCountExit(table, file, 2*uint32(line)+nilPointer)
			}
		}
	})
}

// branchdIsOwn knows the functions that hash and compare, which nest as deep as their values do.
func branchdIsOwn(function string) bool {
	return stringslite.HasPrefix(function, "runtime.") || stringslite.HasPrefix(function, "internal/runtime/") || stringslite.HasPrefix(function, "type:")
}

func branchdAddUnplacedPanic() {
	(*branchdRegionHead)(unsafe.Pointer(branchd.region)).unplacedPanics.Add(1)
}

func branchdCountExit(table *branchdTableHead, file string, place uint32) {
	const offsetBasis, prime = 14695981039346656037, 1099511628211
	key := uint64(offsetBasis)
	for i := range len(file) {
		key = (key ^ uint64(file[i])) * prime
	}
	for shift := 0; shift < 32; shift += 8 {
		key = (key ^ uint64(byte(place>>shift))) * prime
	}
	head := add(unsafe.Pointer(table), uintptr(table.exits))
	exits := unsafe.Slice((*branchdExit)(add(head, 4)), *(*uint32)(head))
	for len(exits) > 1 {
		if middle := len(exits) / 2; exits[middle].key <= key {
			exits = exits[middle:]
		} else {
			exits = exits[:middle]
		}
	}
	if exit := &exits[0]; exit.key == key && (exit.site == ^uint32(0) || branchdIsOn(table, exit.site)) {
		atomic.Xadd64((*uint64)(unsafe.Pointer(branchd.region+branchdPage+8*uintptr(exit.counter))), 1) // in slab 0
	}
}

// branchdIsOn knows INCQ, 65 48 FF, by its third byte.
func branchdIsOn(table *branchdTableHead, site uint32) bool {
	bias := uintptr(unsafe.Pointer(table)) - table.self
	return *(*byte)(unsafe.Pointer(table.text + bias + uintptr(site) + 2)) == 0xff
}
