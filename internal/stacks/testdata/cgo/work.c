#include "_cgo_export.h"

#ifdef __aarch64__
#define CLEAR_FRAME_POINTER() asm volatile("") // GCC never lends it out there, and only sets up no frame
#else
#define CLEAR_FRAME_POINTER() asm volatile("xor %%ebp, %%ebp" ::: "rbp")
#endif

// Both use the frame pointer's register for something else.
void in_c(void)
{
	for (int i = 0; i < 100000; i++)
		CLEAR_FRAME_POINTER();
}

void calls_back(void)
{
	CLEAR_FRAME_POINTER();
	belowC();
	asm volatile("" ::: "memory");
}
