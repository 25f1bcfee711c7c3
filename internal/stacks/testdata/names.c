// A process whose code is hard to name. It says "ready", and starts at the end of its input.
#include <stdio.h>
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

int main(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
	big();
	small();
	return 0;
}
