// A memfd that branchd can find. As with a jitdump, one page of it is mapped as
// executable, though nothing runs there: perf reports only such mappings.

#include "names.h"

enum { MARKER_SIZE = 4096, MOST_ADDRESS = 160, MOST_SUFFIX = 32 };

// Bun's file is made on a thread of its own, before or after the address is known.
static u32 send_lock;
static struct names_file first;
static char run_address[MOST_ADDRESS + MOST_SUFFIX];
static u64 run_length;

// send_first lets the names outlive the process, however soon it ends. Later files are not
// sent: by then `run` may be gone, and its socket's name another user's.
static void send_first(void) {
	if (!run_length || !first.name || inode_of(first.descriptor) != first.inode) return;
	// Package handover describes the message.
	u64 length = run_length;
	run_address[length++] = 0;
	run_address[length++] = 'n';
	for (const char *c = first.name; *c && length < sizeof run_address; c++) run_address[length++] = *c;
	hand_over(first.descriptor, run_address, length);
}

void names_file_send_to(const char *address, u64 length) {
	if (length > MOST_ADDRESS) return;
	lock(&send_lock);
	copy_bytes(run_address, address, length);
	run_length = length;
	send_first();
	unlock(&send_lock);
}

int names_file_create(struct names_file *f, const char *name, u64 size, int seals) {
	int fd = sealed_memfd(name, size, seals, 62); // beside the counters' descriptor
	if (fd < 0) return 0;
	f->descriptor = fd;
	f->inode = inode_of(f->descriptor);
	f->name = name;
	f->marker = 0;
	return 1;
}

void names_file_announce(struct names_file *f) {
	const int read_execute = 5, private = 2;
	lock(&send_lock);
	if (!first.name) {
		first = *f;
		send_first();
	}
	unlock(&send_lock);
	long marker = SYSCALL(mmap, 0, MARKER_SIZE, read_execute, private, f->descriptor, 0);
	if (marker > 0) f->marker = (void *)marker;
}

void names_file_close(struct names_file *f) {
	if (f->marker) SYSCALL(munmap, f->marker, MARKER_SIZE);
	// The program may have closed the descriptor, and have a file of its own under that number.
	if (inode_of(f->descriptor) == f->inode) SYSCALL(close, f->descriptor);
}
