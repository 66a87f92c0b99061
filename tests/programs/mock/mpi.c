/* It aborts on a handle that is not its own. -DVERSION="text" adds the PMPI_ names and some queries;
   without it, these are the stubs of a serial code. */
#include "mpi.h"
#include <assert.h>
#include <stdio.h>
#include <string.h>

static int initialized;

int MPI_Init(int *argc, char ***argv) {
  initialized = 1;
  return 0;
}

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  assert(type == MPI_INT && op == MPI_SUM && comm == MPI_COMM_WORLD);
  memcpy(in, out, count * sizeof(int));
  return 0;
}

int MPI_Finalize(void) { return 0; }

#ifdef VERSION
int MPI_Initialized(int *flag) {
  *flag = initialized;
  return 0;
}

int MPI_Comm_rank(MPI_Comm comm, int *rank) {
  assert(comm == MPI_COMM_WORLD);
  return *rank = 0;
}

int MPI_Get_library_version(char *text, int *length) {
  *length = sprintf(text, "%s", VERSION);
  return 0;
}

#define profiled(name) __typeof__(name) P##name __attribute__((alias(#name)))
profiled(MPI_Init);
profiled(MPI_Allreduce);
profiled(MPI_Finalize);
profiled(MPI_Initialized);
profiled(MPI_Comm_rank);
profiled(MPI_Get_library_version);
#endif
