// striker PID N MICROSECONDS VICTIM... kills the victims that long after the Nth pause of a process has begun,
// and says whether it is still under way. Pauses are short, and branchd has real-time priority in them.
#include <fcntl.h>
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

int main(int count, char **arguments) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%s/status", arguments[1]);
  int status = open(path, O_RDONLY), left = atoi(arguments[2]);
  sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){2});
  for (int was = 0, quiet = 0; left > 0 && quiet < 5000; quiet++, usleep(50)) {
    int is = is_traced(status);
    if (is && !was) left--, quiet = 0;
    was = is;
  }
  usleep(atoi(arguments[3]));
  puts(is_traced(status) ? "in a pause" : "between pauses");
  for (int i = 4; i < count; i++) kill(atoi(arguments[i]), SIGKILL);
}
