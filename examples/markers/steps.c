/* Ranges around MPI calls, with the step as their number, and a counter. */
#include <mpi.h>
#include <mpinvtx.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  mpinvtx_name step = mpinvtx_register("step", 0x3366cc);

  mpinvtx_push("scf");
  for (int i = 1; i <= 3; i++) {
    mpinvtx_push_registered(step, i);
    double residual = 1.0 / i;
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    mpinvtx_counter("residual", residual);
    mpinvtx_pop();
  }
  mpinvtx_mark("converged");
  mpinvtx_pop();
  return MPI_Finalize();
}
