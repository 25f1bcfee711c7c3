// The log of Node's code: which function lies at which address from when on. V8
// reports code only while counters are on. Its tables are copied as they are, since
// branchd decodes just the few that samples fall in.
//
// A log lasts from the first thread's switching on to the last one's switching off,
// so attachments that overlap share it. It is then kept for readers that lag, until
// the next one replaces it.

#include "names.h"

enum { LOG_CAP = 128 << 20, MOST_NAME = 4096, MOST_TABLE = 1 << 20, MOST_THREADS = 4096, KNOWN_SCRIPTS = 1 << 14 };
// V8 walks a heap of this size in some 30 ms.
enum { SMALL_HEAP = 24 << 20 };

// These structs mirror package jit, which documents their fields.

struct log_head {
	char magic[8];
	u32 version, v8_version;
	u64 used, ended, v8_address;
	u32 full, bytecode_distance;
};

enum { SCRIPT = 1, BYTECODE, BASELINE, OPTIMISED, OTHER_CODE, CODE_MOVED, BYTECODE_MOVED, UNLISTED };

struct log_record {
	u32 kind, size;
	u64 time, start, link;
	u32 length, name_size, table_size, extra_size;
};

struct log_inlining {
	u64 call_position, bytecode;
};

// Mirrors v8::JitCodeEvent.
struct event {
	enum { ADDED, MOVED } type;
	enum { OF_BYTECODE, OF_MACHINE_CODE } code_type;
	u64 start, length;
	const object *function; // a Local<UnboundScript>, which is a handle on a SharedFunctionInfo
	void *user_data, *wasm_source;
	union {
		struct span name;
		u64 new_start;
		u64 line_info[3];
	};
	void *isolate;
};

void v8_heap_statistics(void *isolate, u64 *statistics) OF_V8("_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE");

// log_lock guards all of these. The collector's threads take it too, so V8 is never called under it.
static u32 log_lock;
static struct names_file file;
static struct log_head *log;
static u64 used, capacity;
static int ended;
static int reporting[MOST_THREADS], reporting_count; // thread ids
// A cache, so that a script's lines are seldom logged twice.
static struct known_script {
	void *isolate;
	int id;
	u32 offset;
} known_scripts[KNOWN_SCRIPTS];

static void end_log(void) {
	if (log && !ended) __atomic_store_n(&log->ended, now(), __ATOMIC_RELEASE);
	ended = 1;
}

// begin returns a record whose content follows it, or 0. A log with a record missing
// could misname code, so a full one ends.
static struct log_record *begin(u32 kind, u64 content_size) {
	u64 size = (sizeof(struct log_record) + content_size + 7) / 8 * 8;
	if (ended) return 0;
	if (size > capacity - used) {
		log->full = 1;
		end_log();
		return 0;
	}
	struct log_record *r = (struct log_record *)((u8 *)log + used);
	r->kind = kind;
	r->size = size;
	r->time = now();
	used += size;
	return r;
}

static void commit(void) { __atomic_store_n(&log->used, used, __ATOMIC_RELEASE); }

// log_script returns the offset of the script's record, or 0.
static u64 log_script(void *isolate, object script) {
	struct span ends = script_line_ends(script);
	if (!ends.size) return 0;
	int id = script_id(script);
	struct known_script *known = &known_scripts[(id + ((u64)isolate >> 12) * 2654435761u) % KNOWN_SCRIPTS];
	if (known->isolate == isolate && known->id == id) return known->offset;
	struct log_record *r = begin(SCRIPT, ends.size / 2);
	if (!r) return 0;
	r->link = script_first_line(script);
	r->table_size = ends.size / 2;
	for (u64 i = 0; i < ends.size / 8; i++) ((u32 *)(r + 1))[i] = ((const u64 *)ends.data)[i] >> 32;
	*known = (struct known_script){isolate, id, (u8 *)r - (u8 *)log};
	return known->offset;
}

// tier reads the mark in a name such as "JS:*f". An "o" before it stands for on-stack replacement.
static u32 tier(struct span name) {
	u64 i = 0;
	while (i < name.size && name.data[i++] != ':') {}
	if (i < name.size && name.data[i] == '^') return BASELINE;
	if (i < name.size && name.data[i] == 'o') i++;
	return i < name.size && (name.data[i] == '*' || name.data[i] == '+') ? OPTIMISED : OTHER_CODE;
}

