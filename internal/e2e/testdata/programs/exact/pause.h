// A program for exact counts says "ready", reads a byte, works, says "ok", reads a byte, and prints
// what it computed. Its argument multiplies the work.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned long long u64;

static u64 work(int scale);

static void pause_after(const char *line) {
  char byte;
  if (write(1, line, strlen(line)) < 0 || read(0, &byte, 1) != 1) exit(1);
}

int main(int argc, char **argv) {
  if (argc < 2) return 0;
  pause_after("ready\n");
  u64 sum = work(atoi(argv[1]));
  pause_after("ok\n");
  printf("%llu\n", sum);
  return 0;
}
