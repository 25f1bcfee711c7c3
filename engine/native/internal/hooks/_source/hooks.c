// What runs inside a counted process, beside the copies. It uses no library, no vector
// register and no system call, and may be interrupted anywhere.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;

#define HIDDEN __attribute__((visibility("hidden")))
#define SLAB ((volatile __seg_gs u64 *)0)

// As plan.Run and plan.RunKind.
struct run {
  int from, to;
  u32 info;
};
enum { ALIKE, COUNTING, ENTERING, BUSY, SAVING, NOWHERE };

// As hooks.Module.
struct module {
  u64 text, text_size, copy, copy_size;
  const struct run *outward;
  u64 outward_count;
  const struct run *inward;
  u64 inward_count, first_node;
  const struct witness {
    u32 after, value;
  } *witnesses;
};

// As hooks.Settings.
extern HIDDEN const struct {
  const struct module *modules;
  u64 module_count, restorers[4];
  u64 *owners;
  u64 slabs, stride, slab_count, scratch, counts_forks;
} settings;

// The kernel's struct rt_sigframe, from its ucontext on.
struct context {
  u64 flags;
  // The kernel sets this to 0, and never reads it. Here it holds the PC that was moved out of the copy.
  u64 moved;
  u64 before[16], ax, cx, sp, pc, eflags, after[15];
  u64 info[2], fault;
};

static void add(u64 cell, u64 n) {
  __asm__ volatile("addq %1, %%gs:(,%0,8)" : : "r"(cell), "r"(n) : "cc", "memory"); // one instruction, as a signal may count too
}

static const struct run *find(const struct run *runs, u64 n, int at) {
  while (n > 1) {
    u64 half = n / 2;
    if (runs[half].from <= at) runs += half;
    n -= half;
  }
  return n && runs->from <= at ? runs : 0;
}

static const struct module *module_at(u64 pc) {
  for (const struct module *m = settings.modules; m < settings.modules + settings.module_count; m++)
    if (pc - m->text < m->text_size || pc - m->copy < m->copy_size) return m;
  return 0;
}

// count makes the increment at an address.
static void count(const u8 *increment) {
  u32 offset;
  __builtin_memcpy(&offset, increment + 5, sizeof offset);
  add(offset / 8, 1);
}

// finish does what is left of an increment that keeps the flags, of which some bytes have run.
static void finish(struct context *context, const u8 *code, int done) {
  // Its instructions, from the push on. Outside Go, a lea before and after steps over the red zone.
  enum { PUSH = 0, INC = 5, ADD = 14, SAHF = 16, POP = 17, LEA_SIZE = 5, IN_AH = 0xd5, OVERFLOW = 11 };
  int before = code[0] == 0x50 ? 0 : LEA_SIZE, at = done - before;
  if (at <= INC) count(code + before + INC);
  if (at == ADD || at == SAHF) {
    u64 overflow = (context->ax & 0xff) == (at == ADD ? 1 : 128);
    context->eflags = (context->eflags & ~(IN_AH | 1ul << OVERFLOW)) | (context->ax >> 8 & IN_AH) | overflow << OVERFLOW;
  }
  if (at > PUSH && at <= POP) context->ax = *(u64 *)context->sp, context->sp += 8;
  if (before && done) context->sp += 128;
}

