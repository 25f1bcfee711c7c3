// Burns the given milliseconds of CPU in each of three places: its main thread, a
// thread that ends first, and a child.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long ms;

static long used_ms(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

void burn(void)
{
	for (long end = used_ms() + ms; used_ms() < end;)
		for (volatile int i = 0; i < 100000; i++) {
		}
}

void *in_thread(void *unused)
{
	burn();
	return NULL;
}

void in_child(void) { burn(); }

void in_main(void) { burn(); }

int main(int argc, char **argv)
{
	ms = atol(argv[1]);
	if (fork() == 0) {
		in_child();
		return 0;
	}
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	in_main();
	wait(NULL);
	return 0;
}
