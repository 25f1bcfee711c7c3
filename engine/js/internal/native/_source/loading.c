// The loader's input and output. A program can replace any function of its runtime, down
// to the bindings beneath fs, so these use none. Package server defines the messages.

#include "addon.h"

#pragma GCC visibility push(default)
int napi_create_buffer_copy(napi_env, u64 size, const void *content, void **copy, napi_value *);
int napi_create_object(napi_env, napi_value *);
int napi_get_value_string_utf8(napi_env, napi_value, char *to, u64 room, u64 *size);
#pragma GCC visibility pop

enum { INTERRUPTED = -4 };

// text_of gives a string as UTF-8 with a NUL after it, for the caller to free. Its data is 0 if that fails.
static struct bytes text_of(napi_env env, napi_value string) {
	struct bytes text = {0, 0};
	if (napi_get_value_string_utf8(env, string, 0, 0, &text.size) || !(text.data = calloc(1, text.size + 1))) return (struct bytes){0, 0};
	napi_get_value_string_utf8(env, string, text.data, text.size + 1, &text.size);
	return text;
}

static u32 integer_of(napi_env env, napi_value value) {
	u32 n = -1;
	napi_get_value_uint32(env, value, &n);
	return n;
}

static int read_all(int descriptor, void *to, u64 size) {
	for (u64 done = 0; done < size;) {
		long n = SYSCALL(read, descriptor, (u8 *)to + done, size - done);
		if (n <= 0 && n != INTERRUPTED) return 0;
		if (n > 0) done += n;
	}
	return 1;
}

// A plain write to a rewriter that has ended would raise SIGPIPE.
static int send_all(int socket, const void *from, u64 size) {
	const int no_signal = 0x4000;
	for (u64 done = 0; done < size;) {
		long n = SYSCALL(sendto, socket, (const u8 *)from + done, size - done, no_signal);
		if (n < 0 && n != INTERRUPTED) return 0;
		if (n > 0) done += n;
	}
	return 1;
}

static napi_value read_message(napi_env env, int descriptor) {
	u32 lengths[3];
	if (!read_all(descriptor, lengths, sizeof lengths)) return 0;
	u64 size = (u64)lengths[0] + lengths[1] + lengths[2];
	char *data = calloc(1, size + 1);
	const int enumerable = 2;
	struct napi_property part = {.attributes = enumerable};
	napi_value message;
	int failed = !data || !read_all(descriptor, data, size) || napi_create_object(env, &message);
	part.utf8_name = "header";
	failed = failed || napi_create_string_utf8(env, data, lengths[0], &part.value) || napi_define_properties(env, message, 1, &part);
	part.utf8_name = "table";
	failed = failed || napi_create_buffer_copy(env, lengths[1], data + lengths[0], 0, &part.value) || napi_define_properties(env, message, 1, &part);
	part.utf8_name = "code";
	failed = failed || napi_create_string_utf8(env, data + size - lengths[2], lengths[2], &part.value) || napi_define_properties(env, message, 1, &part);
	free(data);
	return failed ? 0 : message;
}

// load(path). A folder in /tmp can be cleared away while a service runs, and then be made by another user.
static napi_value load(napi_env env, const napi_value *arguments) {
	const int read_only_close_on_exec = 02000000, no_wait = 04000;
	struct bytes path = text_of(env, arguments[0]);
	long file = SYSCALL(openat, HERE, path.data, read_only_close_on_exec | NO_FOLLOW | no_wait);
	free(path.data);
	if (file < 0) return 0;
	struct status s;
	napi_value message = SYSCALL(fstat, file, &s) == 0 && s.owner == SYSCALL(geteuid, 0) ? read_message(env, file) : 0;
	SYSCALL(close, file);
	return message;
}

// owner(path)
static napi_value owner(napi_env env, const napi_value *arguments) {
	struct bytes path = text_of(env, arguments[0]);
	struct status s;
	const int of_link_itself = 0x100;
	long failed = SYSCALL(newfstatat, HERE, path.data, &s, of_link_itself);
	free(path.data);
	return failed ? 0 : number(env, s.owner);
}

static char *put_digits_before(char *end, u64 n) {
	do *--end = '0' + n % 10;
	while (n /= 10);
	return end;
}

// stamp(path)
static napi_value stamp(napi_env env, const napi_value *arguments) {
	napi_value result = 0;
	struct bytes path = text_of(env, arguments[0]);
	struct status s;
	char digits[48], *end = digits + sizeof digits, *start = end;
	if (SYSCALL(newfstatat, HERE, path.data, &s) == 0) {
		start = put_digits_before(end, s.changed_seconds * 1000000000 + s.changed_nanoseconds);
		*--start = ' ';
		start = put_digits_before(start, s.size);
	}
	free(path.data);
	napi_create_string_utf8(env, start, end - start, &result);
	return result;
}

