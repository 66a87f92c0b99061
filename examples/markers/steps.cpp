// Ranges that end with their scope.
#include <mpi.h>

#include <mpinvtx.hpp>

static void solve() {
  MPINVTX_RANGE("scf");
  for (int i = 1; i <= 3; i++) {
    MPINVTX_RANGE("step", i);
    double residual = 1.0 / i;
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    mpinvtx_counter("residual", residual);
  }
  mpinvtx_mark("converged");
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  solve();
  return MPI_Finalize();
}
