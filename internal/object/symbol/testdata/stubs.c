// Calls through each kind of stub: a lazy one, one whose address is taken too, and an ifunc's.
#include <stdio.h>
#include <stdlib.h>

static int version(void) { return 0; }
static void *choose_a_version(void) { return version; }
int chosen(void) __attribute__((ifunc("choose_a_version")));

void *volatile taken;

int main(int argc, char **argv)
{
	taken = getenv;
	puts(getenv(argv[0]));
	return chosen();
}
