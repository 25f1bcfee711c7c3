// striker PID N MICROSECONDS BRANCHD [guard] kills branchd, and perhaps its guard, that long after the Nth pause of a process has begun.
// It prints the guard's pid, and whether that pause is still under way. Pauses are short, and branchd has real-time priority in them.
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_traced(int status) {
  char text[512] = {0};
  return pread(status, text, sizeof text - 1, 0) > 0 && !strstr(text, "TracerPid:\t0\n");
}

static int guard_of(const char *branchd) {
  char pattern[64];
  glob_t found = {0};
  int guard = 0;
  snprintf(pattern, sizeof pattern, "/proc/%s/task/*/children", branchd);
  glob(pattern, 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc && !guard; i++) {
    FILE *list = fopen(found.gl_pathv[i], "r");
    if (list) fscanf(list, "%d", &guard), fclose(list);
  }
  globfree(&found);
  return guard;
}

int main(int count, char **arguments) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%s/status", arguments[1]);
  int status = open(path, O_RDONLY), left = atoi(arguments[2]), guard;
  sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){2});
  // The guard starts once the plan is made, and the pauses follow.
  snprintf(path, sizeof path, "/proc/%s/exe", arguments[4]);
  while (!(guard = guard_of(arguments[4])) && !access(path, F_OK)) usleep(10000);
  for (int was = 0, seen = 0, quiet = 0; left > 0 && quiet < 3000 && !access(path, F_OK); quiet += seen, usleep(100)) {
    int is = is_traced(status);
    if (is && !was) left--, seen = 1, quiet = 0;
    was = is;
  }
  usleep(atoi(arguments[3]));
  printf("%d %s\n", guard, is_traced(status) ? "true" : "false");
  kill(atoi(arguments[4]), SIGKILL);
  if (count > 5 && guard) kill(guard, SIGKILL);
}
