// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// A task, and its ids as branchd sees them.

// The loader finds these fields by the kernel's BTF.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
	u32 inum;
};
struct pid_namespace {
	struct ns_common ns;
};
struct upid {
	int nr;
	struct pid_namespace *ns;
};
struct pid {
	u32 level;
	struct upid numbers[1];
};
struct signal_struct {
	struct {
		int counter;
	} live;
};
struct thread_struct {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} uw;
#else
	unsigned long fsbase;
#endif
};
struct linux_binprm {
	u32 per_clear;
};
struct task_struct {
	u32 flags;
	int pid, tgid;
	char comm[16];
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct thread_struct thread;
};
#pragma clang attribute pop

#define READ(field) ({ typeof(field) value = 0; bpf_probe_read_kernel(&value, sizeof(value), &(field)); value; })

#define PF_EXITING 0x4
#define FIRST_NAMESPACE 0xeffffffc // the inode of the machine's own pid namespace
#define MAX_NESTING 8

// Set by the loader: the inode of branchd's pid namespace.
volatile const u32 own_namespace;

// Returns a task's id in branchd's namespace, or 0 if it has none there.
INLINE u32 id_of(struct task_struct *task)
{
	if (own_namespace == FIRST_NAMESPACE)
		return READ(task->pid);
	struct pid *pid = READ(task->thread_pid);
	u32 level = READ(pid->level);
	struct upid *number = &pid->numbers[0];
	for (u32 i = 1; i <= MAX_NESTING && i <= level; i++) {
		number = (void *)number + 16; // struct upid has never changed
		struct pid_namespace *namespace = READ(number->ns);
		if (READ(namespace->ns.inum) == own_namespace)
			return READ(number->nr);
	}
	return 0;
}

INLINE u32 process_of(struct task_struct *task)
{
	return id_of(READ(task->group_leader));
}
