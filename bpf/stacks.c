//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Runs each time a perf event of the target overflows, and sends the user stack, or
// the hardware's branch records, through a ring buffer. x86-64 only.
//
// It includes no header, so that the object depends on this file and the compiler
// alone. What it declares of the kernel is stable ABI, from uapi/linux/bpf.h.

typedef unsigned int u32;
typedef unsigned long long u64;

#define SEC(name) __attribute__((section(name), used))
#define MAP_NUMBER(name, value) int (*name)[value]

enum { BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_RINGBUF = 27 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_F_USER_STACK = 1 << 8 };

// The head of struct bpf_perf_event_data, too.
struct pt_regs {
	u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_pidns_info {
	u32 tid, pid;
};

static void *(*const bpf_map_lookup_elem)(void *map, const void *key) = (void *)1;
static u64 (*const bpf_ktime_get_ns)(void) = (void *)5;
static long (*const bpf_get_stack)(void *ctx, void *to, u32 size, u64 flags) = (void *)67;
static long (*const bpf_probe_read_user)(void *to, u32 size, const void *from) = (void *)112;
static long (*const bpf_probe_read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const bpf_read_branch_records)(void *ctx, void *to, u32 size, u64 flags) = (void *)119;
static long (*const bpf_get_ns_current_pid_tgid)(u64 dev, u64 ino, struct bpf_pidns_info *to, u32 size) = (void *)120;
static void *(*const bpf_ringbuf_reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*const bpf_ringbuf_submit)(void *data, u64 flags) = (void *)132;
static void *(*const bpf_get_current_task_btf)(void) = (void *)158;
static struct pt_regs *(*const bpf_task_pt_regs)(void *task) = (void *)175;

#define MAX_DEPTH 127 // the default of kernel.perf_event_max_stack
#define TOP_WORDS 8
#define LOCALS_BELOW 5 // the words from a frame's locals up to its frame pointer

struct record {
	u64 time; // CLOCK_MONOTONIC, in nanoseconds
	u32 tid;  // in the target's pid namespace
	u32 tag;
	u32 depth;     // entries of stack that are filled
	u32 top_words; // entries of top that are filled
	u64 sp, bp, r9;
	u64 top[TOP_WORDS];   // the memory at sp
	u64 stack[MAX_DEPTH]; // leaf first
	u64 locals[MAX_DEPTH][2]; // of each frame in stack; zero if unreadable
};

#define MAX_BRANCHES 32 // the deepest LBR
#define BRANCH_SIZE 24  // of struct perf_branch_entry

struct branch_record {
	u64 time;
	u32 tid;
	u32 tag;
	u64 ip;
	u64 size; // bytes of entries that are filled
	unsigned char entries[MAX_BRANCHES * BRANCH_SIZE]; // newest first
};

// Puts the types in the object's BTF, for bpf2go.
const struct record *record_type __attribute__((unused));
const struct branch_record *branch_record_type __attribute__((unused));

// Each program is loaded with maps of its own, so that no flood of branch records
// can push a sample of CPU time out.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_RINGBUF); // sized by the loader
} records SEC(".maps");

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	u32 *key;
	u64 *value;
} lost SEC(".maps");

// Set by the loader. The verifier prunes what they switch off.
volatile const u64 namespace_dev, namespace_ino;
volatile const u32 target_pid, tag, has_task_regs;

static __attribute__((always_inline)) void read_top(struct pt_regs *ctx, struct record *r)
{
	r->sp = ctx->sp;
	r->bp = ctx->bp;
	r->r9 = ctx->r9;
	r->top_words = 0;
	if ((ctx->cs & 3) == 0) {
		// Interrupted in the kernel: the user's registers were saved on entry.
		r->sp = r->bp = r->r9 = 0;
		if (!has_task_regs)
			return;
		struct pt_regs *user = bpf_task_pt_regs(bpf_get_current_task_btf());
		bpf_probe_read_kernel(&r->sp, sizeof(r->sp), &user->sp);
		bpf_probe_read_kernel(&r->bp, sizeof(r->bp), &user->bp);
		bpf_probe_read_kernel(&r->r9, sizeof(r->r9), &user->r9);
	}
	if (bpf_probe_read_user(r->top, sizeof(r->top), (void *)r->sp) == 0)
		r->top_words = TOP_WORDS;
	else if (bpf_probe_read_user(r->top, 2 * sizeof(u64), (void *)r->sp) == 0)
		r->top_words = 2; // near the end of the stack
}

