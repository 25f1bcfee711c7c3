// Has V8 report the code that existed before counters went on.
//
// V8's API does that by walking the whole heap, which stalls the thread for about a second
// for each GB. Here only the code space and the list of scripts are walked, and V8's own
// logger is called for each piece, a slice of time at a go. Those functions are internal,
// so they are used only in the versions that names_heap.c knows, and by their full signatures.

#include "names.h"

enum { SLICE = 10 * 1000 * 1000, LONGEST_WAIT = 2000 * 1000 * 1000 }; // nanoseconds
// A cautious rate, since those threads may have to share their CPUs.
enum { BYTES_SWEPT_IN_A_NANOSECOND = 2 };

// A handle is the address of a word that holds an object, and that the collector keeps right.
typedef object *handle;

handle v8_hold(void *isolate, object) OF_V8("_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEm");
handle v8_hold_in_node_20(void *isolate, object *) OF_V8("_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEPm");
void v8_let_go(handle) OF_V8("_ZN2v812api_internal13DisposeGlobalEPm");
void v8_after_collections(void *isolate, void (*)(void *isolate, int kind, int flags, void *data), void *data, int kinds)
    OF_V8("_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");

// Room for any of V8's iterators and scopes that are made here.
typedef u64 room[16];

// Mirrors v8::internal::ObjectIterator.
struct object_iterator {
	const struct {
		void (*destroy)(struct object_iterator *), (*delete)(struct object_iterator *);
		object (*next)(struct object_iterator *);
	} *methods;
};

// A std::unique_ptr is returned in memory that the caller provides. In C it takes a struct this large for that.
struct owned_iterator {
	struct object_iterator *pointer;
	u64 unused[2];
};

// Mirrors v8::internal::ExistingCodeLogger.
struct logger {
	void *isolate, *listener;
};

static struct {
	void (*pause_helpers)(room, void *isolate, int kind), (*resume_helpers)(u64 *scope);
	void (*spaces)(room, void *heap);
	_Bool (*has_space)(room);
	const u64 **(*next_space)(room);
	const u64 *code_space_methods, *large_code_space_methods;
	struct owned_iterator (*objects)(void *space, void *heap), (*large_objects)(void *space, void *heap);
	void (*scripts)(room, void *isolate);
	object (*next_script)(room);
	int (*start_of)(handle function), (*end_of)(handle function);
	void (*collect_positions)(void *isolate, handle function);
	void (*report_builtins)(void *isolate);
	void (*report_function)(struct logger *, handle function, handle code, int tag);
	void (*report_other)(struct logger *, object code);
	void (*report_wasm)(void *module, void *isolate, object script);
} v8;

static u32 usable;

#define INTERNAL(field, name) {(void **)&v8.field, "_ZN2v88internal" name}

