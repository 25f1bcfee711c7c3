// A program to probe: target THREADS ACTION. Its threads do the same round over and over,
// and it exits with status 3 if one ever gives another result. SIGTERM ends it.
//
// It also looks for breakpoints in its own code, so that it can act inside a window:
//
//	none     nothing
//	fork     fork a child whose jumps go the other way, and print "forked"
//	refuse   exit with status 4; its jumps go the other way
//	SIGNAL   send that signal to the pid on its input, and print "free" once they are gone

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define INLINE static inline __attribute__((always_inline))
#define HOT __attribute__((noinline, section("hot")))
extern unsigned char __start_hot[], __stop_hot[];

static uint32_t flip;

// Each is a jump that is taken PERCENT of the time.
#define JUMP(name, percent, prefix) \
	INLINE int name(uint32_t v) \
	{ \
		asm goto("cmp %1, %0; " prefix " jb %l2" : : "r"(v), "i"((uint32_t)(percent * 42949672u)) : "cc" : taken); \
		return 0; \
	taken: \
		return 1; \
	}
JUMP(often, 90, "")
JUMP(seldom, 25, "")
JUMP(never, 0, "")
JUMP(hinted, 50, ".byte 0x3e;")

INLINE uint32_t next(uint64_t *x)
{
	*x = *x * 6364136223846793005 + 1442695040888963407;
	return (*x >> 32) ^ flip;
}

HOT uint64_t decide(void)
{
	uint64_t x = 1, sum = 0;
	for (int i = 0; i < 20000; i++) {
		// The child's values are all high.
		if (often(next(&x) | flip))
			sum += x;
		if (seldom(next(&x) | flip))
			sum ^= x;
		if (never(next(&x)))
			sum = 0;
		if (hinted(next(&x)))
			sum *= 3;
	}
	return sum;
}

// Each counts down. The first jumps into the middle of an instruction. In the second, main
// turns `nop; jz` into a longer instruction, whose result a breakpoint there would change.
uint64_t unclean(int), patched(int);
extern unsigned char patch_site[];
asm(".text\n"
    ".type unclean, @function\n"
    "unclean: xor %eax, %eax\n"
    "1: jz 2f+1\n"
    "2: .byte 0x3e; inc %eax; dec %edi; jnz 1b; ret\n"
    ".size unclean, .-unclean\n"
    ".type patched, @function\n"
    "patched: xor %eax, %eax\n"
    "patch_site: nop; jz 1f\n"
    "1: nop; nop; dec %edi; jnz patch_site; ret\n"
    ".size patched, .-patched\n");

static uint64_t one_round(void) { return decide() + unclean(100000) + patched(100000); }

static uint64_t want;
static unsigned char built[4096];

static void check(void)
{
	if (one_round() != want)
		_exit(3);
}

static void *work(void *unused)
{
	for (;; usleep(20000))
		check();
}

static int probed(void)
{
	for (long i = 0; i < __stop_hot - __start_hot; i++)
		if (((volatile unsigned char *)__start_hot)[i] != built[i])
			return 1;
	return 0;
}

static void act(const char *action)
{
	if (strcmp(action, "refuse") == 0)
		_exit(4);
	if (strcmp(action, "fork") == 0) {
		pid_t child = fork();
		if (child == 0) {
			flip = -1;
			alarm(20);
			while (probed())
				decide();
			_exit(0);
		}
		int status;
		if (waitpid(child, &status, 0) != child || status != 0)
			_exit(5);
		puts("forked");
		return;
	}
	int pid;
	int freezer = action[0] == '/' ? open(action, O_WRONLY) : -1;
	if ((atoi(action) == 0 && freezer < 0) || scanf("%d", &pid) != 1 || pid <= 1)
		return;
	if (freezer < 0 || write(freezer, "1", 1) != 1)
		kill(pid, atoi(action));
	while (probed())
		decide();
	check();
	puts("free");
}

static void end(int signal) { _exit(0); }

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	signal(SIGTERM, end);
	flip = strcmp(argv[2], "refuse") == 0 ? -1 : 0;
	// On a loaded machine, most windows would pass while it waits for a CPU.
	if (!flip)
		setpriority(PRIO_PROCESS, 0, -10);
	void *page = (void *)((uintptr_t)patch_site & -4096);
	if (mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return 1;
	patch_site[0] = 0x05; // add $0x90900074, %eax
	mprotect(page, 4096, PROT_READ | PROT_EXEC);
	memcpy(built, __start_hot, __stop_hot - __start_hot);
	want = one_round();
	for (int i = 1; i < atoi(argv[1]); i++)
		pthread_create(&(pthread_t){0}, NULL, work, NULL);
	puts("ready");
	for (;; check())
		for (int i = 0; i < 1000 && strcmp(argv[2], "none") != 0; i++)
			if (probed()) {
				act(argv[2]);
				break;
			}
}
