// All that patching could disturb, in threads that check their own answers. It takes a request
// on each line of its input, and answers "ok". Its argument makes it one that must be refused.
#include <asm/prctl.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#define APART extern "C" __attribute__((noipa))
#define REQUIRE(x) ((x) || (fprintf(stderr, "wrong: %s\n", #x), abort(), 0))

static thread_local volatile long sink;
static std::atomic<long> traces, wholeTraces;

// known and faulting are the functions whose counts the tests know.
APART void known(long n) {
  for (long i = 0; i < n; i++)
    if (i % 4 == 0) sink = i;
}

static thread_local sigjmp_buf recovery;

APART void faulting(long i, volatile long *pointer) {
  if (i % 4 == 0) sink = i;
  sink = *pointer;
  if (i % 4 != 2) sink = -i;
}

APART void faults(long n) {
  static long cell;
  for (volatile long i = 0; i < n; i = i + 1)
    if (!sigsetjmp(recovery, 1)) faulting(i, i % 2 ? nullptr : &cell);
}

APART long choose(long i, long x) {
  switch (i % 8) {
    case 0: return x * 3;
    case 1: x += 11; [[fallthrough]];
    case 2: return x ^ i;
    case 3: throw i;
    case 4: return x > 100 ? x / 7 : x + 1;
    case 5: sink = x; return x - 2;
    default: return x + 5;
  }
}

APART long throwing() {
  struct Tidy { long &x; ~Tidy() { x += x & 1 ? 3 : 1; } };
  long x = 1;
  for (long i = 0; i < 100; i++) try { Tidy tidy{x}; x = choose(i, x); } catch (long thrown) { x += thrown; }
  return x;
}

// The flags of one comparison are read twice, and a leaf keeps its locals below the stack pointer.
APART long comparing() {
  volatile long less = 0, same = 0, more = 0;
  for (long i = 0; i < 50000; i++) {
    asm goto("cmp $3, %0; jl %l1; je %l2" : : "r"(i % 7) : "cc" : isLess, isSame);
    more = more + 1;
    continue;
  isLess: less = less + 1; continue;
  isSame: same = same + 1;
  }
  return less * 1000003 + same * 1009 + more;
}

// Flags pass through one call, and come back from another.
asm(R"(
  .type keep, @function; keep: .cfi_startproc; mov %rdi, %rdx; mov %rdx, %rcx; ret; .cfi_endproc
  .type order, @function; order: .cfi_startproc; cmp $5, %rdi; je 1f; mov %rdi, %rdx; 1: ret; .cfi_endproc
  .type passing, @function; passing: .cfi_startproc
  mov $0, %eax; cmp $2, %rdi; je 1f; call keep; jl 1f
  mov $1, %eax; call order; jl 1f; mov $100, %eax
1: ret; .cfi_endproc)");
extern "C" long passing(long);

APART long interpreting() {
  static void *const steps[] = {&&add, &&twice, &&test};
  unsigned long x = 1, n = 0;
  for (long i = 0; i < 800; i++) x += passing(i % 8);
  goto *steps[n % 3];
add: x += n; goto *steps[++n % 3];
twice: x *= 3; goto *steps[++n % 3];
test: if (n < 30000) goto *steps[++n % 3];
  return x;
}

APART long recovering() { faults(20); return 1; }

APART long threading() {
  long answer;
  std::thread([&] { answer = comparing(); }).join();
  return answer;
}

static int reap(pid_t child) {
  int status;
  while (waitpid(child, &status, 0) < 0) {}
  return status;
}

APART long forking() {
  pid_t child = fork();
  if (!child) known(1000), _exit(comparing() & 63);
  return reap(child);
}

APART long spawning() {
  pid_t child;
  char *const arguments[] = {(char *)"true", nullptr};
  REQUIRE(!posix_spawn(&child, "/bin/true", nullptr, nullptr, arguments, environ));
  return reap(child);
}

#ifdef LIKE_GO
__attribute__((section(".noptrdata"), used)) static long table[4];
#endif
#ifdef SEQUENCES
__attribute__((section("__rseq_cs"), used)) static long sequence[4];
#endif

static const char *pluginPath;
static std::atomic<bool> reloading;

APART long plugging() {
  static void *plugin;
  if (!pluginPath) return 0;
  if (reloading && plugin) dlclose(plugin), plugin = nullptr;
  REQUIRE(plugin || (plugin = dlopen(pluginPath, RTLD_NOW)));
  return ((long (*)(long))dlsym(plugin, "plugged"))(20000);
}

