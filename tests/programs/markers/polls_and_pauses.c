/* What another tool should see of an MPI program. It ends MPI after the tool's own exit handler. */
#include <mpi.h>
#include <mpinvtx.h>
#include <stdlib.h>

static void finalize(void) { MPI_Finalize(); }

int main(int argc, char **argv) {
  int found;
  atexit(finalize);
  MPI_Init(&argc, &argv);
  mpinvtx_push("scf");
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 1000; i++) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  mpinvtx_pop();
  MPI_Pcontrol(0);
  MPI_Bcast(&found, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Pcontrol(1);
}
