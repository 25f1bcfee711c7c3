// What the random programs stand on, in C and in C++. Each defines call_any.
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "pause.h"

// Every call and every turn of a loop burns fuel, so all of them end.
static volatile int fuel;
static volatile u64 state, zero;
// calm is set in a handler, where nothing may throw, leave or fault.
static volatile int calm;
// escape is where a longjmp goes.
static sigjmp_buf *volatile escape;
// An access to page faults while it is shut. The handler opens it, and then leaves or returns.
static volatile u64 *page;
static volatile int leaves;

static u64 call_any(u64 which, u64 x);

static inline u64 mix(u64 x) {
  x *= 0x9e3779b97f4a7c15ull;
  return x ^ x >> 29;
}

static void shut(int and_leave) {
  if (calm) return;
  leaves = and_leave;
  mprotect((void *)page, 4096, PROT_NONE);
}

static void on_signal(int number) {
  mprotect((void *)page, 4096, PROT_READ | PROT_WRITE);
  if (calm) return;
  int left = fuel;
  calm = 1, fuel = 2;
  state = call_any(state, number);
  calm = 0, fuel = left;
  if (number == SIGFPE || number == SIGILL || (number == SIGSEGV && leaves)) siglongjmp(*escape, 1);
}

// guarded calls a function, and is where a longjmp from within it goes.
static u64 guarded(u64 (*function)(u64), u64 x) {
  sigjmp_buf here;
  sigjmp_buf *volatile outer = escape;
  if (sigsetjmp(here, 1) == 0) {
    escape = &here;
    state = function(x);
  } else if (state % 3 == 0) {
    state = state + 1;
  }
  escape = outer;
  return state;
}

#ifdef __cplusplus
struct Cleanup {
  u64 value;
  ~Cleanup() {
    if (value & 4) state = state + value;
  }
};
#endif

static u64 outermost(u64 round) {
#ifdef __cplusplus
  try {
    return call_any(round, mix(round + state));
  } catch (...) {
    return state + 1;
  }
#else
  return call_any(round, mix(round + state));
#endif
}

static u64 work(int scale) {
  static const int signals[] = {SIGSEGV, SIGFPE, SIGILL, SIGUSR1};
  static struct sigaction action;
  action.sa_handler = on_signal;
  for (int i = 0; i < 4; i++) sigaction(signals[i], &action, NULL);
  page = (volatile u64 *)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  u64 sum = 0;
  for (int round = 0; round < 16 * scale; round++) {
    fuel = 12;
    sum = sum * 31 + guarded(outermost, round);
  }
  return sum;
}
