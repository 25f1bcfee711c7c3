// Generates code and writes a perf map as Python or a JVM does, without the minutes that those
// take to install. It says "ready", and starts at the end of its input.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		for (volatile int i = 0; i < 200000; i++) {
		}
}

__attribute__((noinline)) void in_vm(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		for (volatile int i = 0; i < 200001; i++) {
		}
}

// sub $8, %rsp; call *%rdi; add $8, %rsp; ret
static const char python[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
// push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
static const char java[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";

static void write_map(void *code, int size, const char *name)
{
	char path[64];
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %x %s\n", (unsigned long)code, size, name);
	fclose(map);
}

int main(int argc, char **argv)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*enter)(void (*)(void)) = (void *)code;
	const char *mode = argv[1];
	if (strstr(mode, "old map"))
		write_map(code + 64, 8, "void Main.gone()");
	puts("ready");
	fflush(stdout);
	getchar();
	if (!strcmp(mode, "python")) {
		_PyEval_EvalFrameDefault();
	} else if (!strcmp(mode, "python -X perf")) {
		memcpy(code, python, sizeof python);
		write_map(code, sizeof python - 1, "py::Shop.total:/src/shop.py");
		enter(_PyEval_EvalFrameDefault);
	} else {
		memcpy(code, java, sizeof java);
		enter(in_vm);
		if (strstr(mode, "jcmd"))
			write_map(code, sizeof java - 1, "void Main.work()");
	}
	return 0;
}
