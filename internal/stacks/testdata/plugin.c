#include <time.h>

void in_plugin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
		for (volatile int i = 0; i < 100000; i++) {
		}
}
