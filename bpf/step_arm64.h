// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// What a sample and a step of its walk are on arm64. A call leaves the return address in the
// link register. A function that saves it puts it anywhere in its frame, mostly just above the
// caller's frame pointer. That pair is a frame record, and tells nothing of the caller's SP.

#define THIRD lr

// Set by the loader: the bits of a user's address. Pointer authentication signs in the others.
volatile const u64 address_mask;

INLINE int is_in_kernel(struct pt_regs *regs)
{
	return (regs->pstate & 0xf) != 0;
}

INLINE int is_in_exec(struct task_struct *task, struct pt_regs *leaf)
{
	const s32 execve = 221, execveat = 281;
	s32 number = 0; // the kernel's syscallno, which follows orig_x0
	bpf_probe_read_kernel(&number, sizeof(number), (void *)(bpf_task_pt_regs(task) + 1) + sizeof(u64));
	return number == execve || number == execveat;
}

INLINE int is_go(struct go_runtime *go, u64 pc)
{
	return pc >= go->text && pc < go->text_end;
}

// Go keeps g in x28. Only with cgo has it a thread pointer, and a copy of g there.
INLINE u64 current_g(struct task_struct *task, struct pt_regs *leaf, struct go_runtime *go)
{
	u64 thread = READ(task->thread.uw.tp_value);
	return thread && !is_go(go, leaf->ip) ? user_word(thread + go->g) : leaf->x[28];
}

// Returns the return address of a goroutine that has stopped before it had a frame: g.sched.lr.
INLINE u64 stopped_caller(u64 goroutine, struct go_runtime *go)
{
	return user_word(goroutine + go->g_sched_bp - 8);
}

INLINE enum walk_end leave_signal_frame(struct walk *w, struct frame *caller)
{
	// A struct rt_sigframe is at SP. Unless it has grown for wide vectors, it ends at the record that BP points to.
	const u64 usual_size = 4688, x29_at = 544;
	struct {
		u64 bp, lr, sp, ip;
	} saved;
	if (bpf_probe_read_user(&saved, sizeof(saved), (void *)(w->loose_sp ? w->bp - usual_size : w->sp) + x29_at))
		return BROKEN;
	if (w->loose_sp && (saved.bp != user_word(w->bp) || saved.lr != user_word(w->bp + 8)))
		return BROKEN;
	w->pc = saved.ip, w->sp = saved.sp, w->bp = saved.bp, w->third = saved.lr, w->loose_sp = 0;
	caller->address = saved.ip + 1; // so that it reads like a return address
	return WALKING;
}

INLINE enum walk_end enter(struct walk *w, struct frame *caller, u64 return_address, u64 sp)
{
	caller->address = return_address & address_mask;
	w->pc = caller->address - 1, w->sp = sp, w->third = 0;
	return WALKING;
}

// asmcgocall has left at SP the goroutine, and how far below the top of that one's stack its own frame is.
INLINE int return_to_goroutine(struct walk *w)
{
	const u64 g_stack_hi = 8;
	u64 top = user_word(user_word(w->sp) + g_stack_hi);
	w->bp = top - user_word(w->sp + 8) - 8;
	return top != 0;
}

// Moves from a frame to the next one, its caller.
INLINE enum walk_end leave_frame(struct walk *w, struct memo *memo, struct frame *frame, int is_leaf)
{
	int in_crosscall = w->pc == w->go.crosscall, in_go = is_go(&w->go, w->pc) && !in_crosscall;
	if (w->pc == w->go.cgocall && !return_to_goroutine(w))
		return BROKEN;
	if (in_go && w->bp == 0)
		return WHOLE;
	struct row row = {.kind = FRAME_RECORD, .bp = 1, .offset = 2, .ret = 1};
	if (!in_go)
		row = is_leaf ? row_at(w) : row_at_call(w, memo);
	if (row.kind == HAND_OVER)
		return HANDED_OVER;
	if (row.kind == OUTERMOST)
		return WHOLE;
	if (row.kind == SIGNAL_FRAME)
		return leave_signal_frame(w, frame + 1);

	u64 cfa = (row.kind == FROM_SP || row.kind == IN_LINK ? w->sp : w->bp) + row.offset * 8;
	if (row.kind == IN_LINK)
		return w->third ? enter(w, frame + 1, w->third, cfa) : BROKEN;
	u64 by_record = w->bp + 8 + row.ret * 8;
	if (w->loose_sp && row.kind == FROM_SP && row.bp && !in_crosscall && by_record > cfa)
		cfa = by_record;
	if (!in_go && cfa <= w->sp)
		return BROKEN;
	u64 *saved = words_below(w, memo, cfa + 8 - row.ret * 8);
	// The page below SP may not exist yet. The copy starts at SP, and so does not need it.
	if (!saved)
		return HANDED_OVER;
	frame->locals[0] = saved[1], frame->locals[1] = saved[2];
	if (saved[SAVED_WORDS - 1] == 0)
		return row.kind == FROM_SP ? WHOLE : BROKEN;
	if (row.bp)
		w->bp = saved[SAVED_WORDS - 2];
	w->loose_sp = row.kind == FRAME_RECORD;
	return enter(w, frame + 1, saved[SAVED_WORDS - 1], cfa);
}
