// This file is compiled into the runtime of a prepared program. Under `branchd run`
// it hands the region over and switches the sites on, while there is still only
// one thread and none of the user's code has run.

package runtime

import (
	"internal/bytealg"
	"unsafe"
)

// These mirror package handover, which documents them.
const (
	branchdRlimitLocks = 10
	branchdMarkTag     = 0x62d1
	branchdMarkToken   = "marked"

	branchdNothingToCount = "\x00e"
	branchdPrivileged     = "\x00p"
	branchdNoRegion       = "\x00r"
)

// branchdHandedOver says that the region has been sent to `branchd run`.
var branchdHandedOver bool

// branchdHandOver never waits: the message outlives this process.
func branchdHandOver(region, tableOffset uintptr, table *branchdTableHead) bool {
	if isSecureMode() { // whoever started the program is not to see into it
		return false
	}
	socket, token := branchdConnect()
	if socket < 0 {
		return false
	}
	// The table goes along, because the program and its file may both be gone when it is read.
	branchdHandedOver = branchdSyscall(branchdSysPwrite, region, uintptr(unsafe.Pointer(table)), uintptr(table.size), tableOffset) == int(table.size) &&
		branchdSend(socket, int32(region), token, "", "")
	closefd(int32(socket))
	return branchdHandedOver
}

// branchdSendReason tells `branchd run` why it gets no region.
func branchdSendReason() {
	if branchdHandedOver {
		return
	}
	socket, token := branchdConnect()
	if socket < 0 {
		return
	}
	reason, name := branchdNoRegion, ""
	if branchdTable().units == 0 {
		reason = branchdNothingToCount
	} else if isSecureMode() {
		reason = branchdPrivileged
	}
	if len(argslice) > 0 {
		name = argslice[0][max(len(argslice[0])-128, 0):]
	}
	branchdSend(socket, -1, token, reason, name)
	closefd(int32(socket))
}

// branchdConnect returns a connection to `branchd run`, or -1. Its abstract socket is named
// by BRANCHD_RUN_GO as "name:token", or else by the mark. Outside `run` this only reads a
// limit, as the runtime does anyway, so a seccomp filter sees no call that is new.
func branchdConnect() (socket int, token string) {
	const afUnix, sockSeqpacket = 1, 5
	address := struct { // struct sockaddr_un
		family uint16
		path   [108]byte
	}{family: afUnix}
	name, length := address.path[1:], 0
	value := gogetenv("BRANCHD_RUN_GO")
	if colon := bytealg.IndexByteString(value, ':'); colon >= 0 && !isSecureMode() {
		length, token = copy(name, value[:colon]), value[colon+1:]
	} else if mark := branchdLimit(branchdRlimitLocks); mark>>48 == branchdMarkTag {
		length, token = copy(name, "branchd-go-"), branchdMarkToken
		for shift := 60; shift >= 0; shift -= 4 {
			name[length] = "0123456789abcdef"[mark>>shift&15]
			length++
		}
	} else {
		return -1, ""
	}
	socket = branchdSyscall(branchdSysSocket, afUnix, sockSeqpacket|_O_NONBLOCK|_O_CLOEXEC, 0, 0)
	if socket >= 0 && branchdSyscall(branchdSysConnect, uintptr(socket), uintptr(unsafe.Pointer(&address)), uintptr(3+length), 0) < 0 {
		closefd(int32(socket))
		return -1, ""
	}
	return socket, token
}

// branchdSend sends three strings as one message, and the descriptor unless that is -1.
func branchdSend(socket int, fd int32, a, b, c string) bool {
	const solSocket, scmRights, msgNoSignal = 1, 1, 0x4000
	data := [3]string{a, b, c} // a string is laid out as struct iovec is
	rights := struct {         // struct cmsghdr
		length          uintptr
		level, kind, fd int32
	}{20, solSocket, scmRights, fd}
	message := [7]uintptr{2: uintptr(unsafe.Pointer(&data)), 3: uintptr(len(data))} // struct msghdr; the system stack does not move
	if fd >= 0 {
		message[4], message[5] = uintptr(unsafe.Pointer(&rights)), unsafe.Sizeof(rights)
	}
	sent := branchdSyscall(branchdSysSendmsg, uintptr(socket), uintptr(unsafe.Pointer(&message)), msgNoSignal, 0) >= 0
	KeepAlive(&data)
	KeepAlive(&rights)
	return sent
}

// branchdNoteFork runs in a forked child as it gives up the region. One that package
// syscall has forked is about to exec, and runs none of the user's code.
//
//go:nosplit
func branchdNoteFork() {
	if branchdHandedOver && getg().stackguard0 != stackFork {
		(*branchdRegionHead)(unsafe.Pointer(branchd.region)).forked = uint32(getpid())
	}
}

// branchdSwitchOn makes every site INCQ %gs:counter(%rip), 65 48 FF 05 d32.
func branchdSwitchOn(table *branchdTableHead, bias uintptr) bool {
	if table.sites == 0 {
		return true
	}
	sites := unsafe.Slice((*uint32)(add(unsafe.Pointer(table), unsafe.Sizeof(*table))), table.sites)
	text := table.text + bias
	start := alignDown(text+uintptr(sites[0]), branchdPage)
	size := alignUp(text+uintptr(sites[len(sites)-1])+8, branchdPage) - start
	const on = "\x48\xff\x05"
	if branchdSyscall(branchdSysMprotect, start, size, _PROT_READ|_PROT_WRITE|_PROT_EXEC, 0) == 0 {
		for _, site := range sites {
			*(*[3]byte)(unsafe.Pointer(text + uintptr(site) + 1)) = [3]byte{on[0], on[1], on[2]}
		}
		branchdSyscall(branchdSysMprotect, start, size, _PROT_READ|_PROT_EXEC, 0)
		return true
	}
	// A policy against writable code does not usually cover this slower way.
	memory := open(unsafe.StringData("/proc/self/mem\x00"), _O_WRONLY|_O_CLOEXEC, 0)
	if memory < 0 {
		return false
	}
	done := true
	for _, site := range sites {
		done = done && branchdSyscall(branchdSysPwrite, uintptr(memory), branchdString(on), 3, text+uintptr(site)+1) == 3
	}
	closefd(memory)
	return done
}
