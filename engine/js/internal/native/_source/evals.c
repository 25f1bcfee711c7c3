// Shows the loader each text that Node compiles through eval or a Function constructor.
// V8 asks its embedder about every one. Wrappers in JavaScript could not do this: they would
// make a direct eval indirect, and change the file against which import() resolves.

#include "addon.h"

#pragma GCC visibility push(default)
int napi_call_function(napi_env, napi_value receiver, napi_value function, u64 count, const napi_value *arguments, napi_value *);
int napi_typeof(napi_env, napi_value, int *type);
int pthread_key_create(u32 *key, void (*)(void *));
void *pthread_getspecific(u32 key);
int pthread_setspecific(u32 key, const void *);
#pragma GCC visibility pop

// v8::ModifyCodeGenerationFromStringsResult. A napi_value is a v8::Local.
struct verdict {
	_Bool allowed;
	napi_value replacement;
};
typedef struct verdict judge(void *context, napi_value source, _Bool code_like);

judge node_judge OF_V8("_ZN4node31ModifyCodeGenerationFromStringsEN2v85LocalINS0_7ContextEEENS1_INS0_5ValueEEEb");
void v8_set_judge(void *isolate, judge *) OF_V8(
    "_ZN2v87Isolate42SetModifyCodeGenerationFromStringsCallbackEPFNS_37ModifyCodeGenerationFromStringsResultENS_5LocalINS_7ContextEEENS2_INS_5ValueEEEbE");
napi_value v8_global_of(void *context) OF_V8("_ZN2v87Context6GlobalEv");

// Each thread has its watcher under the key.
static u32 key;
struct watcher {
	napi_env env;
	void *function;
};

static int is_string(napi_env env, napi_value value) {
	const int string = 4;
	int type;
	return !napi_typeof(env, value, &type) && type == string;
}

// The handles that this makes are in V8's own scope, which the replacement needs.
static struct verdict watch(void *context, napi_value source, _Bool code_like) {
	struct watcher *w = pthread_getspecific(key);
	napi_value replacement = 0, function, result;
	if (w && is_string(w->env, source) && !napi_get_reference_value(w->env, w->function, &function)) {
		napi_value arguments[2] = {source, v8_global_of(context)};
		if (napi_call_function(w->env, function, function, 2, arguments, &result))
			napi_get_and_clear_last_exception(w->env, &result); // the stack is full
		else if (is_string(w->env, result))
			replacement = result;
	}
	struct verdict verdict = node_judge(context, replacement ? replacement : source, code_like);
	if (!verdict.replacement) verdict.replacement = replacement;
	return verdict;
}

static void stop_watching(void *watcher) {
	pthread_setspecific(key, 0);
	free(watcher);
}

// watchEvals(function)
static napi_value watch_evals(napi_env env, const napi_value *arguments) {
	static int has_key;
	if (!node_judge || !v8_set_judge || !v8_global_of) return 0;
	lock(&addon_lock);
	has_key = has_key || !pthread_key_create(&key, 0);
	struct watcher *w = has_key ? calloc(1, sizeof *w) : 0;
	unlock(&addon_lock);
	if (!w || napi_create_reference(env, arguments[0], 1, &w->function) || napi_add_env_cleanup_hook(env, stop_watching, w)) {
		free(w);
		return 0;
	}
	w->env = env;
	pthread_setspecific(key, w);
	v8_set_judge(v8_current_isolate(), watch);
	return number(env, 1);
}

void evals_export(napi_env env, napi_value exports) { export(env, exports, "watchEvals", watch_evals); }
