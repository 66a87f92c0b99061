/* Reaches MPI through a frame that realigns the stack and varies in size, from two callers. */
#include <mpi.h>
#include <stddef.h>

__attribute__((noinline)) int own_sum(int n) {
  _Alignas(64) double aligned[8] = {1};
  double sums[n];
  MPI_Allreduce(aligned, sums, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sums[0];
}

__attribute__((noinline)) int density(int n) { return own_sum(n) + 1; }
__attribute__((noinline)) int forces(int n) { return own_sum(n) + 2; }

int main(void) {
  int total = 0;
  MPI_Init(NULL, NULL);
  for (int step = 1; step <= 200; step++) total += density(step) + (step % 4 ? 0 : forces(step));
  return MPI_Finalize() + (total == 0);
}
