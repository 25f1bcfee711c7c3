// Constructors, a child that is forked, and one that runs this program anew.
#include <sys/wait.h>

#include "pause.h"

static u64 total;

__attribute__((noinline)) static void collatz(u64 n) {
  for (; n > 1; total++) {
    if (n % 2 == 0) {
      n /= 2;
    } else {
      __asm__ volatile(""); // keeps the jump from becoming a cmov
      n = 3 * n + 1;
    }
  }
}

__attribute__((constructor)) static void before(void) { collatz(7); }

__attribute__((destructor)) static void after(void) { collatz(9); }

static u64 work(int scale) {
  for (int i = 0; i < 2 * scale; i++) {
    int status;
    if (fork() == 0) {
      collatz(27 + i);
      if (i % 2) execl("/proc/self/exe", "again", NULL);
      _exit(0);
    }
    if (wait(&status) < 0 || status != 0) abort();
    collatz(6 + i);
  }
  return total;
}