void list_prepare(int unexported) {
	u32 major = heap_recognize() >> 8;
	if (!major || !v8_let_go || !(v8_hold || v8_hold_in_node_20)) return;
	const struct symbol wanted[] = {
	    INTERNAL(pause_helpers, "14SafepointScopeC1EPNS0_7IsolateENS0_13SafepointKindE"),
	    INTERNAL(resume_helpers, "21IsolateSafepointScopeD1Ev"),
	    INTERNAL(spaces, "13SpaceIteratorC1EPNS0_4HeapE"),
	    INTERNAL(has_space, "13SpaceIterator7HasNextEv"),
	    INTERNAL(next_space, "13SpaceIterator4NextEv"),
	    INTERNAL(objects, "14PagedSpaceBase17GetObjectIteratorEPNS0_4HeapE"),
	    INTERNAL(large_objects, "16LargeObjectSpace17GetObjectIteratorEPNS0_4HeapE"),
	    INTERNAL(scripts, "6Script8IteratorC1EPNS0_7IsolateE"),
	    INTERNAL(next_script, "6Script8Iterator4NextEv"),
	    INTERNAL(report_builtins, "8Builtins20EmitCodeCreateEventsEPNS0_7IsolateE"),
	    {(void **)&v8.code_space_methods, "_ZTVN2v88internal9CodeSpaceE"},
	    {(void **)&v8.large_code_space_methods, "_ZTVN2v88internal20CodeLargeObjectSpaceE"},
	    {(void **)&v8.start_of, "_ZNK2v88internal18SharedFunctionInfo13StartPositionEv"},
	    {(void **)&v8.end_of, "_ZNK2v88internal18SharedFunctionInfo11EndPositionEv"},
	    {(void **)&v8.collect_positions,
	     major < 13 ? "_ZN2v88internal18SharedFunctionInfo30EnsureSourcePositionsAvailableEPNS0_7IsolateENS0_6HandleIS1_EE"
	                : "_ZN2v88internal18SharedFunctionInfo30EnsureSourcePositionsAvailableEPNS0_7IsolateENS0_12DirectHandleIS1_EE"},
	    {(void **)&v8.report_function,
	     major < 13 ? "_ZN2v88internal18ExistingCodeLogger19LogExistingFunctionENS0_6HandleINS0_18SharedFunctionInfoEEENS2_INS0_12AbstractCodeEEENS0_16LogEventListener7CodeTagE"
	                : "_ZN2v88internal18ExistingCodeLogger19LogExistingFunctionENS0_12DirectHandleINS0_18SharedFunctionInfoEEENS2_INS0_12AbstractCodeEEENS0_16LogEventListener7CodeTagE"},
	    {(void **)&v8.report_other, major < 12 ? "_ZN2v88internal18ExistingCodeLogger13LogCodeObjectENS0_12AbstractCodeE"
	                                           : "_ZN2v88internal18ExistingCodeLogger13LogCodeObjectENS0_6TaggedINS0_12AbstractCodeEEE"},
	    {(void **)&v8.report_wasm, major < 12 ? "_ZN2v88internal4wasm12NativeModule12LogWasmCodesEPNS0_7IsolateENS0_6ScriptE"
	                                          : "_ZN2v88internal4wasm12NativeModule12LogWasmCodesEPNS0_7IsolateENS0_6TaggedINS0_6ScriptEEE"},
	};
	__atomic_store_n(&usable, symbols_find(wanted, sizeof wanted / sizeof *wanted, unexported), __ATOMIC_RELEASE);
}

// An item is a piece of code or a script that is yet to be reported. They form a stack.
struct item {
	handle held;
	u32 next_function; // of a script
	struct item *below;
};

static handle hold(void *isolate, object o) { return v8_hold ? v8_hold(isolate, o) : v8_hold_in_node_20(isolate, &o); }

static void push(struct item **top, void *isolate, object o) {
	struct item *l = o ? calloc(1, sizeof *l) : 0;
	if (!l) return;
	*l = (struct item){hold(isolate, o), 0, *top};
	*top = l;
}

static void pop(struct item **top) {
	struct item *l = *top;
	*top = l->below;
	v8_let_go(l->held);
	free(l);
}

// heap_of finds V8's Heap, to which a safepoint points. It lies within the isolate, and points back to that.
static void *heap_of(void *isolate, void ***safepoint) {
	enum { ISOLATE_SIZE = 0x10000, SAFEPOINT_WORDS = 26, HEAP_WORDS = 16 };
	for (int i = 0; i < SAFEPOINT_WORDS; i++)
		for (int j = 0; j < HEAP_WORDS && (u64)safepoint[i] - (u64)isolate < ISOLATE_SIZE; j++)
			if (safepoint[i][j] == isolate) return safepoint[i];
	return 0;
}

// push_code returns whether it found both of the spaces that hold machine code.
static int push_code(struct item **top, void *isolate, void *heap) {
	const int methods_start = 2; // in a C++ class's table
	int found = 0;
	room spaces;
	for (v8.spaces(spaces, heap); v8.has_space(spaces);) {
		const u64 **space = v8.next_space(spaces);
		struct object_iterator *objects = 0;
		if (*space == v8.code_space_methods + methods_start) objects = v8.objects(space, heap).pointer;
		if (*space == v8.large_code_space_methods + methods_start) objects = v8.large_objects(space, heap).pointer;
		if (!objects) continue;
		for (object o; (o = objects->methods->next(objects));) push(top, isolate, stream_code(o));
		objects->methods->delete(objects);
		found++;
	}
	return found == 2;
}

