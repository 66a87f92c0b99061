/* Runs a collective in each of its forms: blocking, non-blocking and persistent.
   With -DLARGE it takes the large-count forms, whose arrays have wider elements. */
#include "expect.h"

#ifdef LARGE
typedef MPI_Count Count;
typedef MPI_Aint Offset;
#define FORM(name) name##_c
#else
typedef int Count;
typedef int Offset;
#define FORM(name) name
#endif

#define UNPACK(...) __VA_ARGS__
/* One more level, so that `expect` sees the expanded name. */
#define expect_expanded(...) expect(__VA_ARGS__)

/* MPICH 4 and Intel MPI fail when a persistent scatter is started again. */
#if defined MPICH_NUMVERSION && MPICH_NUMVERSION < 50000000
#define STARTS 1
#else
#define STARTS 2
#endif

#if HAS_MPI_4_OPERATIONS
#define persistent_form(Name, arguments, ...) \
  expect_expanded(FORM(MPI_##Name##_init)(UNPACK arguments, MPI_INFO_NULL, &request)); \
  for (int repeat = 0; repeat < STARTS; repeat++) { \
    expect(MPI_Start(&request), __VA_ARGS__); \
    expect(MPI_Wait(&request, MPI_STATUS_IGNORE)); \
  } \
  MPI_Request_free(&request)
#else
#define persistent_form(...)
#endif

#define collective(Name, Iname, arguments, ...) \
  do { \
    MPI_Request request; \
    expect_expanded(FORM(MPI_##Name)(UNPACK arguments), __VA_ARGS__); \
    expect_expanded(FORM(MPI_##Iname)(UNPACK arguments, &request), __VA_ARGS__); \
    expect(MPI_Wait(&request, MPI_STATUS_IGNORE)); \
    persistent_form(Name, arguments, __VA_ARGS__); \
  } while (0)

/* For arguments that MPI ignores on this rank. Reading them would crash or raise an error. */
#define NO_TYPE MPI_DATATYPE_NULL
#define NO_ARRAY NULL
#define NO_COUNT 12345

static double out[300], in[300];
static const Offset at[] = {0, 40, 80};

static int max(int a, int b) { return a > b ? a : b; }
