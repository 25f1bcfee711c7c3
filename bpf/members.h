// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Which processes are sampled. A timer fires on each CPU, and of a process that is no
// member nothing is read but its id. Children become members as they are forked.

enum {
	FOLLOW = 1,  // its children are members too
	WAITING = 2, // it is not sampled before its next exec
	LABELS = 4,  // samples carry Go's pprof labels
	UNPRIVILEGED = 8, // it leaves at the exec of a setuid program, or one with capabilities
};

struct member {
	// Names the address space, for the rules that unwind it. No two get the same.
	u64 space;
	u32 tag;
	u32 flags;
	// If not 0, only the children of this thread are followed.
	u32 only_thread;
	// That of the timers which sample it. Timers of several periods may be running.
	u32 period;
};

// By pid in branchd's namespace.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
	MAP_NUMBER(max_entries, 16384);
	u32 *key;
	struct member *value;
} members SEC(".maps");

// Members whose last thread is exiting. Freeing their memory can be most of a short life.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_LRU_HASH);
	MAP_NUMBER(max_entries, 1024);
	u32 *key;
	struct member *value;
} exiting SEC(".maps");

INLINE struct member *member_of(struct task_struct *task, u32 pid)
{
	struct member *member = bpf_map_lookup_elem(&members, &pid);
	if (member)
		return member;
	member = bpf_map_lookup_elem(&exiting, &pid);
	return member && (READ(task->flags) & PF_EXITING) ? member : 0;
}

// Ids from branchd have the top bit set. Two CPUs may read the same time, but not for one pid.
INLINE u64 new_space(u32 pid)
{
	return (bpf_ktime_get_ns() << 22 | pid) & ~(1ULL << 63);
}

SEC("raw_tp/sched_process_fork")
int branchd_fork(u64 *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	if (READ(child->group_leader) != child)
		return 0; // a thread
	u32 from = process_of(parent), pid = id_of(child);
	// The pid may have been a member's.
	if (bpf_map_lookup_elem(&exiting, &pid))
		bpf_map_delete_elem(&exiting, &pid);
	struct member *member = bpf_map_lookup_elem(&members, &from);
	if (member && (member->flags & FOLLOW) && (!member->only_thread || member->only_thread == id_of(parent))) {
		struct member heir = {.space = new_space(pid), .tag = member->tag, .flags = member->flags, .period = member->period};
		bpf_map_update_elem(&members, &pid, &heir, BPF_ANY);
	} else if (bpf_map_lookup_elem(&members, &pid)) {
		bpf_map_delete_elem(&members, &pid);
	}
	return 0;
}

SEC("raw_tp/sched_process_exec")
int branchd_exec(u64 *arguments)
{
	u32 pid = process_of((void *)arguments[0]);
	struct member *member = bpf_map_lookup_elem(&members, &pid);
	if (!member)
		return 0;
	struct linux_binprm *program = (void *)arguments[2];
	member->space = new_space(pid);
	member->flags &= ~WAITING;
	if ((member->flags & UNPRIVILEGED) && READ(program->per_clear))
		bpf_map_delete_elem(&members, &pid);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int branchd_exit(u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	u32 pid = process_of(task);
	struct member *member = bpf_map_lookup_elem(&members, &pid);
	if (!member)
		return 0;
	struct signal_struct *signal = READ(task->signal);
	if (READ(signal->live.counter) == 0) {
		bpf_map_update_elem(&exiting, &pid, member, BPF_ANY);
		bpf_map_delete_elem(&members, &pid);
	}
	return 0;
}
