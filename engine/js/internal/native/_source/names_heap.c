// V8's objects, for the line tables that its API withholds: it gives none for code
// that exists already or for baseline code, and does not say what was inlined.
//
// Only versions that are listed here are read, and only with 64-bit pointers. Each
// object's type is checked against the constants that V8 exports for debuggers.

#include "names.h"

#define CONSTANT(name, symbol) extern const int name OF_V8("v8dbg_" symbol)
CONSTANT(tagged_size, "TaggedSize");
CONSTANT(bytecode_header, "class_BytecodeArray__data__uintptr_t");
CONSTANT(stream_header, "class_InstructionStream__instruction_start__uintptr_t");
CONSTANT(inlinings_index, "DeoptimizationDataInliningPositionsIndex");
CONSTANT(literals_index, "DeoptimizationDataLiteralArrayIndex");
CONSTANT(function_index, "DeoptimizationDataSharedFunctionInfoIndex");
CONSTANT(wrapped_function_index, "DeoptimizationDataWrappedSharedFunctionInfoIndex");
CONSTANT(type_foreign, "type_Foreign__FOREIGN_TYPE");
CONSTANT(type_function_wrapper, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE");
CONSTANT(type_bytecode, "type_BytecodeArray__BYTECODE_ARRAY_TYPE");
CONSTANT(type_bytes, "type_ByteArray__BYTE_ARRAY_TYPE");
CONSTANT(type_trusted_bytes, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE");
CONSTANT(type_array, "type_FixedArray__FIXED_ARRAY_TYPE");
CONSTANT(type_trusted_array, "type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE");
CONSTANT(type_protected_array, "type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE");
CONSTANT(type_weak_array, "type_WeakFixedArray__WEAK_FIXED_ARRAY_TYPE");
CONSTANT(type_trusted_weak_array, "type_TrustedWeakFixedArray__TRUSTED_WEAK_FIXED_ARRAY_TYPE");
CONSTANT(type_code, "type_Code__CODE_TYPE");
CONSTANT(type_stream, "type_InstructionStream__INSTRUCTION_STREAM_TYPE");
CONSTANT(type_interpreter_data, "type_InterpreterData__INTERPRETER_DATA_TYPE");
CONSTANT(type_function, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
CONSTANT(type_script, "type_Script__SCRIPT_TYPE");

const char *v8_version(void) OF_V8("_ZN2v82V810GetVersionEv");

// Offsets of fields, in bytes. These are the same in every listed version.
enum {
	MAP_TYPE = 12,
	ARRAY_LENGTH = 8,
	ARRAY_DATA = 16,
	FUNCTION_DATA = 8,
	INTERPRETER_BYTECODE = 8,
	INTERPRETER_TRAMPOLINE = 16,
	WRAPPER_FUNCTION = 8,
	FOREIGN_ADDRESS = 8,
	STREAM_CODE = 8,
	SCRIPT_FIRST_LINE = 24,
	SCRIPT_TYPE = 48,
	SCRIPT_LINE_ENDS = 56,
	SCRIPT_ID = 64,
	SCRIPT_WASM_MODULE = 80,
	SCRIPT_FUNCTIONS = 88,
};

static const struct layout {
	u8 major, minor;
	u8 function_script, bytecode_positions;
	u8 code_data; // deoptimization data or, for baseline code, the bytecode
	u8 code_table;
} layouts[] = {
    {11, 3, 32, 32, 16, 24}, // Node 20
    {12, 4, 32, 24, 8, 16},  // Node 22
    {13, 6, 40, 24, 8, 16},  // Node 24
    {14, 6, 40, 24, 8, 16},  // Node 26
};

static struct layout layout;

static u32 take_number(const char **text) {
	u32 n = 0;
	for (; **text >= '0' && **text <= '9'; ++*text) n = n * 10 + **text - '0';
	if (**text) ++*text;
	return n;
}

u32 heap_recognize(void) {
	if (!v8_version || !&tagged_size || tagged_size != 8 || !&bytecode_header || !&stream_header || !&inlinings_index || !&literals_index)
		return 0;
	const char *version = v8_version();
	u32 major = take_number(&version), minor = take_number(&version);
	for (u32 i = 0; i < sizeof layouts / sizeof *layouts; i++)
		if (layouts[i].major == major && layouts[i].minor == minor) layout = layouts[i];
	return layout.major << 8 | layout.minor;
}

u32 heap_bytecode_distance(void) { return layout.major ? bytecode_header - 1 : 0; }

static u64 field(object o, u64 offset) { return o ? *(const u64 *)(o - 1 + offset) : 0; }
static int small_integer(u64 word) { return word & 1 ? 0 : (long)word >> 32; }

// as checks a word's type. Small integers have a low bit of 0, and weak pointers a second bit of 1.
static object as(u64 word, const int *type) {
	const u64 cleared = 3;
	if (!layout.major || !type || !(word & 1) || (u32)word == cleared) return 0;
	object o = word & ~2ul;
	return *(const unsigned short *)(field(o, 0) - 1 + MAP_TYPE) == *type ? o : 0;
}

// as_either serves for the arrays that later versions moved to the trusted space.
static object as_either(u64 word, const int *type, const int *later_type) {
	object o = as(word, type);
	return o ? o : as(word, later_type);
}

static u32 length(object array) { return small_integer(field(array, ARRAY_LENGTH)); }
static u64 element(object array, u32 i) { return i < length(array) ? field(array, ARRAY_DATA + 8ul * i) : 0; }

static struct span bytes(u64 word) {
	object array = as_either(word, &type_bytes, &type_trusted_bytes);
	return (struct span){(const u8 *)(array - 1 + ARRAY_DATA), length(array)};
}

static u64 function_data(object function) { return field(as(function, &type_function), FUNCTION_DATA); }

object function_bytecode(object function) {
	u64 data = function_data(function);
	if (as(data, &type_code)) data = field(data, layout.code_data);
	if (as(data, &type_interpreter_data)) data = field(data, INTERPRETER_BYTECODE);
	return as(data, &type_bytecode);
}

object function_baseline(object function) { return as(function_data(function), &type_code); }

object function_trampoline(object function) {
	return as(field(as(function_data(function), &type_interpreter_data), INTERPRETER_TRAMPOLINE), &type_code);
}

object function_script(object function) { return as(field(as(function, &type_function), layout.function_script), &type_script); }

struct span bytecode_bytes(object bytecode) {
	return (struct span){(const u8 *)(bytecode + heap_bytecode_distance()), length(bytecode)};
}

struct span bytecode_positions(object bytecode) { return bytes(field(bytecode, layout.bytecode_positions)); }

int script_id(object script) { return small_integer(field(script, SCRIPT_ID)); }
int script_first_line(object script) { return small_integer(field(script, SCRIPT_FIRST_LINE)); }

struct span script_line_ends(object script) {
	object array = as(field(script, SCRIPT_LINE_ENDS), &type_array);
	return (struct span){(const u8 *)(array - 1 + ARRAY_DATA), 8ul * length(array)};
}

static int is_wasm(object script) {
	const int wasm = 3;
	return small_integer(field(as(script, &type_script), SCRIPT_TYPE)) == wasm;
}

static object script_functions(object script) { return is_wasm(script) ? 0 : as(field(as(script, &type_script), SCRIPT_FUNCTIONS), &type_weak_array); }

u32 script_function_count(object script) { return length(script_functions(script)); }
object script_function(object script, u32 index) { return as(element(script_functions(script), index), &type_function); }

void *script_wasm_module(object script) {
	const int shared_pointer = 3; // the word of a ManagedPtrDestructor
	void ***destructor = (void ***)field(is_wasm(script) ? as(field(script, SCRIPT_WASM_MODULE), &type_foreign) : 0, FOREIGN_ADDRESS);
	return destructor ? *destructor[shared_pointer] : 0;
}

int is_code(object o) { return as(o, &type_code) != 0; }
object stream_code(object stream) { return as(field(as(stream, &type_stream), STREAM_CODE), &type_code); }
object code_at(u64 start) { return layout.major ? stream_code(start - stream_header + 1) : 0; }

struct span code_table(object code) { return bytes(field(code, layout.code_table)); }

static u64 deoptimization_datum(object code, u32 index) {
	u64 data = field(code, layout.code_data);
	return element(as(data, &type_array) ? data : as_either(data, &type_trusted_array, &type_protected_array), index);
}

object code_optimised_function(object code) {
	const int *index = &function_index ? &function_index : &wrapped_function_index;
	u64 function = index ? deoptimization_datum(code, *index) : 0;
	return as(as(function, &type_function_wrapper) ? field(function, WRAPPER_FUNCTION) : function, &type_function);
}

struct span code_inlinings(object code) { return bytes(code ? deoptimization_datum(code, inlinings_index) : 0); }

object code_inlined_function(object code, int literal) {
	object literals = as_either(deoptimization_datum(code, literals_index), &type_weak_array, &type_trusted_weak_array);
	return as(element(literals, literal), &type_function);
}
