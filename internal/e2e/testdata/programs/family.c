// A line of processes. Each does what a line of its input says, and answers with a line.
// A leading dot passes the rest of the line on to the child.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Uses a fifth of a second of CPU, some of it in the kernel.
#define WORK(name) static void name(void) { for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) for (volatile int i = 0; i < 12000; i++); }
WORK(generation0) WORK(generation1) WORK(generation2) WORK(passing)

static int generation;
static FILE *down, *up;

static void begin(int n)
{
	char name[16];
	snprintf(name, sizeof(name), "generation%d", generation = n);
	prctl(PR_SET_NAME, name);
}

// Returns whether this is the parent.
static int have_child(void)
{
	int in[2], out[2];
	if (pipe(in) || pipe(out))
		exit(1);
	if (fork() == 0) {
		dup2(in[0], 0), dup2(out[1], 1), closefrom(3);
		begin(generation + 1);
		return 0;
	}
	close(in[0]), close(out[1]);
	dup2(in[1], 20), dup2(out[0], 21); // where they are found after an exec
	return 1;
}

int main(int argc, char **argv)
{
	char line[999], number[9];
	if (argc > 1 && !strcmp(argv[1], "passing"))
		return passing(), 0;
	setbuf(stdout, 0);
	begin(argc > 1 ? atoi(argv[1]) : 0);
	for (puts(argc > 1 ? "ok" : "ready"); fgets(line, sizeof(line), stdin);) {
		line[strlen(line) - 1] = 0;
		if (line[0] == '.') {
			down = down ?: fdopen(20, "w"), up = up ?: fdopen(21, "r");
			fprintf(down, "%s\n", line + 1), fflush(down);
			fputs(fgets(line, sizeof(line), up) ?: "the child is gone\n", stdout);
			continue;
		} else if (!strcmp(line, "pid")) {
			printf("%d\n", getpid());
			continue;
		} else if (!strcmp(line, "child")) {
			if (!have_child())
				continue;
		} else if (!strcmp(line, "work")) {
			(generation == 0 ? generation0 : generation == 1 ? generation1 : generation2)();
		} else if (!strcmp(line, "passing")) {
			if (fork() == 0)
				execl("/proc/self/exe", "family", "passing", NULL);
			wait(NULL);
		} else if (!strncmp(line, "exec ", 5)) {
			snprintf(number, sizeof(number), "%d", generation);
			execl(line + 5, "family", number, NULL);
		} else if (!strcmp(line, "detach")) {
			if (fork())
				return 0;
		} else if (!strcmp(line, "nobody")) {
			if (setgid(65534) || setuid(65534))
				return 1;
			prctl(PR_SET_DUMPABLE, 1);
		} else if (!strcmp(line, "hide")) {
			prctl(PR_SET_DUMPABLE, 0);
		} else if (!strcmp(line, "exit")) {
			return puts("ok"), 0;
		}
		puts("ok");
	}
}
