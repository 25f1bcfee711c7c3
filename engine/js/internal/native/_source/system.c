// The memfds and the threads that the addon makes.
#include "addon.h"

u64 inode_of(int descriptor) {
	struct status s;
	return SYSCALL(fstat, descriptor, &s) ? 0 : s.inode;
}

u64 size_of(int descriptor) {
	struct status s;
	return SYSCALL(fstat, descriptor, &s) ? 0 : s.size;
}

u64 file_size_limit(void) {
	const int file_size = 1;
	u64 limit[2] = {0, 0};
	SYSCALL(prlimit, 0, file_size, 0, limit);
	return limit[0];
}

int sealed_memfd(const char *name, u64 size, int seals, int lowest) {
	const int close_on_exec = 1, allow_sealing = 2, add_seals = 1033, duplicate_close_on_exec = 1030;
	// Growing a file past RLIMIT_FSIZE would raise SIGXFSZ.
	long fd = size <= file_size_limit() ? SYSCALL(memfd_create, name, close_on_exec | allow_sealing) : -1;
	if (fd < 0) return -1;
	if (SYSCALL(ftruncate, fd, size) || SYSCALL(fcntl, fd, add_seals, seals)) {
		SYSCALL(close, fd);
		return -1;
	}
	// Moved out of the way, so that the program's own descriptors keep their numbers.
	long moved = SYSCALL(fcntl, fd, duplicate_close_on_exec, lowest);
	if (moved < 0) return fd;
	SYSCALL(close, fd);
	return moved;
}

void *map_shared(int descriptor, u64 size) {
	const int read_write = 3, shared = 1, no_huge_page = 15, dont_dump = 16;
	long memory = SYSCALL(mmap, 0, size, read_write, shared, descriptor, 0);
	if (memory < 0) return 0;
	SYSCALL(madvise, memory, size, no_huge_page);
	SYSCALL(madvise, memory, size, dont_dump);
	return (void *)memory;
}

int start_thread(void *(*run)(void *), void *argument) {
	// It inherits a full signal mask, so that it takes none of the program's signals.
	const int set_mask = 2;
	u64 all[16], old[16], thread;
	for (int i = 0; i < 16; i++) all[i] = -1;
	pthread_sigmask(set_mask, all, old);
	int failed = pthread_create(&thread, 0, run, argument);
	pthread_sigmask(set_mask, old, 0);
	return !failed;
}
