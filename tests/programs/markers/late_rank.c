/* Rank 1 is still inside "scf" long after rank 0 has left it. */
#include <mpi.h>
#include <mpinvtx.h>
#include <unistd.h>

int main(void) {
  int rank, value = 1;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  mpinvtx_push("scf");
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 3000; i++) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_SELF);
  MPI_Barrier(MPI_COMM_WORLD);
  sleep(rank);
  mpinvtx_pop();
  return MPI_Finalize();
}
