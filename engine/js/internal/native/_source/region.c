// The shared memory: a head, and then records that are only ever appended.

#include "addon.h"

enum { PAGE = 4096, MEMORY_CAP = 256 << 20, MOST_RECORDS = 1 << 20, BUCKETS = 1 << 12 };

struct record {
	u32 kind, size;
	struct id id;
};

// The index is private, so that nothing written to the region can mislead the program.
struct entry {
	struct record record;
	void *content, *owner;
	struct entry *next; // in its bucket
};

struct head *head;
static u64 capacity, used = PAGE, entry_count;
static struct entry *entries, *buckets[BUCKETS];

int region_create(void) {
	const int seal_seal_shrink_grow = 7, read_write = 3, private_anonymous_noreserve = 0x4022, no_huge_page = 15;

	capacity = file_size_limit() < MEMORY_CAP ? file_size_limit() / PAGE * PAGE : MEMORY_CAP;
	// Sealed, so that nobody can shrink it and make an access raise SIGBUS. Its descriptor is not
	// past the table's first 64, since growing that stalls a process that has threads.
	int fd = capacity > PAGE ? sealed_memfd("branchd-js", capacity, seal_seal_shrink_grow, 63) : -1;
	if (fd < 0) return -1;
	void *region = map_shared(fd, capacity);
	long index = region ? SYSCALL(mmap, 0, MOST_RECORDS * sizeof *entries, read_write, private_anonymous_noreserve, -1, 0) : -1;
	if (index < 0) {
		SYSCALL(close, fd);
		return -1;
	}
	SYSCALL(madvise, index, MOST_RECORDS * sizeof *entries, no_huge_page);
	entries = (struct entry *)index;
	head = region;
	head->pid = SYSCALL(getpid, 0);
	head->used = used;
	head->version = 1;
	__atomic_thread_fence(__ATOMIC_RELEASE); // a reader that finds the magic believes the rest
	copy_bytes(head->magic, "branchdJ", sizeof head->magic);
	return fd;
}

int hand_over(int descriptor, const char *address, u64 length) {
	const int af_unix = 1, seqpacket_nonblock_cloexec = 5 | 04000 | 02000000, sol_socket = 1, scm_rights = 1, no_signal = 0x4000;
	struct {
		unsigned short family;
		char path[108];
	} name; // struct sockaddr_un
	u64 colon = 0;
	while (colon < length && address[colon] != ':') colon++;
	if (colon == length || colon >= sizeof name.path) return 0;
	name.family = af_unix;
	name.path[0] = 0; // abstract
	copy_bytes(name.path + 1, address, colon);

	u64 token[2] = {(u64)(address + colon + 1), length - colon - 1}; // struct iovec
	struct {
		u64 length;
		int level, kind, fd;
	} rights = {20, sol_socket, scm_rights, descriptor};                    // struct cmsghdr
	u64 message[7] = {0, 0, (u64)token, 1, (u64)&rights, sizeof rights, 0}; // struct msghdr
	long socket = SYSCALL(socket, af_unix, seqpacket_nonblock_cloexec, 0);
	if (socket < 0) return 0;
	int sent = SYSCALL(connect, socket, &name, 3 + colon) == 0 && SYSCALL(sendmsg, socket, message, no_signal) >= 0;
	SYSCALL(close, socket);
	return sent;
}

// find returns an entry that nobody owns.
static struct entry *find(u32 kind, struct id id) {
	struct entry *e = buckets[id.low % BUCKETS];
	while (e && (e->owner || e->record.kind != kind || e->record.id.low != id.low || e->record.id.high != id.high)) e = e->next;
	return e;
}

static struct entry *append(u32 kind, struct id id, const void *content, u64 size) {
	// Records are whole cache lines, so that no two threads' counters share one.
	u64 length = (sizeof(struct record) + size + 63) / 64 * 64;
	if (length > capacity - used || entry_count == MOST_RECORDS) {
		head->full = 1;
		return 0;
	}
	struct record *record = (struct record *)((u8 *)head + used);
	struct entry *e = &entries[entry_count++];
	*record = e->record = (struct record){kind, size, id};
	e->content = record + 1;
	e->next = buckets[id.low % BUCKETS];
	buckets[id.low % BUCKETS] = e;
	if (content) copy_bytes(e->content, content, size);
	used += length;
	__atomic_store_n(&head->used, used, __ATOMIC_RELEASE);
	return e;
}

int region_add(u32 kind, struct id id, const void *content, u64 size) { return find(kind, id) || append(kind, id, content, size); }

void *region_claim(struct id id, u64 size, void *owner) {
	struct entry *e = find(RECORD_COUNTERS, id);
	if (!e || e->record.size != size) e = append(RECORD_COUNTERS, id, 0, size);
	if (!e) return 0;
	e->owner = owner;
	return e->content;
}

void region_release(void *owner) {
	for (u64 i = 0; i < entry_count; i++)
		if (entries[i].owner == owner) entries[i].owner = 0;
}
