// A memfd that branchd can find. As with a jitdump, one page of it is mapped as
// executable, though nothing runs there: perf reports only such mappings.

#include "names.h"

enum { MARKER_SIZE = 4096 };

int names_file_create(struct names_file *f, const char *name, u64 size, int seals) {
	int fd = sealed_memfd(name, size, seals, 62); // beside the counters' descriptor
	if (fd < 0) return 0;
	f->descriptor = fd;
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
	if (f->marker) SYSCALL(munmap, f->marker, MARKER_SIZE);
	// The program may have closed the descriptor, and have a file of its own under that number.
	if (inode_of(f->descriptor) == f->inode) SYSCALL(close, f->descriptor);
}
