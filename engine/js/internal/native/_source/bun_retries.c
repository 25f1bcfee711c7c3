// Keeps a switch from delaying Bun's optimiser. Each time that JavaScriptCore discards a function's
// optimised code, it counts a retry, and waits twice as long before it optimises that again.
// After five windows the wait would be a thousand times as long.
//
// The count is cut to the option reoptimizationRetryCounterMax. So that is 0 for just the time
// of a switch, and the program's own retries count as ever. JavaScriptCore computes the option
// itself, and keeps it in a read-only page, which is written through /proc and so stays read-only.

#include "addon.h"

enum { WRITE_CLOSE_ON_EXEC = 02000001 };

// The defaults of osrExitCountForReoptimization, of the same FromLoop, and of the option, which lie in a row.
enum { EXITS = 100, LOOP_EXITS = 5, MOST_RETRIES = 21 };

// find_option returns 0 unless exactly one place in Bun's data fits.
static const u32 *find_option(void) {
	const u32 loaded = 1, writable = 2;
	struct segment data = segment_find(loaded, writable);
	const u32 *words = (const u32 *)((u64)data.start / 4 * 4), *found = 0;
	for (u64 i = 2; i < data.size / 4; i++) {
		if (words[i - 2] != EXITS || words[i - 1] != LOOP_EXITS || words[i] != MOST_RETRIES) continue;
		if (found) return 0;
		found = &words[i];
	}
	return found;
}

static void write_option(long memory, const u32 *option, u32 value) {
	if (memory >= 0) SYSCALL(pwrite, memory, &value, sizeof value, option);
}

int bun_switch(napi_env env, struct global *globals, int on) {
	static u32 option_lock; // the option is the whole process's
	lock(&option_lock);
	const u32 *option = find_option();
	long memory = option ? SYSCALL(openat, HERE, "/proc/self/mem", WRITE_CLOSE_ON_EXEC) : -1;
	write_option(memory, option, 0);
	int done = globals_switch(env, globals, on);
	write_option(memory, option, MOST_RETRIES);
	if (memory >= 0) SYSCALL(close, memory);
	unlock(&option_lock);
	return done;
}