APART void onAlarm(int) {
  void *frames[32];
  traces++;
  if (backtrace(frames, 32) > 3) wholeTraces++;
  interpreting();
}

// The verdict is for a call that has one of some bits in one argument.
static void filter(unsigned verdict, unsigned call = SYS_mmap, unsigned argument = 2, unsigned bits = PROT_EXEC) {
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, unsigned(offsetof(seccomp_data, args) + 8 * argument)), BPF_JUMP(BPF_JMP | BPF_JSET, bits, 0, 1),
      BPF_STMT(BPF_RET, verdict), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  sock_fprog whole{6, program};
  REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &whole));
}

static void prepare(std::string mode) {
  if (mode == "seccomp-kill") filter(SECCOMP_RET_KILL_PROCESS);
  if (mode == "seccomp-log") filter(SECCOMP_RET_LOG);
  if (mode == "gs") syscall(SYS_arch_prctl, ARCH_SET_GS, &traces);
  static char stack[1 << 16];
  if (mode == "shares") clone([](void *) { return prctl(PR_SET_PDEATHSIG, SIGKILL), pause(); }, stack + sizeof stack, CLONE_VM, nullptr);
  if (mode == "uncounted-handler")
    signal(SIGSEGV, [](int) {
      long call = SYS_getpid;
      asm volatile("syscall" : "+a"(call) : : "rcx", "r11");
      siglongjmp(recovery, 1);
    });
  if (mode == "locked") REQUIRE(!mlockall(MCL_FUTURE | MCL_ONFAULT));
  if (mode == "jit") mmap(nullptr, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef CANCELS
  std::thread waiter([] { pause(); });
  pthread_cancel(waiter.native_handle());
  waiter.join();
#endif
}

int main(int count, char **arguments) {
  void *frame;
  backtrace(&frame, 1); // which loads the unwinder
  pluginPath = getenv("PLUGIN");
  signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
  signal(SIGPROF, onAlarm);
  prepare(count > 1 ? arguments[1] : "");
  static long (*const jobs[])() = {throwing, comparing, interpreting, recovering, threading, forking, spawning, plugging};
  static std::atomic<long> rounds[8];
  puts("ready"), fflush(stdout);
  char request[32];
  for (long n; scanf("%31s %ld", request, &n) == 2; puts("ok"), fflush(stdout)) {
    std::string verb = request;
    if (verb == "load") // n has a bit for each job
      for (int i = 0; i < 8; i++)
        if (n >> i & 1) std::thread([i] {
          // The unwinder takes the loader's lock, and so no handler may interrupt the loader.
          sigset_t alarm{{1ul << (SIGPROF - 1)}};
          if (jobs[i] == plugging || jobs[i] == throwing) pthread_sigmask(SIG_BLOCK, &alarm, nullptr);
          for (long first = jobs[i]();; rounds[i]++, usleep(300)) REQUIRE(jobs[i]() == first);
        }).detach();
    if (verb == "verify")
      for (int i = 0; i < 8; i++)
        for (long before = rounds[i]; n >> i & 1 && rounds[i] < before + 2;) usleep(500);
    if (verb == "signals") {
      itimerval often{{0, n}, {0, n}};
      setitimer(ITIMER_PROF, &often, nullptr);
    }
    if (verb == "traces") {
      for (traces = wholeTraces = 0; traces < n;) known(1000000);
      REQUIRE(wholeTraces >= n * 9 / 10);
    }
    if (verb == "work") {
      std::vector<std::thread> threads;
      for (int i = 0; i < 4; i++) threads.emplace_back(known, n);
      for (auto &thread : threads) thread.join();
    }
    if (verb == "compare")
      for (long first = comparing(); --n;) REQUIRE(comparing() == first);
    if (verb == "keep-mappings") filter(SECCOMP_RET_KILL_PROCESS, SYS_munmap, 1, ~0u);
    if (verb == "faults") faults(n);
    if (verb == "reload") reloading = n;
    if (verb == "orphan") {
      pid_t child = fork();
      if (!child && !fork()) {
        close(0), printf("%d\n", getpid()), fflush(stdout), close(1), close(2);
        for (alarm(60);; usleep(1000)) known(1000);
      }
      if (!child) _exit(0);
      reap(child), usleep(100000);
    }
  }
  _exit(0);
}
