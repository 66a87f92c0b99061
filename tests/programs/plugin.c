/* A library that calls MPI, and starts it if nobody has. */
#include <mpi.h>
#include <stddef.h>

static void start_mpi(void) {
  int started;
  MPI_Initialized(&started);
  if (!started) MPI_Init(NULL, NULL);
}

__attribute__((constructor)) static void on_load(void) {
  start_mpi();
  MPI_Barrier(MPI_COMM_WORLD);
}

/* A pointer in data is bound by another kind of relocation than a call. */
int (*volatile broadcast)(void *, int, MPI_Datatype, int, MPI_Comm) = MPI_Bcast;

int work(void) {
  int one = 1, sum = 0;
  for (int i = 0; i < 100; i++) MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  broadcast(&sum, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return sum;
}

int stop(void) { return MPI_Finalize(); }
