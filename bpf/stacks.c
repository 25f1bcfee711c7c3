//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Runs at each tick of each CPU's timer. If a member is running, it sends that
// thread's kernel and user stacks through a ring buffer.

#include "kernel.h"
#include "task.h"
#include "members.h"
#include "unwind.h"
#ifdef __TARGET_ARCH_arm64
#include "step_arm64.h"
#else
#include "step_x86.h"
#endif

#define MAX_KERNEL_DEPTH 127
#define MAX_COPY (16 * PAGE)
#define MAX_LABELS 8
#define TOP_WORDS 8

struct label {
	u8 key_size, value_size;
	u8 key[46], value[80];
};

// A record is this head and then, in this order, its frames, kernel addresses, chain, labels and copy.
struct head {
	u64 time; // CLOCK_MONOTONIC, in nanoseconds
	u64 space;
	u32 pid, thread, tag;
	u32 copied; // bytes
	u16 depth, kernel_depth, chain_depth;
	u8 labels;
	u8 end; // enum walk_end
	u8 in_kernel, top_words, loose_sp;
	u8 process_name[16], thread_name[16];
	struct pt_regs leaf; // the user's registers
	u64 top[TOP_WORDS];  // the memory at the leaf's SP
	u64 sp, bp, third;   // of the last frame. The copy is of the memory at that SP
	// The chain has the return addresses that frame pointers give, from chain_bp on. It
	// reaches what the copy does not, such as the goroutine that has called C.
	u64 chain_bp;
	u64 goroutine_pc, goroutine_top; // where the goroutine stopped, and its return address
};

#define TAIL_SIZE (MAX_KERNEL_DEPTH * 8 + MAX_DEPTH * 8 + MAX_LABELS * sizeof(struct label) + MAX_COPY)
#define BODY_SIZE (MAX_DEPTH * sizeof(struct frame) + TAIL_SIZE)

struct scratch {
	struct walk walk;
	u64 used; // bytes of body
	struct head head;
	// It has a page of slack, so that one check of `used` serves any single append.
	u8 body[BODY_SIZE + PAGE];
	struct memo memo;
};

// Puts the types in the object's BTF, for bpf2go.
const struct head *head_type __attribute__((unused));
const struct frame *frame_type __attribute__((unused));
const struct label *label_type __attribute__((unused));

// By CPU, and sized by the loader. A per-CPU map cannot hold values this large.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(key_size, sizeof(u32));
	MAP_NUMBER(value_size, sizeof(struct scratch));
} scratch SEC(".maps");

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_RINGBUF); // sized by the loader
} records SEC(".maps");

// The samples that found no room, by tag.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
	MAP_NUMBER(max_entries, 4096);
	u32 *key;
	u64 *value;
} lost SEC(".maps");

INLINE struct scratch *own_scratch(void)
{
	u32 cpu = bpf_get_smp_processor_id();
	return bpf_map_lookup_elem(&scratch, &cpu);
}

// Returns the end of the record so far, with room for a page.
INLINE void *tail(struct scratch *s)
{
	u64 used = s->used;
	PIN(used);
	return s->body + (used <= BODY_SIZE ? used : 0);
}

// The functions that loops call are global, so the verifier checks each just once.
#define STEP __attribute__((noinline)) int

STEP step_to_caller(void)
{
	struct scratch *s = own_scratch();
	if (!s)
		return BROKEN;
	u64 last = s->head.depth - 1;
	if (last >= MAX_DEPTH)
		return BROKEN;
	PIN(last); // and then bounded again: Linux 6.1 does not apply a check to a copy on the stack
	struct frame *frame = (struct frame *)s->body + last % MAX_DEPTH;
	frame->locals[0] = frame->locals[1] = 0;
	enum walk_end end = leave_frame(&s->walk, &s->memo, frame, last == 0);
	if (end == WALKING && last == MAX_DEPTH - 1)
		return TOO_DEEP;
	s->head.depth += end == WALKING;
	return end;
}

STEP step_along_chain(void)
{
	struct scratch *s = own_scratch();
	u64 link[2]; // the caller's BP, and the return address
	if (!s || bpf_probe_read_user(link, sizeof(link), (void *)s->walk.bp))
		return 0;
	*(u64 *)tail(s) = link[1];
	s->walk.bp = link[0], s->used += 8, s->head.chain_depth++;
	return link[0] != 0;
}

// Returns the goroutine that the thread runs or serves, and in *g the one whose stack it is on.
INLINE u64 find_goroutine(struct scratch *s, struct task_struct *task, u64 *g)
{
	const u64 g_m = 48;
	struct go_runtime *go = &s->walk.go;
	if (!go->m_curg)
		return 0;
	*g = current_g(task, &s->head.leaf, go);
	return *g ? user_word(user_word(*g + g_m) + go->m_curg) : 0;
}

INLINE void add_chain(struct scratch *s, struct task_struct *task)
{
	const u64 g_sched_pc = 64;
	u64 g = 0, goroutine = find_goroutine(s, task, &g);
	if (goroutine && goroutine != g) {
		s->head.goroutine_pc = user_word(goroutine + g_sched_pc);
		s->head.goroutine_top = stopped_caller(goroutine, &s->walk.go);
		s->walk.bp = user_word(goroutine + s->walk.go.g_sched_bp);
	}
	s->head.chain_bp = s->walk.bp;
	for (int i = 0; i < MAX_DEPTH && step_along_chain(); i++)
		;
}

