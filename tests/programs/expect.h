/* Lets a program say, beside each MPI call, what the range of that call must show.

     expect(MPI_Send(data, 3, MPI_INT, 1, 7, world), "bytes=12 peer=1 tag=7 comm=world");

   `bytes` is 0 unless given; other fields are checked where given, and `peer=none` demands absence.
   `comm` is a label: one label means one id on all ranks, and different labels mean different ids.
   Each rank writes its list to the file expected.RANK, which expectations.py compares with the report. */
#include <assert.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define world MPI_COMM_WORLD
/* Open MPI 5 calls itself MPI 3.1, but has persistent collectives, partitions and sessions. */
#define HAS_MPI_4_OPERATIONS (MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5)

static int rank, size;
static FILE *expected;
static int pause_in_microseconds;

static void note(int line, const char *call, long calls, const char *format, ...) {
  va_list values;
  va_start(values, format);
  fprintf(expected, "%d\t%s\t%ld\t", line, call, calls);
  vfprintf(expected, format, values);
  fputc('\n', expected);
  va_end(values);
  if (pause_in_microseconds) usleep(pause_in_microseconds);
}

#define expect(call, ...) \
  do { \
    int code = call; \
    assert(code == MPI_SUCCESS); \
    note(__LINE__, #call, 1, " " __VA_ARGS__); \
  } while (0)

/* Repeats a poll until it sets `flag`. The fields are those of the last, successful call. */
#define expect_polled(flag, call, ...) \
  do { \
    long calls = 0; \
    for (flag = 0; !flag; calls++) call; \
    note(__LINE__, #call, calls, " " __VA_ARGS__); \
  } while (0)

static void open_expectations(void) {
  char name[32];
  snprintf(name, sizeof name, "expected.%d", rank);
  expected = fopen(name, "w");
  assert(expected);
  setlinebuf(expected);
  if (getenv("PAUSE_BETWEEN_CALLS")) pause_in_microseconds = atoi(getenv("PAUSE_BETWEEN_CALLS"));
}

static void start(int ranks) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  assert(size == ranks);
  open_expectations();
  note(__LINE__, "MPI_Init", 1, "");
}

static int finish(void) {
  expect(MPI_Finalize());
  return fclose(expected);
}

/* All ranks in reverse order, so that a rank in it differs from the world rank. */
static MPI_Comm reversed_world(void) {
  MPI_Comm comm;
  expect(MPI_Comm_split(world, 0, -rank, &comm));
  return comm;
}
