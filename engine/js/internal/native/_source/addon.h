// What the addon's files know of each other. Its state belongs to the process, and
// is shared by the main thread and the workers.
#pragma once

#include "host.h"

// addon.c: what the functions for JavaScript share.

// Each is given three arguments. Those that the caller left out are undefined.
typedef napi_value method(napi_env, const napi_value *arguments);

struct bytes {
	void *data;
	u64 size;
};

struct bytes bytes_of(napi_env, napi_value buffer);
napi_value number(napi_env, double);
void export(napi_env, napi_value exports, const char *name, method *);

// loading.c and evals.c each export their own.
void loading_export(napi_env, napi_value exports);
void evals_export(napi_env, napi_value exports);

// system.c: memfds and threads.

// Returns one of that size with those seals, or -1. Its descriptor is at least lowest if it can be.
int sealed_memfd(const char *name, u64 size, int seals, int lowest);
// Returns 0 if it fails.
void *map_shared(int descriptor, u64 size);
// Both are 0 for a descriptor that is not open.
u64 inode_of(int descriptor);
u64 size_of(int descriptor);
u64 file_size_limit(void);
// Returns whether it could.
int start_thread(void *(*run)(void *), void *argument);

// region.c: the shared memory. These structs mirror package live, which documents their fields.

struct head {
	u8 ledger[64];
	char magic[8];
	u32 version, pid;
	u32 wanted, threads, threads_on, failures;
	u64 all_on_since, used;
	u32 full, missed;
};

enum { RECORD_UNIT = 1, RECORD_COUNTERS = 2, RECORD_SKIPPED = 3 };

struct id {
	u64 low, high;
};

extern struct head *head;

// Returns the region's descriptor, or -1.
int region_create(void);
// Sends a descriptor to `branchd run`. address is "name:token".
int hand_over(int descriptor, const char *address, u64 length);
// Adds a record, unless one of that kind and id is there. Returns whether it is now.
int region_add(u32 kind, struct id, const void *content, u64 size);
// Returns counters that only this owner writes to, or 0.
void *region_claim(struct id, u64 size, void *owner);
// Lets the next owner have its counters, and add to them.
void region_release(void *owner);

// names_file.c: has the process's first file of names handed over too, now or once it is made.
void names_file_send_to(const char *address, u64 length);

// globals.c: one thread's globals. Those with a result tell whether every global could be defined.

struct global;
int globals_add(napi_env, struct global **, napi_value pair, int on);
int globals_switch(napi_env, struct global *, int on);
void globals_free(struct global **);

// stack.c: one thread's stack, on Node. Sizes are in bytes.

// Mirrors stack.cjs, which documents it.
struct stack_sizes {
	u64 plain, at_start, after_switch, reserved;
};

struct stack {
	u64 top; // an address
	u64 plain, allowed, after_switch, reserved;
};

void stack_begin(struct stack *, struct stack_sizes);
void stack_before_switch(struct stack *);

// segments.c: the executable.

struct segment {
	u8 *start; // 0 if there is none
	u64 size;  // of the part that comes from the file
	u64 bias;  // what was added to the file's addresses
};

// Returns the first of that ELF type that has those flags.
struct segment segment_find(u32 type, u32 flags);

// inlining.c: multiplies V8's own limits. A factor of 0 puts them back for good. Called with addon_lock held.
void inlining_scale(u32 factor);

// bun_stack.c: called once, on Bun, before any worker starts.
void bun_enlarge_stacks(void);

// bun_retries.c: globals_switch, on Bun.
int bun_switch(napi_env, struct global *, int on);

// threads.c: switching.

// Each function of region.c is called with this held.
extern u32 addon_lock;

// Joins the calling JavaScript thread.
int thread_join(napi_env);
// Gives it a global, from an array of the name and the counters.
void thread_define(napi_env, napi_value pair);
// Gives it more of Node's stack.
void thread_deepen(napi_env, struct stack_sizes);
// Starts the thread that waits for branchd. whole_program says that Node was built with
// link-time optimisation, which may have changed how its unexported functions are called.
int threads_listen(int whole_program);

// names.c and names_list.c: the names of Node's code.

// The code that a thread had before it switched on, and has yet to report.
struct listing {
	struct item *top;
	u64 code_due; // when machine code is looked for at the latest; 0 once it has been
	u64 collected_at, sweep_time;
};

// Called on each JavaScript thread at each switch, and without a listing if it joins while counters are on.
void names_switch(int on, struct listing *);
// Called once, on another thread, before the first switch. unexported lets it use such functions.
void list_prepare(int unexported);
// Called on each JavaScript thread as it joins.
void list_watch(struct listing *);
int list_has_more(const struct listing *);
// Reports some of it. It needs a handle scope.
void list_slice(struct listing *);
void list_drop(struct listing *);
