// The segments of the host's executable, as they lie in memory.

#include "addon.h"

// Mirrors Elf64_Phdr.
struct program_header {
	u32 type, flags;
	u64 offset, address, physical_address, file_size, memory_size, alignment;
};

struct segment segment_find(u32 type, u32 flags) {
	const int headers_address = 3, header_count = 5, of_headers = 6;
	const struct program_header *first = (const struct program_header *)getauxval(headers_address);
	// The header that describes the headers comes first, and shows where the file was loaded.
	if (!first || first->type != of_headers) return (struct segment){0, 0, 0};
	u64 bias = (u64)first - first->address;
	for (const struct program_header *h = first; h < first + getauxval(header_count); h++)
		if (h->type == type && (h->flags & flags) == flags) return (struct segment){(u8 *)(h->address + bias), h->file_size, bias};
	return (struct segment){0, 0, 0};
}
