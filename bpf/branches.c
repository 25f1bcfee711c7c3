//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Runs each time a hardware event of the target overflows, and sends the processor's
// branch records through a ring buffer.

#include "kernel.h"
#include "task.h"

#define MAX_BRANCHES 32 // the deepest LBR
#define BRANCH_SIZE 24  // of struct perf_branch_entry

struct branch_record {
	u64 time;
	u32 pid, thread;
	u64 tag;
	u64 ip;
	u64 size; // bytes of entries that are filled
	unsigned char entries[MAX_BRANCHES * BRANCH_SIZE]; // newest first
};

// Puts the type in the object's BTF, for bpf2go.
const struct branch_record *branch_record_type __attribute__((unused));

// The ring is not that of the stacks, so that no flood of branch records can push one out.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_RINGBUF); // sized by the loader
} records SEC(".maps");

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	u32 *key;
	u64 *value;
} lost SEC(".maps");

// Set by the loader.
volatile const u32 tag;

// Returns room for a record, or counts it as lost.
INLINE void *reserve(u64 size)
{
	void *room = bpf_ringbuf_reserve(&records, size, 0);
	if (!room) {
		u32 key = 0;
		u64 *count = bpf_map_lookup_elem(&lost, &key);
		if (count)
			__sync_fetch_and_add(count, 1);
	}
	return room;
}

// Takes the entries from the event's hardware or, if ctx is 0, from user memory.
INLINE void send_branches(void *ctx, u64 ip, const void *given, u64 given_size)
{
	struct branch_record *r = reserve(sizeof(*r));
	if (!r)
		return;
	r->time = bpf_ktime_get_ns();
	struct task_struct *task = bpf_get_current_task_btf();
	r->pid = process_of(task), r->thread = id_of(task);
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

// Returning 0 tells perf to write no sample of its own.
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
