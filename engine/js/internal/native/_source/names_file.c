// A memfd that branchd can find. As with a jitdump, one page of it is mapped as
// executable, though nothing runs there: perf reports only such mappings.

#include "names.h"

enum { CALL_FSTAT = 5, CALL_MUNMAP = 11, MARKER_SIZE = 4096 };

static u64 stat_word(int descriptor, int index) {
	u64 stat[18]; // struct stat
	return system_call(CALL_FSTAT, descriptor, (long)stat, 0, 0, 0, 0) ? 0 : stat[index];
}

u64 inode_of(int descriptor) { return stat_word(descriptor, 1); }
u64 size_of(int descriptor) { return stat_word(descriptor, 6); }

u64 file_size_limit(void) {
	const int file_size = 1;
	u64 limit[2] = {0, 0};
	SYSCALL(prlimit, 0, file_size, 0, limit);
	return limit[0];
}

int names_file_create(struct names_file *f, const char *name, u64 size, int seals) {
	const int close_on_exec = 1, allow_sealing = 2, add_seals = 1033, duplicate_close_on_exec = 1030;
	// Growing a file past the limit would raise SIGXFSZ.
	long fd = size <= file_size_limit() ? SYSCALL(memfd_create, name, close_on_exec | allow_sealing) : -1;
	if (fd < 0) return 0;
	if (SYSCALL(ftruncate, fd, size) || SYSCALL(fcntl, fd, add_seals, seals)) {
		SYSCALL(close, fd);
		return 0;
	}
	// Beside the counters' descriptor, so that the program's own keep their numbers.
	long moved = SYSCALL(fcntl, fd, duplicate_close_on_exec, 62);
	if (moved >= 0) SYSCALL(close, fd);
	f->descriptor = moved >= 0 ? moved : fd;
	f->inode = inode_of(f->descriptor);
	f->marker = 0;
	return 1;
}

void names_file_announce(struct names_file *f) {
	const int read_execute = 5, private = 2;
	long marker = SYSCALL(mmap, 0, MARKER_SIZE, read_execute, private, f->descriptor, 0);
	if (marker > 0) f->marker = (void *)marker;
}

void names_file_close(struct names_file *f) {
	if (f->marker) system_call(CALL_MUNMAP, (long)f->marker, MARKER_SIZE, 0, 0, 0, 0);
	// The program may have closed the descriptor, and have a file of its own under that number.
	if (inode_of(f->descriptor) == f->inode) SYSCALL(close, f->descriptor);
}
