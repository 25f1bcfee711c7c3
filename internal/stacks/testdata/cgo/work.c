#include "_cgo_export.h"

// Both use the frame pointer's register for something else.
void in_c(void)
{
	for (int i = 0; i < 100000; i++)
		asm volatile("xor %%ebp, %%ebp" ::: "rbp");
}

void calls_back(void)
{
	asm volatile("xor %%ebp, %%ebp" ::: "rbp");
	belowC();
	asm volatile("" ::: "memory");
}
