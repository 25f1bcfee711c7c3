// What is particular to linux/amd64.
#pragma once

enum {
	SYS_read = 0,
	SYS_close = 3,
	SYS_fstat = 5,
	SYS_lseek = 8,
	SYS_mmap = 9,
	SYS_munmap = 11,
	SYS_pread = 17,
	SYS_pwrite = 18,
	SYS_msync = 26,
	SYS_madvise = 28,
	SYS_nanosleep = 35,
	SYS_getpid = 39,
	SYS_socket = 41,
	SYS_connect = 42,
	SYS_sendto = 44,
	SYS_sendmsg = 46,
	SYS_socketpair = 53,
	SYS_setsockopt = 54,
	SYS_execve = 59,
	SYS_fcntl = 72,
	SYS_ftruncate = 77,
	SYS_geteuid = 107,
	SYS_prctl = 157,
	SYS_gettid = 186,
	SYS_futex = 202,
	SYS_clock_gettime = 228,
	SYS_tgkill = 234,
	SYS_openat = 257,
	SYS_newfstatat = 262,
	SYS_unlinkat = 263,
	SYS_readlinkat = 267,
	SYS_dup3 = 292,
	SYS_prlimit = 302,
	SYS_memfd_create = 319,
};

enum { NO_FOLLOW = 0400000 }; // O_NOFOLLOW

struct status { // struct stat
	u64 device, inode, links;
	u32 mode, owner;
	u64 unused[2], size, more_unused[6], changed_seconds, changed_nanoseconds, reserved[3];
};

static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
	return number;
}

static inline void copy_bytes(void *to, const void *from, u64 size) {
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
