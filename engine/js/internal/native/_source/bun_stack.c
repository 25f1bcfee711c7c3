// Room on the stacks of Bun's workers. Their 4 MB are all used by a plain program, and sites
// make frames larger. Bun has no option for that size, so its calls to the function that
// sets a new thread's are led through one here. Only the pages that a thread touches take memory.

#include "addon.h"

enum { WORKER_STACK = 4 << 20, ENLARGED = 8 << 20 };

// These mirror Elf64_Dyn, Elf64_Rela and the start of Elf64_Sym.

struct dynamic_entry {
	u64 tag, value;
};

struct relocation {
	u64 address;
	u32 type, symbol;
	u64 addend;
};

struct dynamic_symbol {
	u32 name, unused[5];
};

__attribute__((visibility("default"))) int pthread_attr_setstacksize(void *attributes, u64 size);

static int set_stack_size(void *attributes, u64 size) {
	return pthread_attr_setstacksize(attributes, size >= WORKER_STACK && size < ENLARGED ? ENLARGED : size);
}

static u64 value_of(struct segment dynamic, u64 tag) {
	const struct dynamic_entry *e = (const struct dynamic_entry *)dynamic.start;
	while (e->tag && e->tag != tag) e++;
	return e->tag ? e->value : 0;
}

// glibc has added the bias to such a value, and musl has not.
static void *address_of(struct segment dynamic, u64 tag) {
	u64 value = value_of(dynamic, tag);
	return (void *)(value && value < dynamic.bias ? value + dynamic.bias : value);
}

static int equal(const char *a, const char *b) {
	while (*a && *a == *b) a++, b++;
	return *a == *b;
}

void bun_enlarge_stacks(void) {
	const u32 of_dynamic = 2, of_read_only_after_start = 0x6474e552;
	const int calls_size = 2, string_table = 5, symbol_table = 6, calls_table = 23;
	struct segment dynamic = segment_find(of_dynamic, 0), read_only = segment_find(of_read_only_after_start, 0);
	if (!dynamic.start) return;
	const struct relocation *calls = address_of(dynamic, calls_table);
	const struct dynamic_symbol *symbols = address_of(dynamic, symbol_table);
	const char *strings = address_of(dynamic, string_table);
	for (u64 i = 0; calls && symbols && strings && i < value_of(dynamic, calls_size) / sizeof *calls; i++) {
		u64 slot = calls[i].address + dynamic.bias;
		if (equal(strings + symbols[calls[i].symbol].name, "pthread_attr_setstacksize") && slot - (u64)read_only.start >= read_only.size)
			__atomic_store_n((void **)slot, (void *)set_stack_size, __ATOMIC_RELEASE);
	}
}
