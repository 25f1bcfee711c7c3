// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// What a sample and a step of its walk are on x86-64.

#define THIRD bx

INLINE int is_in_kernel(struct pt_regs *regs)
{
	return (regs->cs & 3) == 0;
}

// leaf has the registers with which the task entered the kernel.
INLINE int is_in_exec(struct task_struct *task, struct pt_regs *leaf)
{
	const u64 execve = 59, execveat = 322;
	return leaf->orig_ax == execve || leaf->orig_ax == execveat;
}

INLINE u64 current_g(struct task_struct *task, struct pt_regs *leaf, struct go_runtime *go)
{
	return user_word(READ(task->thread.fsbase) + go->g);
}

// Returns the return address of a goroutine that has stopped before it had a frame.
INLINE u64 stopped_caller(u64 goroutine, struct go_runtime *go)
{
	const u64 g_sched_sp = 56;
	return user_word(user_word(goroutine + g_sched_sp));
}

// Restores a register that is some words below the return address. At 0 it was not saved.
INLINE void restore(u64 *to, u64 words, u64 *saved, u64 cfa)
{
	PIN(words);
	if (words >= SAVED_WORDS)
		bpf_probe_read_user(to, sizeof(*to), (u64 *)cfa - 1 - words);
	else if (words)
		*to = saved[words ^ (SAVED_WORDS - 1)];
}

INLINE enum walk_end leave_signal_frame(struct walk *w, struct frame *caller)
{
	struct {
		u64 bp, bx, dx, ax, cx, sp, ip;
	} saved; // of the ucontext at SP
	if (bpf_probe_read_user(&saved, sizeof(saved), (void *)w->sp + 120))
		return BROKEN;
	w->pc = saved.ip, w->sp = saved.sp, w->bp = saved.bp, w->third = saved.bx;
	caller->address = saved.ip + 1; // so that it reads like a return address
	return WALKING;
}

// Moves from a frame to the next one, its caller.
INLINE enum walk_end leave_frame(struct walk *w, struct memo *memo, struct frame *frame, int is_leaf)
{
	int in_go = w->pc >= w->go.text && w->pc < w->go.text_end;
	if (in_go && w->bp == 0)
		return WHOLE;
	struct row row = {.kind = FROM_BP, .bp = 1, .offset = 16};
	if (!in_go)
		row = is_leaf ? row_at(w) : row_at_call(w, memo);
	if (row.kind == HAND_OVER)
		return HANDED_OVER;
	if (row.kind == OUTERMOST)
		return WHOLE;
	if (row.kind == SIGNAL_FRAME)
		return leave_signal_frame(w, frame + 1);

	u64 cfa = (row.kind == FROM_SP ? w->sp : row.kind == FROM_BP ? w->bp : w->third) + row.offset;
	if (!in_go && cfa <= w->sp)
		return BROKEN;
	u64 *saved = words_below(w, memo, cfa);
	// crosscall2, through which C calls Go, pushes BP twice.
	if (saved && in_go && saved[SAVED_WORDS - 2] == cfa - 8)
		saved = words_below(w, memo, cfa += 8);
	// The page below SP may not exist yet. The copy starts at SP, and so does not need it.
	if (!saved)
		return HANDED_OVER;
	frame->locals[0] = saved[1], frame->locals[1] = saved[2];
	if (saved[SAVED_WORDS - 1] == 0)
		return row.kind == FROM_SP ? WHOLE : BROKEN;
	frame[1].address = saved[SAVED_WORDS - 1];
	w->pc = frame[1].address - 1, w->sp = cfa;
	restore(&w->bp, row.bp, saved, cfa);
	restore(&w->third, row.bx, saved, cfa);
	return WALKING;
}
