// Built with -O2 and no frame pointers. It says that it is ready, waits for the end of
// its input, and then spends CPU time below each kind of frame.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa)) void
#define KEEP() asm volatile("" ::: "memory") // no tail call

static long used_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#define FOR_US(us) for (long end = used_us() + (us); used_us() < end;)

FRAME burn(long us)
{
	FOR_US(us) for (int i = 0; i < 50000; i++) KEEP();
}

static int compare(const void *a, const void *b) { burn(60000); return a < b; }
FRAME through_libc(void) { int two[2] = {0}; qsort(two, 2, sizeof(int), compare); KEEP(); }

static void handler(int signal) { burn(60000); KEEP(); }
FRAME through_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, 0);
	raise(SIGUSR1);
	KEEP();
}

FRAME through_vdso(void)
{
	struct timespec now;
	FOR_US(60000) for (int i = 0; i < 5000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME through_plt(const char *text)
{
	FOR_US(60000) for (int i = 0; i < 50000; i++) { volatile size_t n = strlen(text); KEEP(); }
}

FRAME realigned(int n)
{
	char fixed[64] __attribute__((aligned(64))), sized[n];
	asm volatile("" ::"r"(fixed), "r"(sized));
	burn(60000);
	KEEP();
}

FRAME descend(int n) { if (n) descend(n - 1); else burn(60000); KEEP(); }
FRAME deep(void) { descend(900); KEEP(); }
FRAME too_deep(void) { descend(1500); KEEP(); }

FRAME faults(void)
{
	FOR_US(60000) {
		char *pages = mmap(0, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		for (int i = 0; i < 1 << 20; i += 4096) { pages[i] = 1; KEEP(); }
		munmap(pages, 1 << 20);
	}
}

// It has no table, no frame pointer and no return instruction, so its caller cannot be found.
void untabled(void (*call)(long), long us);
#ifdef __aarch64__
asm(".text; .type untabled, @function; untabled: stp x29, x30, [sp, #-16]!; mov x29, xzr; mov x2, x0; mov x0, x1; blr x2; ldp x29, x2, [sp], #16; br x2; .size untabled, .-untabled");
#else
asm(".text; .type untabled, @function; untabled: push %rbp; xor %ebp, %ebp; mov %rdi, %rax; mov %rsi, %rdi; call *%rax; pop %rbp; pop %rcx; jmp *%rcx; .size untabled, .-untabled");
#endif

static void *short_thread(void *none) { burn(500); return none; }
FRAME short_child(void) { burn(2000); _exit(0); }
FRAME old_child(void) { pthread_setname_np(pthread_self(), "worker"); while (getchar() != EOF); burn(200000); _exit(0); }

int main(int count, char **arguments)
{
	if (count > 1 && !fork())
		old_child();
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF);
	if (count > 1) {
		for (int i = 0; i < 800; i++) {
			pthread_t thread;
			pthread_create(&thread, 0, short_thread, 0);
			pthread_join(thread, 0);
		}
		for (int i = 0; i < 200; i++) {
			int child = fork();
			if (!child)
				short_child();
			waitpid(child, 0, 0);
		}
		return wait(0) < 0;
	}
	through_libc();
	through_signal();
	through_vdso();
	through_plt(arguments[0]);
	realigned(count + 7);
	deep();
	too_deep();
	faults();
	untabled(burn, 60000);
}
