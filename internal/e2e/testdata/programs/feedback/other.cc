extern "C" {
extern volatile int sink;

// main.cc has a function of this name too.
static int twin(int) asm("twin");
__attribute__((noinline)) static int twin(int n) {
  if (n % 3 == 0) sink = n;
  return sink;
}

int other(int n) { return n % 2 ? twin(n) + 1 : 0; }
}