// Follows the frame pointers once more, as bpf_get_stack gives only return addresses.
static __attribute__((always_inline)) void read_locals(struct record *r)
{
	u64 frame = r->bp, words[LOCALS_BELOW + 1];
	for (u32 i = 0; i < MAX_DEPTH && i < r->depth; i++) {
		// A read that fails gives zeros, and so do all that follow it.
		if (frame)
			bpf_probe_read_user(words, sizeof(words), (u64 *)frame - LOCALS_BELOW);
		else
			words[0] = words[1] = words[LOCALS_BELOW] = 0;
		r->locals[i][0] = words[0];
		r->locals[i][1] = words[1];
		frame = words[LOCALS_BELOW];
	}
}

// Returns room for a record of the present thread, or 0 if there is to be none.
static __attribute__((always_inline)) void *reserve(u64 size, struct bpf_pidns_info *self)
{
	// Before Linux 5.13 the target's child processes inherit its events too.
	if (bpf_get_ns_current_pid_tgid(namespace_dev, namespace_ino, self, sizeof(*self)) != 0 ||
	    self->pid != target_pid)
		return 0;

	void *room = bpf_ringbuf_reserve(&records, size, 0);
	if (!room) {
		u32 key = 0;
		u64 *count = bpf_map_lookup_elem(&lost, &key);
		if (count)
			__sync_fetch_and_add(count, 1);
	}
	return room;
}

// The programs return 0 throughout, which tells perf to write no sample of its own.
SEC("perf_event")
int branchd_sample(struct pt_regs *ctx)
{
	struct bpf_pidns_info self;
	struct record *r = reserve(sizeof(*r), &self);
	if (!r)
		return 0;
	r->time = bpf_ktime_get_ns();
	r->tid = self.tid;
	r->tag = tag;
	long size = bpf_get_stack(ctx, r->stack, sizeof(r->stack), BPF_F_USER_STACK);
	r->depth = size > 0 ? (u64)size / sizeof(u64) : 0;
	read_top(ctx, r);
	read_locals(r);
	// A wakeup would cost the target several times what the sample does.
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
	return 0;
}

// Takes the entries from the event's hardware or, if ctx is 0, from user memory.
static __attribute__((always_inline)) void send_branches(void *ctx, u64 ip, const void *given, u64 given_size)
{
	struct bpf_pidns_info self;
	struct branch_record *r = reserve(sizeof(*r), &self);
	if (!r)
		return;
	r->time = bpf_ktime_get_ns();
	r->tid = self.tid;
	r->tag = tag;
	r->ip = ip;
	long size;
	if (ctx) {
		size = bpf_read_branch_records(ctx, r->entries, sizeof(r->entries), 0);
	} else {
		size = given_size < sizeof(r->entries) ? given_size : sizeof(r->entries);
		size = bpf_probe_read_user(r->entries, size, given) ?: size;
	}
	r->size = size > 0 ? size : 0; // ENOENT where the event has no records
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
}

SEC("perf_event")
int branchd_branches(struct pt_regs *ctx)
{
	u64 ip = ctx->ip;
	__builtin_assume(ctx != 0);
	send_branches(ctx, ip, 0, 0);
	return 0;
}

// BPF_PROG_TEST_RUN refuses perf_event programs. This one is never attached.
SEC("raw_tp")
int branchd_inject(u64 *arguments)
{
	send_branches(0, arguments[0], (void *)arguments[1], arguments[2]);
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
