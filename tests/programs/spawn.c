/* Starts a copy of itself and sends it a number. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Comm other;
  int value = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Send(&(int){7}, 1, MPI_INT, 0, 3, other);
  } else {
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, other, MPI_STATUS_IGNORE);
    printf("got %d\n", value);
  }
  MPI_Comm_disconnect(&other);
  return MPI_Finalize();
}
