// A process that does one awkward thing, named by its first argument. It says
// "ready", and starts at a line of input.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t go;

static long now_ms(clockid_t clock)
{
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

#define BURNER(name)                                                                              \
	void *name(void *ms)                                                                      \
	{                                                                                         \
		for (long end = now_ms(CLOCK_THREAD_CPUTIME_ID) + (long)ms;                       \
		     now_ms(CLOCK_THREAD_CPUTIME_ID) < end;)                                      \
			for (volatile int i = 0; i < 200000; i++) {                               \
			}                                                                         \
		return NULL;                                                                      \
	}

BURNER(in_main)
BURNER(in_old_thread)
BURNER(in_new_thread)
BURNER(in_child)

static pthread_t spawn(void *(*run)(void *), long ms)
{
	pthread_attr_t attr;
	pthread_t thread;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 64 << 10);
	if (pthread_create(&thread, &attr, run, (void *)ms))
		abort();
	return thread;
}

static void await(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

static void *idle(void *unused)
{
	for (;;)
		pause();
}

static void *old_thread(void *ms)
{
	pthread_barrier_wait(&go);
	return in_old_thread(ms);
}

static void *survivor(void *ms)
{
	usleep(50000); // for the main thread to end
	await();
	pthread_join(spawn(in_new_thread, (long)ms), NULL);
	exit(0);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	if (!strcmp(mode, "orphan")) {
		spawn(survivor, 200);
		pthread_exit(NULL);
	}
	for (int i = getenv("IDLE") ? atoi(getenv("IDLE")) : 0; i > 0; i--)
		spawn(idle, 0);
	pthread_barrier_init(&go, NULL, 2);
	pthread_t old = spawn(old_thread, 200);
	await();
	if (!strcmp(mode, "threads")) {
		pthread_barrier_wait(&go);
		pthread_join(old, NULL);
		pthread_join(spawn(in_new_thread, 200), NULL);
		if (fork() == 0) {
			in_child((void *)200);
			_exit(0);
		}
		wait(NULL);
	} else if (!strcmp(mode, "exec")) {
		in_main((void *)200);
		execv(argv[2], argv + 2);
	} else if (!strcmp(mode, "dlopen")) {
		((void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "in_plugin"))();
	} else if (!strcmp(mode, "vdso")) {
		while (now_ms(CLOCK_THREAD_CPUTIME_ID) < 200)
			for (int i = 0; i < 10000; i++)
				now_ms(CLOCK_MONOTONIC);
	} else {
		in_main((void *)200);
	}
	return 0;
}
