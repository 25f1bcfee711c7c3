// traceronly COMMAND... runs a command as on a kernel with proc_mem.force_override=ptrace:
// a pwrite to /proc/PID/mem gives EIO, except for the thread that traces PID.
// With NEVER in its environment, it makes no exception.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int listener, refusals;

// ownerOf returns the process whose memory a thread's descriptor is, or 0.
static int ownerOf(int thread, int fd) {
	char name[64], link[64] = {0}, entry[8] = "";
	int pid = 0;
	sprintf(name, "/proc/%d/fd/%d", thread, fd);
	if (readlink(name, link, sizeof link - 1) > 0) sscanf(link, "/proc/%d/%7s", &pid, entry);
	return strcmp(entry, "mem") == 0 ? pid : 0;
}

static int tracerOf(int pid) {
	char text[2048] = {0};
	sprintf(text, "/proc/%d/status", pid);
	FILE *file = fopen(text, "r");
	int tracer = 0;
	if (file && fread(text, 1, sizeof text - 1, file)) sscanf(strstr(text, "TracerPid:"), "TracerPid: %d", &tracer);
	if (file) fclose(file);
	return tracer;
}

static void *judge(void *unused) {
	for (;;) {
		struct seccomp_notif asked = {0};
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &asked) != 0) continue;
		struct seccomp_notif_resp verdict = {.id = asked.id};
		int owner = ownerOf(asked.pid, asked.data.args[0]);
		if (owner != 0 && (getenv("NEVER") || tracerOf(owner) != (int)asked.pid)) {
			verdict.error = -EIO;
			refusals = 1;
		} else {
			verdict.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		}
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &verdict);
	}
}

int main(int count, char **args) {
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD + BPF_W + BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP + BPF_JEQ + BPF_K, SYS_pwrite64, 1, 0),
		BPF_STMT(BPF_RET + BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET + BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
	listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
	if (listener < 0) return perror("seccomp"), 1;
	int child = fork(), status;
	if (child == 0) return execv(args[1], args + 1);
	pthread_t thread;
	pthread_create(&thread, 0, judge, 0);
	waitpid(child, &status, 0);
	printf("refused %d\n", refusals);
	return status != 0;
}
