// The globals that sites read. Each rewritten file has one: its counters while they
// are on, and undefined while they are off. The engines treat a global that was never
// assigned as a constant, and so compile away all sites that are off. That is why a
// switch deletes the global and defines it anew, which also discards that code.
//
// A switch can come between any two steps of the program, so it runs no JavaScript.
// That could meet a full stack, or swallow the request to terminate a script.

#include "addon.h"

struct global {
	void *pair; // a reference to an array of its name and its counters
	struct global *next;
};

// define fails only where the global object is frozen. Any other refusal comes from a
// thread that is ending, and will run no more sites.
static int define(napi_env env, struct global *g, int on) {
	const int configurable = 4;
	struct napi_property property = {.attributes = configurable};
	napi_value object, pair;
	_Bool deleted;
	int ending = napi_get_global(env, &object) || napi_get_reference_value(env, g->pair, &pair) || napi_get_element(env, pair, 0, &property.name) ||
	             (on ? napi_get_element(env, pair, 1, &property.value) : napi_get_undefined(env, &property.value));
	if (ending) return 1;
	int failed = napi_delete_property(env, object, property.name, &deleted) || !deleted || napi_define_properties(env, object, 1, &property);
	if (failed) napi_get_and_clear_last_exception(env, &pair); // the program must not see it
	return !failed;
}

int globals_add(napi_env env, struct global **list, napi_value pair, int on) {
	struct global *g = calloc(1, sizeof *g);
	if (!g || napi_create_reference(env, pair, 1, &g->pair)) {
		free(g);
		return 0;
	}
	g->next = *list;
	*list = g;
	return define(env, g, on);
}

int globals_switch(napi_env env, struct global *list, int on) {
	int done = 1;
	for (struct global *g = list; g; g = g->next) done &= define(env, g, on);
	return done;
}

void globals_free(struct global **list) {
	for (struct global *g; (g = *list); free(g)) *list = g->next;
}
