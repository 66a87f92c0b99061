/* One call or more from each group of functions. The argument `pause` pauses tracing around the receive's start. */
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Comm copy;
  MPI_Request request;
  MPI_Win win;
  int rank, out = 1, in[4], *base;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Wtime();
  if (argc > 1) MPI_Pcontrol(0);
  MPI_Comm_dup(MPI_COMM_SELF, &copy);
  MPI_Irecv(in, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &request);
  if (argc > 1) MPI_Pcontrol(1);
  MPI_Send(&out, 1, MPI_INT, 0, 6, copy);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(&out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_allocate(4, 4, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
  MPI_File_delete("absent", MPI_INFO_NULL);
  return MPI_Finalize();
}
