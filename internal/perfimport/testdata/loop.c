// A loop whose instructions have names, so that a test can make up its branch records.
// It is never run.
int main(void)
{
	asm volatile("top: test $3, %edi");
	asm volatile("choice: jnz join");
	asm volatile("rare: inc %esi");
	asm volatile("join: dec %edi");
	asm volatile("back: jmp top");
}
