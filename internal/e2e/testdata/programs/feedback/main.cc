// Known counts, in the shapes of code that an export must follow. Its argument is a multiple of 1000.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define APART __attribute__((noinline))

extern "C" {
int other(int);
volatile int sink;
int shared;

static int twin(int) asm("twin");
APART static int twin(int n) { return sink = n * 3; }

#define STEP(name, n) static void name() asm(#name); APART static void name() { sink += n; }
STEP(north, 1) STEP(east, 2) STEP(south, 3) STEP(west, 4) STEP(up, 5) STEP(never, 6)

// gcc moves the case that calls this to a part of its own.
__attribute__((cold)) APART void rare() { sink += 7; }

// No case has a conditional jump, so only its callee tells how often it ran.
APART void steer(int way) {
  switch (way) {
  case 0: north(); break;
  case 1: east(); break;
  case 2: south(); break;
  case 3: west(); break;
  case 4: up(); break;
  case 5: never(); break;
  case 6: rare(); break;
  }
  sink = way;
}

APART void locked(int n) {
  if (n % 4 == 0) __atomic_fetch_add(&shared, 1, __ATOMIC_SEQ_CST);
  sink = n;
}

APART void thrower(int n) {
  if (n % 500 == 0) throw n;
}

APART void survived() { sink ^= 64; }
APART void caught() { sink--; }

APART void later() { sink |= 128; }

// It has no conditional jump to show what was thrown through it.
APART void passer(int n) {
  thrower(n);
  later();
  sink = n;
}

APART void catcher(int n) {
  try {
    passer(n);
    if (sink != -1) survived();
  } catch (int) {
    caught();
  }
}

// Its second jump reads the flags of the first, so a counter between them must keep those on the stack.
APART int slow(int n) {
  asm volatile("mov $50000, %%ecx; 1: cmp $7, %%ecx; jg 2f; nop; 2: jge 3f; nop; 3: dec %%ecx; jnz 1b" ::: "ecx", "cc");
  return n;
}

int (*volatile chosen)(int) = slow;

APART void through_pointer(int n) { sink = chosen(n); }

APART int slow_too(int n) {
  for (int i = 0; i < 50000; i++) sink = i;
  return n;
}

int (*volatile last)(int) = slow_too;

// Its loop goes back to its first instruction.
asm(".text; .type count_down, @function; count_down: .cfi_startproc; dec %edi; nopl 0(%rax,%rax,1); jnz count_down; ret; .cfi_endproc; .size count_down, .-count_down");
void count_down(int);

APART int tail_call(int n) { return last(n); }
}

int main(int, char **argv) {
  static const char ways[] = {0, 0, 0, 0, 1, 1, 2, 3, 6, 4};
  for (int n = 0, all = atoi(argv[1]); n < all; n++) {
    steer(ways[n % 10]);
    locked(n);
    catcher(n);
    through_pointer(twin(n) + other(n));
    sink = tail_call(n);
    count_down(5);
  }
  printf("%d\n", shared);
}
