// What is particular to linux/arm64.
#pragma once

enum {
	SYS_dup3 = 24,
	SYS_fcntl = 25,
	SYS_unlinkat = 35,
	SYS_ftruncate = 46,
	SYS_openat = 56,
	SYS_close = 57,
	SYS_lseek = 62,
	SYS_read = 63,
	SYS_pread = 67,
	SYS_pwrite = 68,
	SYS_readlinkat = 78,
	SYS_newfstatat = 79,
	SYS_fstat = 80,
	SYS_futex = 98,
	SYS_nanosleep = 101,
	SYS_clock_gettime = 113,
	SYS_tgkill = 131,
	SYS_prctl = 167,
	SYS_getpid = 172,
	SYS_geteuid = 175,
	SYS_gettid = 178,
	SYS_socket = 198,
	SYS_socketpair = 199,
	SYS_connect = 203,
	SYS_sendto = 206,
	SYS_setsockopt = 208,
	SYS_sendmsg = 211,
	SYS_munmap = 215,
	SYS_execve = 221,
	SYS_mmap = 222,
	SYS_msync = 227,
	SYS_madvise = 233,
	SYS_prlimit = 261,
	SYS_memfd_create = 279,
};

enum { NO_FOLLOW = 0100000 }; // O_NOFOLLOW

struct status { // struct stat
	u64 device, inode;
	u32 mode, links, owner, group;
	u64 unused[2], size, more_unused[6], changed_seconds, changed_nanoseconds, reserved;
};

static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
	return x0;
}

static inline void copy_bytes(void *to, const void *from, u64 size) {
	for (u64 i = 0; i < size; i++) ((u8 *)to)[i] = ((const u8 *)from)[i];
}
