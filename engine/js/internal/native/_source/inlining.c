// Makes up for sites in V8's limits on inlining. V8 weighs a function by the size of its
// bytecode, which sites about double, though optimised code holds nothing of one that is off.
//
// The limits are flags. To set one through V8's API would change the hash of all flags, and V8
// would then reject every code cache, Node's own too. So they are found by their values, and written in place.

#include "addon.h"

// Mirrors a part of v8::internal::FlagValues, from --max-inlined-bytecode-size on.
struct limits {
	u32 single, cumulative, absolute, unused;
	double reserve;
	u32 small;
};

static int has_defaults(const struct limits *l) {
	return l->single == 460 && l->cumulative == 920 && l->absolute == 4600 && l->reserve == 1.2 && (l->small == 27 || l->small == 30);
}

// is_writable has the kernel add 0 to a word, since that fails where an instruction would raise SIGSEGV.
static int is_writable(u32 *word) {
	const int wake_and_operate_private = 133, add_nothing = 1 << 28;
	return SYSCALL(futex, word, wake_and_operate_private, 0, 0, word, add_nothing) >= 0;
}

// find_limits returns 0 unless exactly one place in Node's variables fits. None does once the user has set one.
static struct limits *find_limits(void) {
	const u32 loaded = 1, writable = 2, of_read_only_after_start = 0x6474e552;
	struct segment data = segment_find(loaded, writable), constants = segment_find(of_read_only_after_start, 0);
	u64 start = (u64)data.start + (constants.start == data.start ? constants.size : 0), end = (u64)data.start + data.size;
	struct limits *found = 0;
	for (u64 at = (start + 7) / 8 * 8; at + sizeof *found <= end; at += 8) {
		if (!has_defaults((struct limits *)at)) continue;
		if (found) return 0;
		found = (struct limits *)at;
	}
	return found && is_writable(&found->single) && is_writable(&found->small) ? found : 0;
}

// The limits belong to the process. scaled is 0 while they are as V8 or the user left them.
static struct limits *scaled, plain;
static int left_alone;

static void put(struct limits *l, u32 factor) {
	l->single = plain.single * factor;
	l->cumulative = plain.cumulative * factor;
	l->absolute = plain.absolute * factor;
	l->small = plain.small * factor;
}

void inlining_scale(u32 factor) {
	if (scaled) put(scaled, 1);
	left_alone |= !factor;
	scaled = factor > 1 && !left_alone ? find_limits() : 0;
	if (!scaled) return;
	plain = *scaled;
	put(scaled, factor);
}
