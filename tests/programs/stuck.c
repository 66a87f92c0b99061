/* Hangs on three ranks in the way that its argument names. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define is(word) (strcmp(argv[1], word) == 0)
#define world MPI_COMM_WORLD

int main(int argc, char **argv) {
  int rank, value = 0, values[2];
  MPI_Request requests[2];
  MPI_Comm copy;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_dup(world, &copy);
  int next = (rank + 1) % 3;

  if (is("ring")) MPI_Recv(&value, 1, MPI_INT, next, 7, world, MPI_STATUS_IGNORE);
  if (is("sends")) MPI_Ssend(&value, 1, MPI_INT, next, 7, world);
  if (is("requests")) {
    MPI_Irecv(&value, 1, MPI_INT, next, 7, world, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  }
  if (is("barrier") && rank < 2) MPI_Barrier(copy);
  if (is("barrier")) MPI_Probe(0, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);

  /* No deadlock: rank 0 already has the message of rank 1, and rank 2 is only slow. */
  if (rank == 0) {
    for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 7, world, &requests[i]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  } else if (rank == 1) {
    MPI_Send(&value, 1, MPI_INT, 0, 7, world);
    MPI_Recv(&value, 1, MPI_INT, 0, 8, world, MPI_STATUS_IGNORE);
  }
  for (;;) pause();
}