// From Go 1.24 a goroutine's labels are a slice of pairs of strings.
STEP add_label(u64 address)
{
	struct scratch *s = own_scratch();
	u64 pair[4];
	if (!s || bpf_probe_read_user(pair, sizeof(pair), (void *)address))
		return 0;
	struct label *label = tail(s);
	u64 key = pair[1] < sizeof(label->key) ? pair[1] : sizeof(label->key);
	u64 value = pair[3] < sizeof(label->value) ? pair[3] : sizeof(label->value);
	label->key_size = key, label->value_size = value;
	if (bpf_probe_read_user(label->key, key, (void *)pair[0]) || bpf_probe_read_user(label->value, value, (void *)pair[2]))
		return 0;
	s->used += sizeof(*label), s->head.labels++;
	return 1;
}

INLINE void add_labels(struct scratch *s, struct task_struct *task)
{
	u64 g = 0, goroutine = find_goroutine(s, task, &g);
	u64 labels = goroutine && s->walk.go.g_labels ? user_word(goroutine + s->walk.go.g_labels) : 0;
	if (!labels)
		return;
	u64 first = user_word(labels), count = user_word(labels + 8);
	for (u64 i = 0; i < MAX_LABELS && i < count && add_label(first + 32 * i); i++)
		;
}

// Copies the stack up to the end of a page, and reports whether it could be read.
STEP copy_page(void)
{
	struct scratch *s = own_scratch();
	if (!s)
		return 0;
	u64 from = s->head.sp + s->head.copied, size = PAGE - (from & (PAGE - 1));
	// A new frame's first page may not have been touched yet. It then reads as zeros.
	if (bpf_probe_read_user(tail(s), size, (void *)from) && s->head.copied)
		return 0;
	s->used += size, s->head.copied += size;
	return 1;
}

// Returns whether there is a user stack. A process has none while it starts a program, or exits.
INLINE int read_leaf(struct pt_regs *ctx, struct task_struct *task, struct head *h)
{
	h->in_kernel = is_in_kernel(ctx);
	// The kernel saved the user's registers on entry, by a system call or by this very tick.
	bpf_probe_read_kernel(&h->leaf, sizeof(h->leaf), bpf_task_pt_regs(task));
	if (h->leaf.ip == 0 || (READ(task->flags) & PF_EXITING) || (h->in_kernel && is_in_exec(task, &h->leaf)))
		return 0;
	if (bpf_probe_read_user(h->top, sizeof(h->top), (void *)h->leaf.sp) == 0)
		h->top_words = TOP_WORDS;
	else if (bpf_probe_read_user(h->top, 2 * sizeof(u64), (void *)h->leaf.sp) == 0)
		h->top_words = 2; // near the end of the stack
	return 1;
}

INLINE void unwind(struct scratch *s)
{
	struct head *h = &s->head;
	struct walk *w = &s->walk;
	w->pc = h->leaf.ip, w->sp = h->leaf.sp, w->bp = h->leaf.bp, w->third = h->leaf.THIRD;
	((struct frame *)s->body)->address = w->pc;
	h->depth = 1;
	int end = WALKING;
	for (int i = 0; i < MAX_DEPTH && end == WALKING; i++)
		end = step_to_caller();
	h->end = end, h->sp = w->sp, h->bp = w->bp, h->third = w->third, h->loose_sp = w->loose_sp;
	s->used = h->depth * sizeof(struct frame);
}

INLINE void send(struct scratch *s)
{
	u64 size = s->used;
	PIN(size);
	// A wakeup would cost the target several times what the sample does.
	if (size <= BODY_SIZE && bpf_ringbuf_output(&records, &s->head, sizeof(s->head) + size, BPF_RB_NO_WAKEUP) == 0)
		return;
	u32 tag = s->head.tag;
	u64 *count = bpf_map_lookup_elem(&lost, &tag);
	if (count)
		__sync_fetch_and_add(count, 1);
}

// Returning 0 tells perf to write no sample of its own.
SEC("perf_event")
int branchd_sample(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = process_of(task);
	struct member *member = member_of(task, pid);
	if (!member || (member->flags & WAITING) || member->period != ctx->sample_period)
		return 0;
	struct scratch *s = own_scratch();
	if (!s)
		return 0;
	struct head *h = &s->head;
	__builtin_memset(s, 0, __builtin_offsetof(struct scratch, body));
	h->time = bpf_ktime_get_ns();
	h->space = s->walk.space = member->space;
	h->pid = pid, h->thread = id_of(task), h->tag = member->tag, h->end = WHOLE;
	int with_labels = member->flags & LABELS;
	bpf_get_current_comm(h->thread_name, sizeof(h->thread_name));
	struct task_struct *leader = READ(task->group_leader);
	bpf_probe_read_kernel(h->process_name, sizeof(h->process_name), leader->comm);
	struct go_runtime *go = bpf_map_lookup_elem(&go_runtimes, &h->space);
	if (go)
		s->walk.go = *go;

	if (read_leaf(&ctx->regs, task, h))
		unwind(s);
	if (h->in_kernel) {
		long size = bpf_get_stack(ctx, tail(s), MAX_KERNEL_DEPTH * 8, 0);
		h->kernel_depth = size > 0 ? (u64)size / 8 : 0;
		s->used += h->kernel_depth * 8;
	}
	if (h->end == HANDED_OVER || (s->walk.pc >= s->walk.go.morestack && s->walk.pc < s->walk.go.morestack_end))
		add_chain(s, task);
	if (with_labels)
		add_labels(s, task);
	// The last quarter of the ring is kept for samples without a copy: their time counts all the same.
	if (h->end == HANDED_OVER && bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 4 * 3)
		for (int i = 0; i < MAX_COPY / PAGE && copy_page(); i++)
			;
	send(s);
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
