/* A loop that forgets its pop. */
#include <mpi.h>
#include <mpinvtx.h>

int main(void) {
  MPI_Init(NULL, NULL);
  for (int step = 0; step < 5000; step++) {
    mpinvtx_push("step");
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
