// Runs real C libraries on real input, and takes requests as ../workloads does. Its argument is the Go root.
// "stall 1 MS" spins for that long, and answers with the longest time that it did not run, and the sum of all over 200 µs.
#ifndef WITHOUT_PYTHON
#include <python3.11/Python.h>
#endif
#include <lzma.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>
#include <zstd.h>

enum { SIZE = 200 << 10, ROOM = 2 * SIZE };
static unsigned char prose[SIZE];
static __thread unsigned char packed[ROOM], unpacked[SIZE];

static long zlib(void) {
  uLongf size = ROOM, back = SIZE;
  compress2(packed, &size, prose, SIZE, 6);
  uncompress(unpacked, &back, packed, size);
  return size + back;
}

static long lzma(void) {
  size_t size = 0, in = 0, back = 0;
  uint64_t limit = UINT64_MAX;
  lzma_options_lzma options;
  lzma_lzma_preset(&options, 6);
  options.dict_size = 256 << 10; // or most time would go to page faults
  lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, NULL}};
  if (lzma_stream_buffer_encode(filters, LZMA_CHECK_CRC32, NULL, prose, SIZE / 2, packed, &size, ROOM) ||
      lzma_stream_buffer_decode(&limit, 0, NULL, packed, &in, size, unpacked, &back, SIZE))
    abort();
  return size + back;
}

static long zstd(void) {
  size_t size = ZSTD_compress(packed, ROOM, prose, SIZE, 3);
  size += ZSTD_decompress(unpacked, SIZE, packed, size);
  return size + ZSTD_compress(packed, ROOM, prose, SIZE, 7);
}

static int add_row(void *sum, int columns, char **values, char **names) {
  *(long *)sum += atol(values[0]);
  return 0;
}

static long sqlite(void) {
  sqlite3 *db;
  long sum = 0;
  sqlite3_open(":memory:", &db);
  if (sqlite3_exec(db,
                   "create table t(id integer primary key, k integer, word text); create index by_k on t(k);"
                   "with recursive n(i) as (select 1 union all select i + 1 from n where i < 4000) insert into t select i, i * 7919 % 1009, printf('w%d', i * 31 % 577) from n;"
                   "select count(*) from t a join t b on a.k = b.k where a.word like 'w1%'; select sum(k) from t group by word order by 1;"
                   "update t set k = k + 1 where id % 3 = 0; delete from t where k % 5 = 0; select count(distinct word) from t",
                   add_row, &sum, NULL))
    abort();
  sqlite3_close(db);
  return sum;
}

#ifndef WITHOUT_PYTHON
static const char script[] =
    "import collections, difflib, textwrap\n"
    "def work():\n"
    "    words = text.split()\n"
    "    common = collections.Counter(w.lower().strip('.,;') for w in words).most_common(50)\n"
    "    lines = textwrap.wrap(text[:20000], 60)\n"
    "    return len(lines) + common[9][1] + len(difflib.SequenceMatcher(None, words[:1500], words[700:2200]).get_opcodes())\n";
static PyObject *python_work;

static void start_python(void) {
  Py_InitializeEx(0);
  PyObject *globals = PyModule_GetDict(PyImport_AddModule("__main__"));
  PyDict_SetItemString(globals, "text", PyUnicode_DecodeLatin1((char *)prose, SIZE / 4, NULL));
  PyRun_SimpleString(script);
  python_work = PyDict_GetItemString(globals, "work");
  PyEval_SaveThread();
}

static long python3(void) {
  PyGILState_STATE state = PyGILState_Ensure();
  long answer = PyLong_AsLong(PyObject_CallNoArgs(python_work));
  PyGILState_Release(state);
  return answer;
}
#else
static void start_python(void) {}
static long python3(void) { abort(); }
#endif

static long now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

static void stall(long milliseconds) {
  long longest = 0, sum = 0;
  for (long last = now(CLOCK_MONOTONIC), end = last + milliseconds * 1000000, next; last < end; last = next) {
    next = now(CLOCK_MONOTONIC);
    if (next - last > longest) longest = next - last;
    if (next - last > 200000) sum += next - last;
  }
  printf("%ld %ld\n", longest, sum);
}

static long (*work)(void);
static long rounds;
static _Atomic long checksum;

static void *repeat(void *unused) {
  for (long i = 0; i < rounds; i++) checksum += work();
  return NULL;
}

int main(int count, char **arguments) {
  char name[4096];
  snprintf(name, sizeof name, "%s/src/testdata/Isaac.Newton-Opticks.txt", arguments[1]);
  if (fread(prose, 1, SIZE, fopen(name, "r")) != SIZE) abort();
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); // which takes a lock
  start_python();
  for (int threads; scanf("%15s %d %ld", name, &threads, &rounds) == 3; fflush(stdout)) {
    if (!strcmp(name, "stall")) {
      stall(rounds);
      continue;
    }
    work = !strcmp(name, "zlib") ? zlib : !strcmp(name, "lzma") ? lzma : !strcmp(name, "zstd") ? zstd : !strcmp(name, "sqlite") ? sqlite : python3;
    pthread_t workers[threads];
    long start = now(CLOCK_PROCESS_CPUTIME_ID);
    checksum = 0;
    for (int i = 0; i < threads; i++) pthread_create(&workers[i], NULL, repeat, NULL);
    for (int i = 0; i < threads; i++) pthread_join(workers[i], NULL);
    printf("%ld %ld\n", now(CLOCK_PROCESS_CPUTIME_ID) - start, checksum);
  }
}
