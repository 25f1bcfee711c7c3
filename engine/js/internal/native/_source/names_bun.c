// Bun names its code only in a jitdump, a file that it writes for as long as it runs.
// It aborts if a write fails, as on a full disk, and nothing bounds the file. So a
// thread here puts a memfd under Bun's descriptor, deletes the file, and at a cap puts
// /dev/null there.
//
// Bun goes on writing at ROOM, and what it had written is then copied to just before
// that. So no write needs to be held up.

#include "names.h"

enum { ROOM = 16 << 20, DUMP_CAP = 64 << 20, MOST_DESCRIPTORS = 100, CLOSE_ON_EXEC = 02000000 };

// Mirrors package jit, which documents its fields.
struct dump_head {
	char magic[8];
	u64 start, ended;
};

static char path[4096];

static void sleep_for(u64 milliseconds) {
	u64 time[2] = {milliseconds / 1000, milliseconds % 1000 * 1000000};
	SYSCALL(nanosleep, time, 0);
}

static int contains(const char *text, const char *part) {
	for (; *text; text++) {
		u64 i = 0;
		while (part[i] && text[i] == part[i]) i++;
		if (!part[i]) return 1;
	}
	return 0;
}

// find_dump returns Bun's descriptor, and leaves the file's name in path. A dump that the user asked for is left alone.
static int find_dump(void) {
	static char link[] = "/proc/self/fd/NN";
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
		link[14] = '0' + (fd < 10 ? fd : fd / 10);
		link[15] = fd < 10 ? 0 : '0' + fd % 10;
		long size = SYSCALL(readlinkat, HERE, link, path, sizeof path - 1);
		path[size > 0 ? size : 0] = 0;
		if (contains(path, "/branchd-jitdump/jit-")) return fd;
	}
	return -1;
}

static int copy_file(int from, int to, u64 offset, u64 size) {
	static u8 buffer[16 << 10];
	for (u64 done = 0; done < size;) {
		long n = SYSCALL(pread, from, buffer, size - done < sizeof buffer ? size - done : sizeof buffer, done);
		if (n <= 0 || SYSCALL(pwrite, to, buffer, n, offset + done) != n) return 0;
		done += n;
	}
	return 1;
}

static void write_head(struct names_file *f, struct dump_head *head) {
	SYSCALL(pwrite, f->descriptor, head, sizeof *head, 0);
}

// take_over returns whether Bun now writes to f, which holds the whole dump.
static int take_over(int dump, struct names_file *f, struct dump_head *head) {
	const int seal_seal_shrink = 3, duplicate_close_on_exec = 1030, from_start = 0, from_here = 1;
	long old = SYSCALL(fcntl, dump, duplicate_close_on_exec, 60);
	if (old < 0) return 0;
	int ok = file_size_limit() == (u64)-1 && names_file_create(f, "branchd-jitdump", ROOM, seal_seal_shrink) &&
	         SYSCALL(lseek, f->descriptor, ROOM, from_start) == ROOM &&
	         SYSCALL(dup3, f->descriptor, dump, CLOSE_ON_EXEC) == dump;
	if (ok) {
		// A write that was under way still goes to the old file. lseek waits for it.
		sleep_for(5);
		u64 size = SYSCALL(lseek, old, 0, from_here);
		head->start = ROOM - size;
		ok = size <= ROOM - sizeof *head && copy_file(old, f->descriptor, head->start, size);
	}
	SYSCALL(close, old);
	return ok;
}

static void discard(int dump) {
	const int write_only = 1;
	long null = SYSCALL(openat, HERE, "/dev/null", write_only | CLOSE_ON_EXEC);
	if (null < 0) return;
	SYSCALL(dup3, null, dump, CLOSE_ON_EXEC);
	SYSCALL(close, null);
}

static void *keep_dump(void *unused) {
	const int set_name = 15;
	SYSCALL(prctl, set_name, "branchd-names");
	// Bun opens the file on another thread, soon after it starts.
	int dump = find_dump();
	for (u64 pause = 10; dump < 0 && pause < 10000; pause *= 4) {
		sleep_for(pause);
		dump = find_dump();
	}
	if (dump < 0) return 0;

	static struct names_file f;
	static struct dump_head head = {{'b', 'r', 'a', 'n', 'c', 'h', 'd', 'D'}};
	int kept = take_over(dump, &f, &head);
	if (kept) {
		write_head(&f, &head);
		names_file_announce(&f);
	}
	// Only now, as the file has the names of a process that ends sooner.
	SYSCALL(unlinkat, HERE, path);
	if (!kept) {
		discard(dump);
		return 0;
	}
	while (inode_of(dump) == f.inode && size_of(dump) < ROOM + DUMP_CAP) sleep_for(1000);
	if (inode_of(dump) != f.inode) return 0;
	head.ended = now();
	discard(dump);
	if (inode_of(f.descriptor) == f.inode) write_head(&f, &head);
	return 0;
}

__attribute__((visibility("default"))) char *getenv(const char *);

// It runs when the addon is loaded: once in a process, and whether or not counters are on.
__attribute__((constructor)) static void start_keeping_dump(void) {
	const char *folder = getenv("BUN_JSC_jitDumpDirectory");
	if (v8_set_code_handler || !folder || !contains(folder, "/branchd-jitdump")) return;
	start_thread(keep_dump, 0);
}
