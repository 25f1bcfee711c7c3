// This file is compiled into the runtime of a prepared program. Under `branchd run`
// it hands the region over and switches the sites on, while there is still only
// one thread and none of the user's code has run.

package runtime

import (
	"internal/bytealg"
	"unsafe"
)

// branchdHandOver sends the region to the abstract socket that BRANCHD_RUN_GO names
// as "name:token". It never waits: the message outlives this process.
func branchdHandOver(region, tableOffset uintptr, table *branchdTableHead) bool {
	value := gogetenv("BRANCHD_RUN_GO")
	colon := bytealg.IndexByteString(value, ':')
	if colon < 0 || isSecureMode() {
		return false
	}
	const (
		afUnix, sockSeqpacket = 1, 5
		solSocket, scmRights  = 1, 1
		msgNoSignal           = 0x4000
	)
	socket := branchdSyscall(branchdSysSocket, afUnix, sockSeqpacket|_O_NONBLOCK|_O_CLOEXEC, 0, 0)
	if socket < 0 {
		return false
	}
	address := struct { // struct sockaddr_un
		family uint16
		path   [108]byte
	}{family: afUnix}
	length := 3 + copy(address.path[1:], value[:colon])

	token := value[colon+1:]
	data := [2]uintptr{branchdString(token), uintptr(len(token))} // struct iovec
	rights := struct {                                            // struct cmsghdr
		length          uintptr
		level, kind, fd int32
	}{20, solSocket, scmRights, int32(region)}
	message := [7]uintptr{ // struct msghdr; the system stack does not move
		2: uintptr(unsafe.Pointer(&data)), 3: 1, 4: uintptr(unsafe.Pointer(&rights)), 5: unsafe.Sizeof(rights),
	}
	sent := branchdSyscall(branchdSysConnect, uintptr(socket), uintptr(unsafe.Pointer(&address)), uintptr(length), 0) == 0 &&
		// The table goes along, because the program and its file may both be gone when it is read.
		branchdSyscall(branchdSysPwrite, region, uintptr(unsafe.Pointer(table)), uintptr(table.size), tableOffset) == int(table.size) &&
		branchdSyscall(branchdSysSendmsg, uintptr(socket), uintptr(unsafe.Pointer(&message)), msgNoSignal, 0) >= 0
	KeepAlive(&data)
	KeepAlive(&rights)
	closefd(int32(socket))
	return sent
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