// A link is our end of a socket. The inode shows whether the program has closed
// the descriptor, whose number may by now be that of a file of its own.
struct link {
	u64 socket, inode;
};

static int is_open(struct link *link) { return link->inode && inode_of(link->socket) == link->inode; }

static void hang_up(struct link *link) {
	if (is_open(link)) SYSCALL(close, link->socket);
	link->inode = 0;
}

static struct link *link_of(napi_env env, napi_value buffer) {
	struct bytes b = bytes_of(env, buffer);
	return b.size == sizeof(struct link) ? b.data : 0;
}

// connect(link, seconds)
static napi_value connect_link(napi_env env, const napi_value *arguments) {
	const int af_unix = 1, stream_cloexec = 1 | 02000000, sol_socket = 1, receive_timeout = 20, send_timeout = 21;
	struct link *link = link_of(env, arguments[0]);
	int pair[2];
	if (!link) return 0;
	hang_up(link);
	if (SYSCALL(socketpair, af_unix, stream_cloexec, 0, pair)) return 0;
	u64 timeout[2] = {integer_of(env, arguments[1]), 0};
	SYSCALL(setsockopt, pair[0], sol_socket, receive_timeout, timeout, sizeof timeout);
	SYSCALL(setsockopt, pair[0], sol_socket, send_timeout, timeout, sizeof timeout);
	*link = (struct link){pair[0], inode_of(pair[0])};
	return number(env, pair[1]);
}

// close(descriptor)
static napi_value close_descriptor(napi_env env, const napi_value *arguments) {
	SYSCALL(close, integer_of(env, arguments[0]));
	return 0;
}

// ask(link, header, code). No JavaScript runs between request and answer, and
// a failure hangs up, so no answer is ever left for the next request to find.
static napi_value ask(napi_env env, const napi_value *arguments) {
	napi_value answer = 0;
	struct link *link = link_of(env, arguments[0]);
	if (!link || !is_open(link)) return 0;
	struct bytes header = text_of(env, arguments[1]), code = text_of(env, arguments[2]);
	u32 lengths[3] = {header.size, 0, code.size};
	if (header.data && code.data && send_all(link->socket, lengths, sizeof lengths) && send_all(link->socket, header.data, header.size) &&
	    send_all(link->socket, code.data, code.size))
		answer = read_message(env, link->socket);
	free(header.data);
	free(code.data);
	if (!answer) hang_up(link);
	return answer;
}

// id_for is FNV-1a, twice over with different primes.
static struct id id_for(struct bytes text) {
	struct id id = {0xcbf29ce484222325, text.size};
	for (u64 i = 0; i < text.size; i++) {
		u8 byte = ((u8 *)text.data)[i];
		id = (struct id){(id.low ^ byte) * 0x100000001b3, (id.high ^ id.high >> 29 ^ byte) * 0x9e3779b97f4a7c15};
	}
	return id;
}

// note(kind, text)
static napi_value note(napi_env env, const napi_value *arguments) {
	u32 kind = integer_of(env, arguments[0]);
	struct bytes text = text_of(env, arguments[1]);
	if (!text.data) return 0;
	struct id id = id_for(text);
	lock(&addon_lock);
	u64 before = head->used;
	region_add(kind, id, text.data, text.size);
	u64 taken = head->used - before;
	unlock(&addon_lock);
	free(text.data);
	return number(env, taken);
}

// split makes an array like argv of strings that each end in a NUL.
static char **split(struct bytes strings) {
	char **list = calloc(strings.size + 1, sizeof *list), **next = list, *text = strings.data;
	for (u64 i = 0; list && i < strings.size; i++)
		if (i == 0 || !text[i - 1]) *next++ = text + i;
	return list;
}

// restart(arguments, environment, descriptors)
static napi_value restart(napi_env env, const napi_value *arguments) {
	const int set_flags = 2, close_on_exec = 1;
	char **words = split(bytes_of(env, arguments[0])), **variables = split(bytes_of(env, arguments[1]));
	struct bytes kept = bytes_of(env, arguments[2]);
	for (u64 i = 0; i < kept.size / sizeof(int); i++) SYSCALL(fcntl, ((int *)kept.data)[i], set_flags, 0);
	if (words && variables) SYSCALL(execve, words[0], words + 1, variables);
	for (u64 i = 0; i < kept.size / sizeof(int); i++) SYSCALL(fcntl, ((int *)kept.data)[i], set_flags, close_on_exec);
	free(words);
	free(variables);
	return 0;
}

void loading_export(napi_env env, napi_value exports) {
	export(env, exports, "load", load);
	export(env, exports, "owner", owner);
	export(env, exports, "stamp", stamp);
	export(env, exports, "connect", connect_link);
	export(env, exports, "close", close_descriptor);
	export(env, exports, "ask", ask);
	export(env, exports, "note", note);
	export(env, exports, "restart", restart);
}
