// Switching. One native thread sleeps on a word in the region. When branchd changes
// the word, it has each JavaScript thread switch its own globals.
//
// Node can interrupt a thread for that even in an endless loop. Bun does it
// at the next turn of the event loop.

#include "addon.h"

// A v8::Local is passed as the pointer that it holds.
void *v8_current_context(void *isolate) OF_V8("_ZN2v87Isolate17GetCurrentContextEv");
void *node_environment(void *context) OF_V8("_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE");

// REST is for how many nanoseconds the program runs between two slices of a listing.
enum { MOST_THREADS = 4096, REST = 10 * 1000 * 1000 };

struct thread {
	napi_env env; // 0 while the slot is free
	struct global *globals;
	void *environment, *next_turn;
	// A request can outlive its thread, so it names the slot's generation too.
	u32 generation;
	u32 on;
	u32 asked; // a request is on its way, or being served
	struct stack stack;
	struct listing listing;
	u64 rests_until;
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

static void switch_over(struct thread *t) {
	unlock(&addon_lock);
	stack_before_switch(&t->stack);
	int done = (t->environment ? globals_switch : bun_switch)(t->env, t->globals, !t->on);
	list_drop(&t->listing);
	if (t->environment) names_switch(!t->on, &t->listing);
	lock(&addon_lock);
	head->failures += !done;
	t->on = !t->on;
	switched_on += t->on ? 1 : -1;
	publish();
}

static void list_more(struct thread *t) {
	unlock(&addon_lock);
	list_slice(&t->listing);
	lock(&addon_lock);
	t->rests_until = now() + REST;
}

// catch_up runs on the JavaScript thread, which alone changes its slot while it is asked.
static void catch_up(void *token) {
	struct thread *t = &threads[(u32)(u64)token];
	void *scope;
	lock(&addon_lock);
	if (t->env && token_of(t) == token) {
		// It ends with a look at the word, since the listener does not ask twice.
		for (int listed = 0; (t->on != !!wanted() || (list_has_more(&t->listing) && !listed)) && !napi_open_handle_scope(t->env, &scope);) {
			listed = t->on == !!wanted();
			listed ? list_more(t) : switch_over(t);
			napi_close_handle_scope(t->env, scope);
		}
		t->asked = 0;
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
		list_drop(&t->listing);
		head->missed += wanted() && !t->on;
		joined--;
		switched_on -= t->on;
		publish();
		t->env = 0;
		t->asked = t->stack.after_switch = 0;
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

	if (t->environment) list_watch(&t->listing);
	if (t->on && t->environment) names_switch(1, 0);
	return 1;
}

// thread_of returns 0 for a thread that has not joined.
static struct thread *thread_of(napi_env env) {
	lock(&addon_lock);
	struct thread *t = threads;
	while (t < threads + slots_used && t->env != env) t++;
	int known = t < threads + slots_used;
	unlock(&addon_lock);
	return known ? t : 0;
}

void thread_define(napi_env env, napi_value pair) {
	struct thread *t = thread_of(env);
	if (!t || !globals_add(env, &t->globals, pair, t->on)) __atomic_add_fetch(&head->failures, 1, __ATOMIC_RELAXED);
}

void thread_deepen(napi_env env, struct stack_sizes sizes) {
	struct thread *t = thread_of(env);
	if (t && t->environment) stack_begin(&t->stack, sizes);
}

static void ask(struct thread *t) {
	t->asked = 1;
	if (t->environment)
		node_interrupt(t->environment, catch_up, token_of(t));
	else if (napi_call_threadsafe_function(t->next_turn, token_of(t), 0))
		t->asked = 0;
}

// ask_all returns whether a thread may have code left to list, and so must be asked again.
static int ask_all(int on) {
	int again = 0;
	lock(&addon_lock);
	for (struct thread *t = threads; t < threads + slots_used; t++) {
		if (!t->env) continue;
		if (!t->asked && (t->on != on || (list_has_more(&t->listing) && now() >= t->rests_until))) ask(t);
		again |= on && t->environment && (t->asked || list_has_more(&t->listing));
	}
	unlock(&addon_lock);
	return again;
}

static int any_differs(int on) {
	lock(&addon_lock);
	int differs = switched_on != (on ? joined : 0);
	unlock(&addon_lock);
	return differs;
}

static void *listen(void *whole_program) {
	const int set_name = 15, wait_shared = 0;
	const u64 rest[2] = {0, REST / 2};
	SYSCALL(prctl, set_name, "branchd");
	for (int prepared = !node_interrupt;;) {
		u32 seen = wanted();
		// Not before it is needed: most processes never see a switch.
		if (!prepared && any_differs(!!seen)) {
			list_prepare(!whole_program);
			prepared = 1;
		}
		SYSCALL(futex, &head->wanted, wait_shared, seen, ask_all(!!seen) ? rest : 0);
	}
}

int threads_listen(int whole_program) { return start_thread(listen, (void *)(u64)whole_program); }
