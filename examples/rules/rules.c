// The example of docs/faster.md: a service that runs each request through a list of rules. It makes up
// its own requests. With a number it serves that many and prints their cost, and otherwise it goes on for ever.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RULES = 64, REQUESTS = 512 };
enum action { DENY, REDIRECT, LOG, COUNT };

struct request {
  char path[32];
  unsigned address, size, port;
};

struct rule {
  int (*matches)(const struct rule *, const struct request *);
  unsigned low, high, hits;
  const char *text;
  enum action action;
};

static int by_prefix(const struct rule *rule, const struct request *r) { return strncmp(r->path, rule->text, strlen(rule->text)) == 0; }
static int by_size(const struct rule *rule, const struct request *r) { return r->size > rule->high; }
static int by_port(const struct rule *rule, const struct request *r) { return r->port == rule->low; }
static int by_address(const struct rule *rule, const struct request *r) { return r->address - rule->low <= rule->high; }

static struct rule rules[RULES];
static struct request requests[REQUESTS];
static char last_logged[64];

static unsigned serve(struct request *r) {
  for (struct rule *rule = rules; rule < rules + RULES; rule++) {
    if (!rule->matches(rule, r)) continue;
    switch (rule->action) {
    case DENY: return 403;
    case REDIRECT: return 301;
    case LOG: snprintf(last_logged, sizeof last_logged, "%x %s", r->address, r->path); break;
    case COUNT: rule->hits++; break;
    }
  }
  return 200;
}

static void make_up(void) {
  for (int i = 0; i < RULES; i++) rules[i] = (struct rule){by_address, (unsigned)rand(), 1 << 20, 0, NULL, i % 4};
  rules[RULES - 3] = (struct rule){by_size, 0, 9990, 0, NULL, DENY};
  rules[RULES - 2] = (struct rule){by_port, 80, 0, 0, NULL, REDIRECT};
  rules[RULES - 1] = (struct rule){by_prefix, 0, 0, 0, "/admin", LOG};
  for (struct request *r = requests; r < requests + REQUESTS; r++) {
    *r = (struct request){"", (unsigned)rand(), rand() % 10000, rand() % 50 ? 443 : 80};
    snprintf(r->path, sizeof r->path, "/%s/%d", rand() % 200 ? "shop" : "admin", rand() % 1000);
  }
}

int main(int argc, char **argv) {
  unsigned long most = argc > 1 ? strtoul(argv[1], NULL, 10) : -1ul, allowed = 0;
  make_up();
  for (unsigned long n = 0; n < most; n++) allowed += serve(&requests[n % REQUESTS]) == 200;
  printf("%lu allowed, %.0f ns of CPU for each request\n", allowed, 1e9 * clock() / CLOCKS_PER_SEC / most);
}
