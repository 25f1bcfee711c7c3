#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "_cgo_export.h"

static void *callTwice(void *n) {
	work((long)n / 2);
	work((long)n / 2);
	return 0;
}

void callBack(int threads, int n) {
	pthread_t ids[threads];
	for (int i = 0; i < threads; i++) pthread_create(&ids[i], 0, callTwice, (void *)(long)n);
	for (int i = 0; i < threads; i++) pthread_join(ids[i], 0);
}

// A child with one thread may wait for ever on the Go scheduler, so it gets an alarm.
int forkWithAlarm(void) {
	int pid = fork();
	if (pid == 0) {
		signal(SIGALRM, SIG_DFL);
		alarm(3);
	}
	return pid;
}

static long seen;

static void onSignal(int number) { __atomic_add_fetch(&seen, 1, __ATOMIC_RELAXED); }

void countSignals(void) {
	struct sigaction action = {.sa_handler = onSignal, .sa_flags = SA_ONSTACK | SA_RESTART};
	sigaction(SIGRTMIN + 5, &action, 0);
}

// Real-time signals queue, so each that is sent must arrive.
int sendSignals(int n) {
	int sent = 0;
	while (n--) sent += pthread_sigqueue(pthread_self(), SIGRTMIN + 5, (union sigval){0}) == 0;
	return sent;
}

long signalsSeen(void) { return __atomic_load_n(&seen, __ATOMIC_RELAXED); }
