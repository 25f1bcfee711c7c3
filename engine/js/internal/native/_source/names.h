// What the names*.c files share. Package jit reads what they write.
#pragma once

#include "addon.h"

#define SET_CODE_HANDLER "_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE"
void v8_set_code_handler(void *isolate, int options, void *handler) OF_V8(SET_CODE_HANDLER);

// symbols.c: V8's internal functions.

struct symbol {
	void **address;
	const char *name;
};

// Fills in the addresses, and returns whether it found them all. It may take some ms.
int symbols_find(const struct symbol *, u32 count, int unexported);

// names_list.c: existing code. addon.h has the functions that threads call.

int list_is_possible(void);
// V8 must have a code handler.
void list_begin(struct listing *, void *isolate, u64 heap_size);

// names.c: records that the log lacks some of that code.
void names_log_unlisted(void);

// names_file.c: a memfd that branchd can find.

struct names_file {
	int descriptor;
	u64 inode;
	const char *name;
	void *marker;
};

// Makes a memfd of that size with those seals. Returns whether it could.
int names_file_create(struct names_file *, const char *name, u64 size, int seals);
// Tells branchd of it, once its head is written.
void names_file_announce(struct names_file *);
void names_file_close(struct names_file *);
// names_heap.c: V8's objects. Any call into V8 may move them, and no code event does.

// A tagged pointer, or 0 for one that is missing or not of the type expected.
typedef u64 object;

struct span {
	const u8 *data;
	u64 size;
};

// Returns V8's version as major << 8 | minor if its objects can be read, and else 0.
// Until it has said so, each function below finds nothing.
u32 heap_recognize(void);
// From the tagged pointer to a bytecode array to its first bytecode.
u32 heap_bytecode_distance(void);

object function_bytecode(object function);
object function_baseline(object function);
// Its own copy of the interpreter's entry, from --interpreted-frames-native-stack.
object function_trampoline(object function);
object function_script(object function);
struct span bytecode_bytes(object bytecode);
struct span bytecode_positions(object bytecode);
int script_id(object script);
int script_first_line(object script);
// Returns 64-bit words, each with the offset of a line's end in its upper half.
struct span script_line_ends(object script);
u32 script_function_count(object script);
object script_function(object script, u32 index);
// Returns its v8::internal::wasm::NativeModule, or 0.
void *script_wasm_module(object script);

int is_code(object);
// Takes any object of the code space.
object stream_code(object stream);
// Returns 0 unless the code is optimised.
object code_optimised_function(object code);
// The address must be the start of baseline or optimised code.
object code_at(u64 start);
// Source positions or, for baseline code, the size of each bytecode's machine code.
struct span code_table(object code);

// Mirrors v8::internal::InliningPosition.
struct inlining {
	u64 call_position;
	int literal;
};

struct span code_inlinings(object code);
object code_inlined_function(object code, int literal);
