// Switching. One native thread sleeps on a word in the region. When branchd changes
// the word, it has each JavaScript thread switch its own globals.
//
// Node can interrupt a thread for that even in an endless loop. Bun does it
// at the next turn of the event loop.

#include "addon.h"

// Absent from Bun. A v8::Local is passed as the pointer that it holds.
#define OF_NODE(symbol) __asm__(symbol) __attribute__((weak, visibility("default")))
void *v8_current_isolate(void) OF_NODE("_ZN2v87Isolate10GetCurrentEv");
void *v8_current_context(void *isolate) OF_NODE("_ZN2v87Isolate17GetCurrentContextEv");
void *node_environment(void *context) OF_NODE("_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE");
void node_interrupt(void *environment, void (*)(void *), void *) OF_NODE("_ZN4node16RequestInterruptEPNS_11EnvironmentEPFvPvES2_");

enum { MOST_THREADS = 4096 };

struct thread {
	napi_env env; // 0 while the slot is free
	struct global *globals;
	void *environment, *next_turn;
	// A request can outlive its thread, so it names the slot's generation too.
	u32 generation;
	u32 on;
};

u32 addon_lock;
static struct thread threads[MOST_THREADS];
static u32 slots_used, joined, switched_on;

static u32 wanted(void) { return __atomic_load_n(&head->wanted, __ATOMIC_ACQUIRE); }

// publish tells branchd how far a switch has come. A thread that joins while
// counters are on has run nothing yet, so it leaves no gap.
static void publish(void) {
	if (switched_on < joined)
		head->all_on_since = 0;
	else if (!head->all_on_since)
		head->all_on_since = now();
	head->threads = joined;
	__atomic_store_n(&head->threads_on, switched_on, __ATOMIC_RELEASE);
}

static void *token_of(struct thread *t) { return (void *)((u64)t->generation << 32 | (t - threads)); }

// catch_up runs on the JavaScript thread, which alone changes its slot.
static void catch_up(void *token) {
	struct thread *t = &threads[(u32)(u64)token];
	void *scope;
	lock(&addon_lock);
	while (t->env && token_of(t) == token && t->on != !!wanted() && !napi_open_handle_scope(t->env, &scope)) {
		unlock(&addon_lock);
		int done = globals_switch(t->env, t->globals, !t->on);
		if (t->environment) names_switch(!t->on);
		napi_close_handle_scope(t->env, scope);
		lock(&addon_lock);
		head->failures += !done;
		t->on = !t->on;
		switched_on += t->on ? 1 : -1;
		publish();
	}
	unlock(&addon_lock);
}

static void on_next_turn(napi_env env, napi_value function, void *context, void *token) {
	if (env) catch_up(token);
}

static void leave(void *token) {
	struct thread *t = &threads[(u32)(u64)token];
	lock(&addon_lock);
	if (t->env && token_of(t) == token) {
		region_release(t->env);
		globals_free(&t->globals);
		head->missed += wanted() && !t->on;
		joined--;
		switched_on -= t->on;
		publish();
		t->env = 0;
		t->generation++;
	}
	unlock(&addon_lock);
}

static void on_finalize(napi_env env, void *token, void *hint) { leave(token); }

// reach finds a way to call into the thread from another. Neither keeps its event loop alive.
static int reach(struct thread *t) {
	t->environment = t->next_turn = 0;
	if (node_interrupt && node_environment && v8_current_isolate && v8_current_context)
		return (t->environment = node_environment(v8_current_context(v8_current_isolate()))) != 0;
	napi_value name;
	return !napi_create_string_utf8(t->env, "branchd", 7, &name) &&
	       !napi_create_threadsafe_function(t->env, 0, 0, name, 0, 1, token_of(t), on_finalize, 0, on_next_turn, &t->next_turn) &&
	       !napi_unref_threadsafe_function(t->env, t->next_turn);
}

int thread_join(napi_env env) {
	lock(&addon_lock);
	struct thread *t = threads;
	while (t < threads + MOST_THREADS && t->env) t++;
	int ok = t < threads + MOST_THREADS;
	if (ok) {
		t->env = env;
		ok = reach(t) && !napi_add_env_cleanup_hook(env, leave, token_of(t));
		if (!ok) t->env = 0;
	}
	if (!ok) {
		head->full = 1;
		unlock(&addon_lock);
		return 0;
	}
	if (t - threads == slots_used) slots_used++;
	t->on = !!wanted();
	joined++;
	switched_on += t->on;
	publish();
	unlock(&addon_lock);

	if (t->on && t->environment) names_switch(1);
	return 1;
}

void thread_define(napi_env env, napi_value pair) {
	lock(&addon_lock);
	struct thread *t = threads;
	while (t < threads + slots_used && t->env != env) t++;
	int known = t < threads + slots_used;
	unlock(&addon_lock);
	if (!known || !globals_add(env, &t->globals, pair, t->on)) __atomic_add_fetch(&head->failures, 1, __ATOMIC_RELAXED);
}

static void *listen(void *unused) {
	const int set_name = 15, wait_shared = 0;
	SYSCALL(prctl, set_name, "branchd");
	for (;;) {
		u32 seen = wanted();
		lock(&addon_lock);
		for (struct thread *t = threads; t < threads + slots_used; t++) {
			// One that is switching the other way looks at the word again by itself.
			if (!t->env || t->on == !!seen) continue;
			if (t->environment)
				node_interrupt(t->environment, catch_up, token_of(t));
			else
				napi_call_threadsafe_function(t->next_turn, token_of(t), 0);
		}
		unlock(&addon_lock);
		SYSCALL(futex, &head->wanted, wait_shared, seen);
	}
}

int threads_listen(void) {
	// It inherits a full signal mask, so that it takes none of the program's signals.
	const int set_mask = 2;
	u64 all[16], old[16], thread;
	for (int i = 0; i < 16; i++) all[i] = -1;
	pthread_sigmask(set_mask, all, old);
	int failed = pthread_create(&thread, 0, listen, 0);
	pthread_sigmask(set_mask, old, 0);
	return !failed;
}
