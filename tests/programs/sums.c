/* A hundred sums. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
  int one = 1, sum = 0;
  MPI_Init(NULL, NULL);
  for (int i = 0; i < 100; i++) MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("sum %d\n", sum);
  return MPI_Finalize();
}
