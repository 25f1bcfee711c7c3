// This file is compiled into the runtime of a prepared program. It holds the
// linux/amd64 system calls that the runtime has no wrappers for.

package runtime

import (
	"internal/runtime/syscall/linux"
	"unsafe"
)

const (
	branchdSysMmap        = 9
	branchdSysMprotect    = 10
	branchdSysMunmap      = 11
	branchdSysPwrite      = 18
	branchdSysMadvise     = 28
	branchdSysSocket      = 41
	branchdSysConnect     = 42
	branchdSysSendmsg     = 46
	branchdSysFcntl       = 72
	branchdSysFtruncate   = 77
	branchdSysArchPrctl   = 158
	branchdSysFutex       = 202
	branchdSysPrlimit     = 302
	branchdSysMemfdCreate = 319

	branchdArchSetGS      = 0x1001
	branchdDupCloseOnExec = 1030
	branchdAddSeals       = 1033
	branchdRlimitFsize    = 1
	branchdRlimitNofile   = 7
)

// branchdSyscall returns -1 on any error.
//
//go:uintptrkeepalive
//go:nosplit
func branchdSyscall(number, a, b, c, d uintptr) int {
	result, _, errno := linux.Syscall6(number, a, b, c, d, 0, 0)
	if errno != 0 {
		return -1
	}
	return int(result)
}

func branchdString(s string) uintptr { return uintptr(unsafe.Pointer(unsafe.StringData(s))) }

// branchdLimit returns a soft resource limit, or 0 if it cannot be read.
func branchdLimit(resource uintptr) uintptr {
	var limit [2]uintptr
	branchdSyscall(branchdSysPrlimit, 0, resource, 0, uintptr(unsafe.Pointer(&limit)))
	return limit[0]
}