// push_code_while_paused keeps V8's compiler threads from making code meanwhile.
static int push_code_while_paused(struct item **top, void *isolate) {
	const int this_isolate_only = 0;
	room scope;
	scope[0] = 0;
	v8.pause_helpers(scope, isolate, this_isolate_only);
	// It begins with an optional pointer, whose flag comes first in some versions.
	u64 *pointer = scope + (scope[0] == 1);
	void *heap = heap_of(isolate, (void ***)*pointer);
	int done = heap && push_code(top, isolate, heap);
	v8.resume_helpers(pointer);
	return done;
}

int list_is_possible(void) { return __atomic_load_n(&usable, __ATOMIC_ACQUIRE); }

static void on_collection(void *isolate, int kind, int flags, void *listing) { ((struct listing *)listing)->collected_at = now(); }

void list_watch(struct listing *l) {
	const int full_collections = 4;
	if (v8_after_collections) v8_after_collections(v8_current_isolate(), on_collection, l, full_collections);
}

// The newest scripts end up on top, and the code above them: most samples are in those.
void list_begin(struct listing *l, void *isolate, u64 heap_size) {
	v8.report_builtins(isolate);
	room scripts;
	v8.scripts(scripts, isolate);
	for (object script; (script = v8.next_script(scripts));) push(&l->top, isolate, script);
	l->sweep_time = heap_size / BYTES_SWEPT_IN_A_NANOSECOND;
	l->code_due = now() + LONGEST_WAIT;
}

// Before it walks any space, V8 finishes the sweep that follows a full collection, and that grows
// with the heap. Nothing tells whether its other threads have done so, so they are given time.
static void push_code_once_swept(struct listing *l, void *isolate) {
	if (!l->code_due || (now() < l->collected_at + l->sweep_time && now() < l->code_due)) return;
	l->code_due = 0;
	if (!push_code_while_paused(&l->top, isolate)) names_log_unlisted();
}

static void report_as(void *isolate, handle function, object code) {
	const int function_tag = 3;
	if (!code) return;
	handle held = hold(isolate, code);
	v8.report_function(&(struct logger){isolate, 0}, function, held, function_tag);
	v8_let_go(held);
}

static void report_code(void *isolate, object code) {
	object optimised = code_optimised_function(code);
	if (!optimised) return v8.report_other(&(struct logger){isolate, 0}, code);
	handle function = hold(isolate, optimised);
	report_as(isolate, function, code);
	v8_let_go(function);
}

// Any call into V8 can move objects, so each is read from the handle anew.
static void report_function(void *isolate, object o) {
	// V8 parses a function again for its lines, and that cannot be sliced.
	const int longest_to_parse = 512 << 10;
	if (!function_bytecode(o)) return;
	handle function = hold(isolate, o);
	if (v8.end_of(function) - v8.start_of(function) <= longest_to_parse) v8.collect_positions(isolate, function);
	report_as(isolate, function, function_bytecode(*function));
	report_as(isolate, function, function_baseline(*function));
	report_as(isolate, function, function_trampoline(*function));
	v8_let_go(function);
}

static void report_next(struct item **top, void *isolate) {
	struct item *l = *top;
	object o = *l->held;
	if (l->next_function < script_function_count(o)) return report_function(isolate, script_function(o, l->next_function++));
	if (is_code(o))
		report_code(isolate, o);
	else if (script_wasm_module(o))
		v8.report_wasm(script_wasm_module(o), isolate, o);
	pop(top);
}

int list_has_more(const struct listing *l) { return l->top || l->code_due; }

void list_slice(struct listing *l) {
	void *isolate = v8_current_isolate();
	u64 end = now() + SLICE;
	push_code_once_swept(l, isolate);
	while (l->top && now() < end)
		for (int i = 0; i < 4 && l->top; i++) report_next(&l->top, isolate); // reading the clock costs as much as most steps
}

void list_drop(struct listing *l) {
	while (l->top) pop(&l->top);
	l->code_due = 0;
}
