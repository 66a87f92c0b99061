/* Heat spreading along a rod that is divided among the ranks. */
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 100000, STEPS = 200 };

static double fields[2][CELLS + 2];

static void exchange_edges(double *field, int left, int right) {
  MPI_Request requests[4];
  MPI_Irecv(&field[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(&field[CELLS + 1], 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(&field[CELLS], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(&field[1], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
  int rank, size;
  double heat;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 1; i <= CELLS; i++) fields[0][i] = rank + 1;

  for (int step = 0; step < STEPS; step++) {
    double *old = fields[step % 2], *new = fields[1 - step % 2];
    exchange_edges(old, (rank + size - 1) % size, (rank + 1) % size);
    heat = 0;
    for (int i = 1; i <= CELLS; i++) heat += new[i] = (old[i - 1] + 2 * old[i] + old[i + 1]) / 4;
    MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("total heat %.0f\n", heat);
  return MPI_Finalize();
}
