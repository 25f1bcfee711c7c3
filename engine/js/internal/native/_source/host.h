// What the addon uses of its host: a little of N-API and of its libc, and system
// calls. It links no libc and includes no header, so one binary loads into every
// Node and Bun on Linux, of one architecture.
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;

#pragma GCC visibility push(default)

// N-API's handles are all opaque pointers. Each function returns 0 for success.
typedef struct env *napi_env;
typedef struct value *napi_value;
typedef struct call *napi_callback_info;
typedef napi_value napi_callback(napi_env, napi_callback_info);

struct napi_property {
	const char *utf8_name;
	napi_value name;
	napi_callback *method, *getter, *setter;
	napi_value value;
	int attributes;
	void *data;
};

int napi_add_env_cleanup_hook(napi_env, void (*)(void *), void *);
int napi_close_handle_scope(napi_env, void *scope);
int napi_create_double(napi_env, double, napi_value *);
int napi_create_external_arraybuffer(napi_env, void *data, u64 size, void *finalizer, void *hint, napi_value *);
int napi_create_function(napi_env, const char *name, u64 length, napi_callback *, void *data, napi_value *);
int napi_create_reference(napi_env, napi_value, u32 count, void **);
int napi_define_properties(napi_env, napi_value object, u64 count, const struct napi_property *);
int napi_delete_property(napi_env, napi_value object, napi_value key, _Bool *deleted);
int napi_get_and_clear_last_exception(napi_env, napi_value *);
int napi_get_buffer_info(napi_env, napi_value, void **data, u64 *size);
int napi_get_cb_info(napi_env, napi_callback_info, u64 *count, napi_value *arguments, napi_value *receiver, void **data);
int napi_get_element(napi_env, napi_value array, u32 index, napi_value *);
int napi_get_global(napi_env, napi_value *);
int napi_get_reference_value(napi_env, void *reference, napi_value *);
int napi_get_undefined(napi_env, napi_value *);
int napi_get_value_uint32(napi_env, napi_value, u32 *);
int napi_open_handle_scope(napi_env, void **scope);
int napi_set_named_property(napi_env, napi_value object, const char *name, napi_value);
int napi_create_string_utf8(napi_env, const char *, u64 length, napi_value *);
int napi_create_threadsafe_function(napi_env, napi_value function, napi_value resource, napi_value name, u64 queue, u64 threads,
                                    void *finalizer_data, void (*finalizer)(napi_env, void *, void *), void *context,
                                    void (*call)(napi_env, napi_value, void *context, void *data), void **result);
int napi_call_threadsafe_function(void *function, void *data, int blocking);
int napi_unref_threadsafe_function(napi_env, void *function);

void *calloc(u64 count, u64 size);
void free(void *);
u64 getauxval(u64 kind);
int pthread_create(u64 *thread, const void *attributes, void *(*)(void *), void *);
int pthread_sigmask(int how, const void *set, void *old);

#pragma GCC visibility pop

// A symbol of Node or its V8. Its address is 0 where it is absent, as in Bun.
#define OF_V8(symbol) __asm__(symbol) __attribute__((weak, visibility("default")))

void *v8_current_isolate(void) OF_V8("_ZN2v87Isolate10GetCurrentEv");
void node_interrupt(void *environment, void (*)(void *), void *) OF_V8("_ZN4node16RequestInterruptEPNS_11EnvironmentEPFvPvES2_");

#ifdef __aarch64__
#include "arm64.h"
#else
#include "amd64.h"
#endif

// For the system calls that take a path: AT_FDCWD.
enum { HERE = -100 };

// Returns the negated errno on failure.
#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(name, a, b, c, d, e, f, ...) \
	system_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

// CLOCK_MONOTONIC, in nanoseconds.
static inline u64 now(void) {
	u64 time[2] = {0, 0};
	SYSCALL(clock_gettime, 1, time);
	return time[0] * 1000000000 + time[1];
}

// A lock is 0 when free, 1 when held, and 2 when held and waited for.
static inline void lock(u32 *word) {
	const int wait_private = 128;
	u32 unheld = 0;
	if (__atomic_compare_exchange_n(word, &unheld, 1, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) return;
	while (__atomic_exchange_n(word, 2, __ATOMIC_ACQUIRE)) SYSCALL(futex, word, wait_private, 2);
}

static inline void unlock(u32 *word) {
	const int wake_private = 129;
	if (__atomic_exchange_n(word, 0, __ATOMIC_RELEASE) == 2) SYSCALL(futex, word, wake_private, 1);
}
