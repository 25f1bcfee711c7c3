// The functions that the loader calls. Its native.cjs gives their types.
// Each returns undefined if it fails.

#include "addon.h"

struct bytes bytes_of(napi_env env, napi_value buffer) {
	struct bytes b = {0, 0};
	return napi_get_buffer_info(env, buffer, &b.data, &b.size) ? (struct bytes){0, 0} : b;
}

static struct id id_of(napi_env env, napi_value buffer) {
	struct id id = {0, 0};
	struct bytes b = bytes_of(env, buffer);
	copy_bytes(&id, b.data, b.size < sizeof id ? b.size : sizeof id);
	return id;
}

napi_value number(napi_env env, double n) {
	napi_value value = 0;
	napi_create_double(env, n, &value);
	return value;
}

// join(runAddress, wholeProgram)
static napi_value join(napi_env env, const napi_value *arguments) {
	static int tried, ready;
	struct bytes address = bytes_of(env, arguments[0]);
	u32 whole_program = 0;
	napi_get_value_uint32(env, arguments[1], &whole_program);
	lock(&addon_lock);
	if (!tried++) {
		int descriptor = region_create();
		ready = descriptor >= 0 && threads_listen(whole_program);
		if (ready && !node_interrupt) bun_enlarge_stacks();
		if (ready && hand_over(descriptor, address.data, address.size)) {
			head->wanted = 1;
			names_file_send_to(address.data, address.size);
		}
	}
	int ok = ready;
	unlock(&addon_lock);
	return ok && thread_join(env) ? number(env, 1) : 0;
}

// claim(id, table, counters)
static napi_value claim(napi_env env, const napi_value *arguments) {
	napi_value buffer = 0;
	struct id id = id_of(env, arguments[0]);
	struct bytes table = bytes_of(env, arguments[1]);
	u32 count = 0;
	napi_get_value_uint32(env, arguments[2], &count);
	lock(&addon_lock);
	// Counters first: a table without them would read as code that never ran.
	void *counters = region_claim(id, count * sizeof(double), env);
	int ok = counters && region_add(RECORD_UNIT, id, table.data, table.size);
	unlock(&addon_lock);
	if (ok) napi_create_external_arraybuffer(env, counters, count * sizeof(double), 0, 0, &buffer);
	return buffer;
}

// define([name, values])
static napi_value define(napi_env env, const napi_value *arguments) {
	thread_define(env, arguments[0]);
	return 0;
}

// deepen(sizes)
static napi_value deepen(napi_env env, const napi_value *arguments) {
	struct bytes sizes = bytes_of(env, arguments[0]);
	if (sizes.size == sizeof(struct stack_sizes)) thread_deepen(env, *(struct stack_sizes *)sizes.data);
	return 0;
}

// scaleInlining(factor)
static napi_value scale_inlining(napi_env env, const napi_value *arguments) {
	u32 factor = 0;
	napi_get_value_uint32(env, arguments[0], &factor);
	lock(&addon_lock);
	inlining_scale(factor);
	unlock(&addon_lock);
	return 0;
}

static napi_value dispatch(napi_env env, napi_callback_info call) {
	napi_value arguments[3];
	u64 count = sizeof arguments / sizeof *arguments;
	void *called;
	return napi_get_cb_info(env, call, &count, arguments, 0, &called) ? 0 : ((method *)called)(env, arguments);
}

void export(napi_env env, napi_value exports, const char *name, method *called) {
	napi_value function;
	if (!napi_create_function(env, name, (u64)-1, dispatch, called, &function)) napi_set_named_property(env, exports, name, function);
}

__attribute__((visibility("default"))) napi_value napi_register_module_v1(napi_env env, napi_value exports) {
	export(env, exports, "join", join);
	export(env, exports, "claim", claim);
	export(env, exports, "define", define);
	export(env, exports, "deepen", deepen);
	export(env, exports, "scaleInlining", scale_inlining);
	loading_export(env, exports);
	evals_export(env, exports);
	return exports;
}
