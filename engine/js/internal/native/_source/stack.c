// Room on Node's stack. Sites make frames larger, and a switch sends code back to the
// interpreter, whose frames are larger still. So that a recursion which fits the plain
// program still fits, V8 is allowed a multiple of the plain stack.
//
// V8's limit must stay inside the real stack, or a RangeError would become a crash.

#include "addon.h"

void v8_set_stack_limit(void *isolate, u64 limit) OF_V8("_ZN2v87Isolate13SetStackLimitEm");

// MARGIN is for native code that is called at V8's limit. ABOVE is for the arguments and the environment.
enum { SMALLEST = 4096, MARGIN = 1 << 20, ABOVE = 8 << 20 };

// reaches has the kernel extend the main thread's stack down to an address. A system
// call does the touching, since that fails where an instruction would raise SIGSEGV.
static int reaches(u64 top, u64 bottom) {
	const int wait_private = 128, no_flush = 1, page_size = 6;
	bottom -= bottom % getauxval(page_size);
	u64 no_time[2] = {0, 0};
	SYSCALL(futex, bottom, wait_private, 1, no_time);
	// The kernel keeps a gap below a stack, so a range without a hole is all stack.
	return SYSCALL(msync, bottom, top - bottom, no_flush) == 0;
}

// grow returns how much of the wanted room the main thread now has. The kernel checks
// `ulimit -s` only as a stack grows, so that is put back at once, for children to inherit.
static u64 grow(const struct stack *s, u64 wanted) {
	const int stack_size = 3;
	u64 old[2] = {0, 0}, needed = wanted + MARGIN + ABOVE;
	if (SYSCALL(gettid, 0) != SYSCALL(getpid, 0) || SYSCALL(prlimit, 0, stack_size, 0, old)) return 0;
	if (reaches(s->top, s->top - wanted - MARGIN)) return wanted;
	u64 raised[2] = {needed < old[1] ? needed : old[1], old[1]};
	int changed = raised[0] > old[0] && SYSCALL(prlimit, 0, stack_size, raised, 0) == 0;
	while (wanted > s->allowed && !reaches(s->top, s->top - wanted - MARGIN)) wanted -= s->plain / 4;
	if (changed) SYSCALL(prlimit, 0, stack_size, old, 0);
	return wanted;
}

static void allow(struct stack *s, u64 wanted) {
	if (wanted <= s->allowed || !v8_set_stack_limit) return;
	u64 room = !s->reserved ? grow(s, wanted) : wanted < s->reserved ? wanted : s->reserved;
	if (room <= s->allowed) return;
	s->allowed = room;
	v8_set_stack_limit(v8_current_isolate(), s->top - room);
}

void stack_begin(struct stack *s, struct stack_sizes sizes) {
	if (sizes.plain < SMALLEST) return;
	*s = (struct stack){(u64)__builtin_frame_address(0), sizes.plain, sizes.plain, sizes.after_switch, sizes.reserved};
	allow(s, sizes.at_start);
}

void stack_before_switch(struct stack *s) { allow(s, s->after_switch); }
