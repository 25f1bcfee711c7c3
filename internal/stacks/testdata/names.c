// A process whose code is hard to name. It says "ready", and starts at the end of its input.
// With the argument "early" or "late", it moves its text to anonymous memory before or after that.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define BURNER(name, ms)                                                                          \
	__attribute__((noinline)) static void name(void)                                          \
	{                                                                                         \
		for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)        \
			for (volatile int i = 0; i < 200000; i++) {                               \
			}                                                                         \
	}

BURNER(big, 200)
BURNER(small, 70)

#define HUGE (2ul << 20)

// The linker puts the text on a huge page's edge. All of this runs from that text, so the
// new memory cannot be empty for a moment, and is moved into place.
static void move_text(void)
{
	extern char etext;
	char *text = (char *)((unsigned long)big & -HUGE);
	char *copy = mmap(NULL, HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, text, &etext - text);
	if (mprotect(copy, HUGE, PROT_READ | PROT_EXEC) || mremap(copy, HUGE, HUGE, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text ||
	    mprotect(text, HUGE, PROT_READ | PROT_WRITE | PROT_EXEC)) // which a profiler is told of
		abort();
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "early"))
		move_text();
	puts("ready");
	fflush(stdout);
	getchar();
	if (argc > 1 && !strcmp(argv[1], "late"))
		move_text();
	do {
		big();
		small();
	} while (argc > 1 && !strcmp(argv[1], "forever"));
	return 0;
}
