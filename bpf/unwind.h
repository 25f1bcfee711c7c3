// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Unwinds a user stack by rules that branchd has looked up before. The kernel holds no
// whole table, only a cache of the rules of code that has been on a stack. Where a rule is
// missing the walk is handed over: the sample carries a copy of the stack, and branchd
// finishes it and adds the rule. So the first sample is whole, however large the program.
//
// The step from one frame to the next is in step_x86.h and step_arm64.h.

#define PAGE 4096
#define MAX_DEPTH 1024
#define CHUNK_SIZE 256 // the bytes of code that one entry of the cache covers
#define CHUNK_ROWS 24
#define SAVED_WORDS 8 // read below each CFA: the return address, and what was pushed after it

enum row_kind { HAND_OVER, FROM_SP, FROM_BP, FROM_BX, SIGNAL_FRAME, OUTERMOST, IN_LINK, FRAME_RECORD };

struct row {
	u8 start; // within the chunk. After the first row, 0 ends the list
	u8 kind;
#ifdef __TARGET_ARCH_arm64
	u16 bp; // 1 if it is saved just below the return address, or 0
	// The CFA is a register plus offset, and the return address lies ret below it. Both are in words.
	u16 offset, ret;
#else
	u8 bp, bx;  // how many words below the return address each is saved, or 0
	s32 offset; // the CFA is a register plus this, and the return address lies just below it
#endif
};

struct chunk {
	struct row rows[CHUNK_ROWS];
};

struct chunk_key {
	u64 space, address;
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_LRU_HASH);
	MAP_NUMBER(max_entries, 16384);
	struct chunk_key *key;
	struct chunk *value;
} chunks SEC(".maps");

// Go code needs no rules, as it keeps frame pointers, even from one stack to another.
struct go_runtime {
	u64 text, text_end;
	// Only morestack breaks the chain. The goroutine's own is found through these offsets.
	u64 morestack, morestack_end;
	// On arm64 two more calls do. These are the last bytes of crosscall2's into Go, and asmcgocall's into C.
	u64 crosscall, cgocall;
	s32 g; // from the thread pointer
	u32 m_curg, g_sched_bp, g_labels;
};

// By space.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_LRU_HASH);
	MAP_NUMBER(max_entries, 2048);
	u64 *key;
	struct go_runtime *value;
} go_runtimes SEC(".maps");

enum walk_end { WALKING, WHOLE, TOO_DEEP, BROKEN, HANDED_OVER };

struct frame {
	u64 address;   // the interrupted one, or a return address
	u64 locals[2]; // at 40 and 32 bytes below BP, where V8's interpreter keeps its place
};

struct walk {
	u64 space;
	// Those of the last frame. pc is inside its call, if it has made one.
	u64 pc, sp, bp;
	u64 third;    // BX on x86-64. On arm64 the link register, or 0 once a call has replaced it
	u64 loose_sp; // sp is only a lower bound
	u64 window_start, window_size; // the stack that the memo has
	struct go_runtime go;
};

#define WINDOW 1024
#define RECENT_BITS 9

// A CPU's memo spares most frames both of their helper calls, which are nearly all that they cost.
struct memo {
	u8 window[WINDOW + SAVED_WORDS * sizeof(u64)]; // the slack is for the verifier
	// The rows of calls that have been on a stack. They outlast the sample, as no space's rules change.
	struct recent {
		u64 space, pc;
		struct row row;
	} recent[1 << RECENT_BITS];
};

INLINE u64 user_word(u64 address)
{
	u64 word = 0;
	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

INLINE struct row row_at(struct walk *w)
{
	struct row row = {.kind = HAND_OVER};
	struct chunk_key key = {w->space, w->pc & -CHUNK_SIZE};
	struct chunk *chunk = bpf_map_lookup_elem(&chunks, &key);
	if (!chunk)
		return row;
	u8 within = w->pc;
	struct row *found = chunk->rows;
	for (int i = 1; i < CHUNK_ROWS && chunk->rows[i].start && chunk->rows[i].start <= within; i++)
		found++;
	__builtin_memcpy(&row, found, sizeof(row));
	return row;
}

INLINE struct row row_at_call(struct walk *w, struct memo *memo)
{
	u64 slot = (w->pc ^ w->space) * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS);
	struct recent *recent = &memo->recent[slot];
	if (recent->pc != w->pc || recent->space != w->space || recent->row.kind == HAND_OVER)
		*recent = (struct recent){w->space, w->pc, row_at(w)};
	return recent->row;
}

// Returns the SAVED_WORDS below an address, or 0. It reads ahead, but touches no page that they do not.
INLINE u64 *words_below(struct walk *w, struct memo *memo, u64 end)
{
	const u64 needed = SAVED_WORDS * sizeof(u64);
	u64 from = end - needed, at = from - w->window_start;
	if (at >= w->window_size || at + needed > w->window_size) {
		u64 size = needed + (-end & (PAGE - 1));
		PIN(size);
		if (size > WINDOW)
			size = WINDOW;
		if (bpf_probe_read_user(memo->window, size, (void *)from))
			return 0;
		w->window_start = from, w->window_size = size, at = 0;
	}
	PIN(at);
	return (u64 *)(memo->window + at % WINDOW);
}
