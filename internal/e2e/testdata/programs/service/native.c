#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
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

// No signal comes to these waiters, so their calls never fail in a plain program.
static long interruptions;

static void *receiveForEver(void *unused) {
	int ends[2];
	char byte;
	socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 86400}, sizeof(struct timeval));
	for (;;) recv(ends[0], &byte, 1, 0), __atomic_add_fetch(&interruptions, 1, __ATOMIC_RELAXED);
}

static void *pollForEver(void *unused) {
	struct epoll_event event;
	for (int fd = epoll_create1(EPOLL_CLOEXEC);;) {
		if (epoll_wait(fd, &event, 1, 3) < 0) __atomic_add_fetch(&interruptions, 1, __ATOMIC_RELAXED);
	}
}

void startWaiters(void) {
	pthread_t id;
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pthread_create(&id, 0, receiveForEver, 0);
	pthread_create(&id, 0, pollForEver, 0);
	pthread_sigmask(SIG_SETMASK, &before, 0);
}

long takeInterruptions(void) { return __atomic_exchange_n(&interruptions, 0, __ATOMIC_RELAXED); }

static volatile int spinning;

static void *spin(void *unused) {
	for (pthread_setname_np(pthread_self(), "spinner");;) spinning = 1;
}

void startSpinner(void) {
	pthread_t id;
	pthread_create(&id, 0, spin, 0);
	while (!spinning) usleep(1000);
}
