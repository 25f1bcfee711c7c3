// Sorts numbers for each line of its input, and answers as ../workloads does.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
	enum { COUNT = 100000 };
	static int numbers[COUNT];
	char line[256];
	while (fgets(line, sizeof line, stdin)) {
		clock_t start = clock();
		for (int i = 0; i < COUNT; i++) numbers[i] = rand() % COUNT;
		qsort(numbers, COUNT, sizeof *numbers, compare);
		printf("%ld %d\n", (long)(clock() - start) * (1000000000 / CLOCKS_PER_SEC), numbers[COUNT / 2]);
		fflush(stdout);
	}
}
