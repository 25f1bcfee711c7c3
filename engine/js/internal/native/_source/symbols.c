// Finds functions that Node does not export, in the symbol table of its executable.

#include "names.h"

enum { READ_CLOSE_ON_EXEC = 02000000, SYMBOL_TABLE = 2 };

// These mirror Elf64_Ehdr, Elf64_Shdr and Elf64_Sym.

struct elf_head {
	u8 unused[40];
	u64 sections;
	u8 also_unused[12];
	unsigned short section_count;
};

struct elf_section {
	u32 name, type;
	u64 flags, address, offset, size;
	u32 link, info;
	u64 alignment, entry_size;
};

struct elf_symbol {
	u32 name;
	u8 info, other;
	unsigned short section;
	u64 value, size;
};

void *dlsym(void *library, const char *name) __attribute__((weak, visibility("default")));

static int holds(struct span file, u64 offset, u64 size) { return offset <= file.size && size <= file.size - offset; }

static int is_named(struct span names, u64 at, const char *name) {
	for (; at < names.size && names.data[at] == (u8)*name; at++)
		if (!*name++) return 1;
	return 0;
}

static void search_table(struct span table, struct span names, const struct symbol *wanted, u32 count) {
	const struct elf_symbol *first = (const struct elf_symbol *)table.data, *end = first + table.size / sizeof *first, *anchor = first;
	// A symbol whose address is known shows where the file was loaded, and that V8 is in it.
	while (anchor < end && !(anchor->section && anchor->info >> 4 && is_named(names, anchor->name, SET_CODE_HANDLER))) anchor++;
	if (anchor == end) return;
	u64 bias = (u64)v8_set_code_handler - anchor->value;
	for (const struct elf_symbol *s = first; s < end; s++)
		for (u32 i = 0; i < count && s->section; i++)
			if (!*wanted[i].address && is_named(names, s->name, wanted[i].name)) *wanted[i].address = (void *)(s->value + bias);
}

static void search_file(struct span file, const struct symbol *wanted, u32 count) {
	const struct elf_head *head = (const struct elf_head *)file.data;
	if (!holds(file, 0, sizeof *head) || !holds(file, head->sections, head->section_count * sizeof(struct elf_section))) return;
	const struct elf_section *sections = (const struct elf_section *)(file.data + head->sections);
	for (const struct elf_section *s = sections; s < sections + head->section_count; s++) {
		if (s->type != SYMBOL_TABLE || s->link >= head->section_count) continue;
		const struct elf_section *names = &sections[s->link];
		if (holds(file, s->offset, s->size) && holds(file, names->offset, names->size))
			search_table((struct span){file.data + s->offset, s->size}, (struct span){file.data + names->offset, names->size}, wanted, count);
	}
}

static void search_executable(const struct symbol *wanted, u32 count) {
	const int read_only = 1, private = 2;
	long fd = SYSCALL(openat, HERE, "/proc/self/exe", READ_CLOSE_ON_EXEC);
	if (fd < 0) return;
	u64 size = size_of(fd);
	long memory = SYSCALL(mmap, 0, size, read_only, private, fd, 0);
	SYSCALL(close, fd);
	if (memory < 0) return;
	search_file((struct span){(const u8 *)memory, size}, wanted, count);
	SYSCALL(munmap, memory, size);
}

static int all_found(const struct symbol *wanted, u32 count) {
	while (count && *wanted[count - 1].address) count--;
	return !count;
}

int symbols_find(const struct symbol *wanted, u32 count, int unexported) {
	for (u32 i = 0; i < count && dlsym; i++)
		if (!*wanted[i].address) *wanted[i].address = dlsym(0, wanted[i].name);
	if (unexported && !all_found(wanted, count)) search_executable(wanted, count);
	return all_found(wanted, count);
}
