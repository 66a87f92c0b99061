/* A library whose own functions have the names of Fortran MPI routines, and with -DMAIN its user. */
#include <mpi.h>
#include <stdio.h>

double mpi_allreduce(double x);
long mpi_start_(long a, long b, long c, long d, long e, long f, long g);

#ifdef MAIN
int main(void) {
  MPI_Init(NULL, NULL);
  printf("%g %ld\n", mpi_allreduce(21), mpi_start_(1, 2, 3, 4, 5, 6, 7));
  return MPI_Finalize();
}
#else
double mpi_allreduce(double x) { return 2 * x; }
long mpi_start_(long a, long b, long c, long d, long e, long f, long g) { return a + b + c + d + e + f + g; }
#endif
