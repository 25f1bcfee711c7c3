// The globals that sites read. Each rewritten file has one: its counters while they
// are on, and undefined while they are off. The engines treat a global that was never
// assigned as a constant, and so compile away all sites that are off. That is why a
// switch deletes the global and defines it anew, which also discards that code.
//
// A switch can come between any two steps of the program, so it runs no JavaScript.
// That could meet a full stack, or swallow the request to terminate a script.

#include "addon.h"

struct global {
	void *name, *values; // references; a name is in an array, since a string can have none
	struct global *next;
};

// A realm is a global object or a vm context's, held weakly.
struct realm {
	void *object;
	struct global *globals;
	struct realm *next;
};

static int define(napi_env env, napi_value object, struct global *g, int on) {
	const int configurable = 4;
	struct napi_property property = {.attributes = configurable};
	napi_value holder;
	_Bool deleted;
	int failed = napi_get_reference_value(env, g->name, &holder) || napi_get_element(env, holder, 0, &property.name) ||
	             (on ? napi_get_reference_value(env, g->values, &property.value) : napi_get_undefined(env, &property.value)) ||
	             napi_delete_property(env, object, property.name, &deleted) || !deleted || napi_define_properties(env, object, 1, &property);
	if (failed) napi_get_and_clear_last_exception(env, &holder); // the program must not see it
	return !failed;
}

// forget unlinks a realm. With no env, the references are already gone.
static void forget(napi_env env, struct realm **link) {
	struct realm *r = *link;
	*link = r->next;
	for (struct global *g = r->globals, *next; g; g = next) {
		next = g->next;
		if (env) napi_delete_reference(env, g->name), napi_delete_reference(env, g->values);
		free(g);
	}
	if (env) napi_delete_reference(env, r->object);
	free(r);
}

// object_of returns 0 once the realm has been collected.
static napi_value object_of(napi_env env, struct realm *r) {
	napi_value object = 0;
	napi_get_reference_value(env, r->object, &object);
	return object;
}

static struct realm *find_or_add(napi_env env, struct realm **realms, napi_value object) {
	for (struct realm **link = realms; *link;) {
		napi_value other = object_of(env, *link);
		_Bool same = 0;
		if (!other)
			forget(env, link);
		else if (!napi_strict_equals(env, object, other, &same) && same)
			return *link;
		else
			link = &(*link)->next;
	}
	struct realm *r = calloc(1, sizeof *r);
	if (!r || napi_create_reference(env, object, 0, &r->object)) return free(r), (struct realm *)0;
	r->next = *realms;
	return *realms = r;
}

int realms_admit(napi_env env, struct realm **realms, napi_value object, napi_value name, napi_value values, int on) {
	struct realm *r = find_or_add(env, realms, object);
	struct global *g = r ? calloc(1, sizeof *g) : 0;
	if (!g || napi_create_reference(env, name, 1, &g->name) || napi_create_reference(env, values, 1, &g->values)) return free(g), 0;
	g->next = r->globals;
	r->globals = g;
	return define(env, object, g, on);
}

int realms_switch(napi_env env, struct realm *realms, int on) {
	int done = 1;
	for (struct realm *r = realms; r; r = r->next) {
		napi_value object = object_of(env, r);
		for (struct global *g = r->globals; object && g; g = g->next) done &= define(env, object, g, on);
	}
	return done;
}

void realms_free(struct realm **realms) {
	while (*realms) forget(0, realms);
}