static void log_added(const struct event *e) {
	object function = e->function ? *e->function : 0, bytecode = function_bytecode(function), code = 0;
	struct span name = {e->name.data, e->name.size < MOST_NAME ? e->name.size : MOST_NAME}, table = {0, 0}, extra = {0, 0};
	u32 kind = e->code_type == OF_BYTECODE ? BYTECODE : bytecode ? tier(name) : OTHER_CODE;
	u64 link = bytecode ? (u64)bytecode_bytes(bytecode).data : 0;
	if (kind == BYTECODE) {
		// Under a debugger, a function has a second array.
		if (link == e->start) table = bytecode_positions(bytecode);
		link = log_script(e->isolate, function_script(function));
	} else if (kind != OTHER_CODE) {
		code = code_at(e->start);
		table = code_table(code);
		extra = kind == BASELINE ? bytecode_bytes(bytecode) : code_inlinings(code);
	}
	if (table.size > MOST_TABLE || extra.size > MOST_TABLE) table.size = extra.size = 0;

	struct log_record *r = begin(kind, extra.size + name.size + table.size);
	if (!r) return;
	r->start = e->start;
	r->length = e->length;
	r->link = link;
	r->name_size = name.size;
	r->table_size = table.size;
	r->extra_size = extra.size;
	u8 *content = (u8 *)(r + 1);
	copy_bytes(content + extra.size, name.data, name.size);
	copy_bytes(content + extra.size + name.size, table.data, table.size);
	if (kind != OPTIMISED) {
		copy_bytes(content, extra.data, extra.size);
		return;
	}
	_Static_assert(sizeof(struct inlining) == sizeof(struct log_inlining), "one takes the other's room");
	for (u64 i = 0; i < extra.size / sizeof(struct inlining); i++) {
		const struct inlining *from = (const struct inlining *)extra.data + i;
		// A function that is inlined into itself has no literal.
		object inlined = from->literal < 0 ? bytecode : function_bytecode(code_inlined_function(code, from->literal));
		((struct log_inlining *)content)[i] = (struct log_inlining){from->call_position, inlined ? (u64)bytecode_bytes(inlined).data : 0};
	}
}

static void log_moved(const struct event *e) {
	struct log_record *r = begin(e->code_type == OF_BYTECODE ? BYTECODE_MOVED : CODE_MOVED, 0);
	if (!r) return;
	r->start = e->new_start;
	r->length = e->length;
	r->link = e->start;
}

static void on_event(const struct event *e) {
	if (e->type != ADDED && e->type != MOVED) return;
	lock(&log_lock);
	if (log && !ended) {
		e->type == ADDED ? log_added(e) : log_moved(e);
		commit();
	}
	unlock(&log_lock);
}

static void start_log(void) {
	const int seal_seal_shrink_grow = 7;
	end_log();
	if (log) {
		SYSCALL(munmap, log, capacity);
		names_file_close(&file);
		log = 0;
	}
	capacity = file_size_limit() < LOG_CAP ? file_size_limit() : LOG_CAP;
	if (capacity < sizeof *log || !names_file_create(&file, "branchd-names", capacity, seal_seal_shrink_grow)) return;
	log = map_shared(file.descriptor, capacity);
	if (!log) {
		names_file_close(&file);
		return;
	}
	copy_bytes(log->magic, "branchdN", sizeof log->magic);
	log->version = 1;
	log->v8_version = heap_recognize();
	log->v8_address = (u64)v8_set_code_handler;
	log->bytecode_distance = heap_bytecode_distance();
	used = sizeof *log;
	ended = 0;
	commit();
	names_file_announce(&file);
}

// forget removes a thread from those that report, and with it the workers that have ended while on.
static void forget(int thread) {
	const int no_such_thread = -3;
	long process = SYSCALL(getpid, 0);
	for (int i = reporting_count; i-- > 0;)
		if (reporting[i] == thread || SYSCALL(tgkill, process, reporting[i], 0) == no_such_thread)
			reporting[i] = reporting[--reporting_count];
}

void names_log_unlisted(void) {
	lock(&log_lock);
	if (begin(UNLISTED, 0)) commit();
	unlock(&log_lock);
}

static u64 used_heap(void *isolate) {
	const int used_heap_size = 4;
	u64 statistics[64]; // a v8::HeapStatistics, with room to spare
	v8_heap_statistics(isolate, statistics);
	return statistics[used_heap_size];
}

static void start_reporting(void *isolate, struct listing *listing) {
	const int walk_heap = 1;
	u64 heap_size = used_heap(isolate);
	int sliced = listing && list_is_possible(), walked = !sliced && heap_size <= SMALL_HEAP;
	v8_set_code_handler(isolate, walked ? walk_heap : 0, on_event);
	if (sliced) list_begin(listing, isolate, heap_size);
	if (!sliced && !walked) names_log_unlisted();
}

void names_switch(int on, struct listing *listing) {
	void *isolate = v8_set_code_handler && v8_heap_statistics ? v8_current_isolate() : 0;
	if (!isolate) return;
	int thread = SYSCALL(gettid, 0);
	lock(&log_lock);
	forget(thread);
	if (!reporting_count) on ? start_log() : end_log();
	int report = on && !ended && reporting_count < MOST_THREADS;
	if (report) {
		reporting[reporting_count++] = thread;
		// The log may be new, or the isolate may lie where that of an earlier worker did.
		for (int i = 0; i < KNOWN_SCRIPTS; i++)
			if (known_scripts[i].isolate == isolate) known_scripts[i].isolate = 0;
	}
	unlock(&log_lock);
	report ? start_reporting(isolate, listing) : v8_set_code_handler(isolate, 0, 0);
}
