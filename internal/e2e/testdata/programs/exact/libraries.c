// Drives the system's libraries. It declares what it calls, so that their headers need not be installed.
#include "pause.h"

int compress2(void *, size_t *, const void *, size_t, int);
int uncompress(void *, size_t *, const void *, size_t);
int lzma_easy_buffer_encode(unsigned, int, void *, const void *, size_t, void *, size_t *, size_t);
int lzma_stream_buffer_decode(u64 *, unsigned, void *, const void *, size_t *, size_t, void *, size_t *, size_t);
size_t ZSTD_compress(void *, size_t, const void *, size_t, int);
size_t ZSTD_decompress(void *, size_t, const void *, size_t);
int BZ2_bzBuffToBuffCompress(void *, unsigned *, void *, unsigned, int, int, int);
int BZ2_bzBuffToBuffDecompress(void *, unsigned *, void *, unsigned, int, int);
void *XML_ParserCreate(const char *);
int XML_SetHashSalt(void *, unsigned long);
void XML_SetStartElementHandler(void *, void (*)(void *, const char *, const char **));
int XML_Parse(void *, const char *, int, int);
void XML_ParserFree(void *);
void *pcre2_compile_8(const char *, size_t, unsigned, int *, size_t *, void *);
void *pcre2_match_data_create_8(unsigned, void *);
int pcre2_match_8(void *, const char *, size_t, size_t, unsigned, void *, void *);
int sqlite3_open(const char *, void **);
int sqlite3_exec(void *, const char *, int (*)(void *, int, char **, char **), void *, char **);

static char text[1 << 16], packed[1 << 17], unpacked[1 << 16];
static size_t size;
static u64 sum;

static void require(int holds) {
  if (!holds) abort();
}

static void write_text(int words) {
  static const char *some[] = {"<jump taken='12'/>", "counter ", "<!-- edge -->", "&lt;call&gt; ", "4096 ", "return\n"};
  char *end = stpcpy(text, "<all>");
  for (unsigned n = 1; words-- > 0 && end < text + sizeof text - 64; n = n * 1103515245 + 12345) end = stpcpy(end, some[(n >> 16) % 6]);
  size = stpcpy(end, "</all>") - text;
}

static void unpacked_to(size_t length) {
  require(length == size && memcmp(text, unpacked, size) == 0);
  memset(unpacked, 0, size);
}

#ifdef z
static void drive(int scale) {
  size_t length = sizeof packed, back = sizeof unpacked;
  require(compress2(packed, &length, text, size, 6) == 0 && uncompress(unpacked, &back, packed, length) == 0);
  unpacked_to(back);
  sum += length;
}
#endif

#ifdef lzma
static void drive(int scale) {
  size_t length = 0, taken = 0, back = 0;
  u64 limit = -1;
  require(lzma_easy_buffer_encode(scale > 1 ? 4 : 0, 1, NULL, text, size, packed, &length, sizeof packed) == 0);
  require(lzma_stream_buffer_decode(&limit, 0, NULL, packed, &taken, length, unpacked, &back, sizeof unpacked) == 0);
  unpacked_to(back);
  sum += length;
}
#endif

#ifdef zstd
static void drive(int scale) {
  size_t length = ZSTD_compress(packed, sizeof packed, text, size, scale > 1 ? 9 : 3);
  unpacked_to(ZSTD_decompress(unpacked, sizeof unpacked, packed, length));
  sum += length;
}
#endif

#ifdef bz2
static void drive(int scale) {
  unsigned length = sizeof packed, back = sizeof unpacked;
  require(BZ2_bzBuffToBuffCompress(packed, &length, text, size, 1, 0, 0) == 0);
  require(BZ2_bzBuffToBuffDecompress(unpacked, &back, packed, length, 0, 0) == 0);
  unpacked_to(back);
  sum += length;
}
#endif

#ifdef expat
static void on_element(void *data, const char *name, const char **attributes) { sum += attributes[0] ? 3 : 1; }

static void drive(int scale) {
  void *parser = XML_ParserCreate(NULL);
  XML_SetHashSalt(parser, 1);
  XML_SetStartElementHandler(parser, on_element);
  require(XML_Parse(parser, text, size, 1) == 1);
  XML_ParserFree(parser);
}
#endif

#ifdef pcre2
static void drive(int scale) {
  int error;
  size_t at;
  void *pattern = pcre2_compile_8("(?:&\\w+;|\\d{2,}|c[a-z]+?r)\\s*(<|ret)[^>]*>$", -1, 0, &error, &at, NULL);
  require(pattern != NULL);
  sum += pcre2_match_8(pattern, text, size, 0, 0, pcre2_match_data_create_8(4, NULL), NULL);
}
#endif

#ifdef sqlite3
static int on_row(void *data, int columns, char **values, char **names) {
  sum = sum * 31 + atoi(values[0]);
  return 0;
}

static void drive(int scale) {
  void *db;
  require(sqlite3_open(":memory:", &db) == 0 && sqlite3_exec(db, "select 6*7", on_row, NULL, NULL) == 0);
  if (scale == 1) return;
  snprintf(text, sizeof text,
           "create table t(a integer primary key, b text); create index i on t(b);"
           "with recursive n(x) as (select 1 union all select x+1 from n where x < %d) insert into t select x, hex(x*x%%97) from n;"
           "select count(*) from t where b like '3%%' group by length(b) order by 1", scale);
  require(sqlite3_exec(db, text, on_row, NULL, NULL) == 0);
}
#endif

static u64 work(int scale) {
  write_text(10 * scale);
  drive(scale);
  return sum;
}
