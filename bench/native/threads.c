// Starts one thread after another, each for a millisecond of work.
#include <pthread.h>
#include <time.h>

static long cpu_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *work(void *unused)
{
	while (cpu_time() < 1000000)
		for (volatile int i = 0; i < 20000; i++)
			;
	return unused;
}

int main(void)
{
	for (pthread_t thread; pthread_create(&thread, 0, work, 0) == 0;)
		pthread_join(thread, 0);
	return 1;
}