// leave shows a signal's handler the original of the place that it interrupted.
static void leave(struct context *context) {
  u64 pc = context->pc, restorer = ((u64 *)context)[-1];
  const struct module *m = module_at(pc);
  int hooked = 0;
  for (int i = 0; i < 4; i++) hooked |= restorer == settings.restorers[i];
  if (!m || !hooked || !restorer || context->moved) return;
  // A pad or a slot is no part of the original, so the thread goes on from there first.
  for (int i = 0; i < 2 && pc - m->text < m->text_size; i++) {
    const u8 *code = (const u8 *)pc;
    int distance;
    if (code[0] == 0xeb) {
      pc += 2 + (signed char)code[1];
    } else if (code[0] == 0xe9) {
      __builtin_memcpy(&distance, code + 1, sizeof distance);
      pc += 5 + distance;
    }
  }
  int at = pc - m->copy;
  const struct run *run = pc - m->copy < m->copy_size ? find(m->outward, m->outward_count, at) : 0;
  if (!run) return;
  u32 kind = run->info & 7;
  if (kind == COUNTING) count((const u8 *)pc);
  if (kind == SAVING) finish(context, (const u8 *)m->copy + run->from, at - run->from), kind = COUNTING;
  if (kind < BUSY) pc = m->text + run->to + (kind == ALIKE ? at - run->from : 0);
  if (kind < ENTERING) {
    add(m->first_node + (run->info >> 3), -1);
    context->moved = pc;
  }
  if (context->fault == context->pc) context->fault = pc;
  context->pc = pc;
}

// is_loaded looks in a PC's own page for a pad, since another library may have taken the module's place.
static int is_loaded(const struct module *m, u64 pc) {
  if (!m->witnesses) return 1;
  struct witness w = m->witnesses[pc / 4096 - m->text / 4096];
  u32 found;
  if (!w.after) return 0;
  __builtin_memcpy(&found, (const u8 *)(pc & ~4095ul) + w.after - sizeof found, sizeof found);
  return found == w.value;
}

// enter gives the place at which an interrupted thread goes on. Its own may lie under a pad by now.
static u64 enter(u64 pc, int moved) {
  const struct module *m = module_at(pc);
  if (!m || pc - m->text >= m->text_size) return pc;
  int at = pc - m->text;
  const struct run *run = find(m->inward, m->inward_count, at);
  u32 kind = run ? run->info & 7 : NOWHERE;
  if (kind == NOWHERE || (!moved && (kind == ENTERING || !is_loaded(m, pc)))) return pc;
  add(m->first_node + (run->info >> 3), 1);
  return m->copy + run->to + (at - run->from);
}

// stack is as a function found it, and context what its third argument was.
HIDDEN void on_signal(u64 *stack, struct context *context) {
  if ((u64 *)context == stack + 1) leave(context);
}

HIDDEN void on_go_signal(u64 *stack, struct context *context) {
  if (context) leave(context);
}

HIDDEN void on_return(struct context *context) { context->pc = enter(context->pc, context->moved == context->pc); }

// frame is that of runtime.asyncPreempt.
HIDDEN void on_resume(u64 *frame) { frame[1] = enter(frame[1], 1); }

// on_child finds a slab for a new thread or process. Threads are known by their FS base, which
// no two have at once, so the slab of one that has ended passes on with its stack. Cell 0 of a slab
// tells processes apart. owners[0] counts those that found none, and go uncounted.
HIDDEN void on_child(u64 *stack, void *unused, int forked) {
  u64 parent = __builtin_ia32_rdgsbase64(), slab = settings.scratch;
  // If branchd was killed in a switch, the parent may have no slab at all.
  if (parent - settings.slabs < settings.slab_count * settings.stride && (!forked || settings.counts_forks)) {
    u64 process = SLAB[0], key = forked ? ~0ul : (__builtin_ia32_rdfsbase64() | 1) ^ process, i;
    for (i = 1; i < settings.slab_count; i++) {
      u64 owner = 0;
      if (__atomic_compare_exchange_n(&settings.owners[i], &owner, key, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
      if (owner == key && !forked) break;
    }
    // A thread without storage of its own has its parent's key.
    if (i < settings.slab_count && settings.slabs + i * settings.stride != parent) {
      slab = settings.slabs + i * settings.stride;
      *(u64 *)slab = forked ? i << 48 : process;
    } else {
      __atomic_fetch_add(&settings.owners[0], 1, __ATOMIC_RELAXED);
    }
  }
  __builtin_ia32_wrgsbase64(slab);
}
