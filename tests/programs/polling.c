/* Runs of failed polls, on one rank. */
#include <mpi.h>
#include <unistd.h>

#define world MPI_COMM_WORLD

int main(void) {
  MPI_Request request;
  MPI_Message message;
  int value = 0, incoming, flag, index;
  MPI_Init(NULL, NULL);
  MPI_Irecv(&incoming, 1, MPI_INT, 0, 1, world, &request);
  for (int i = 0; i < 10000000; i++) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  for (int i = 0; i < 100000; i++) MPI_Iprobe(0, 2, world, &flag, MPI_STATUS_IGNORE);
  for (int i = 0; i < 1001; i++) MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE);
  for (int i = 0; i < 1002; i++) MPI_Testsome(1, &request, &flag, &index, MPI_STATUSES_IGNORE);

  /* Another call ends a run, and so does a long pause. */
  for (int i = 0; i < 1003; i++) MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE);
  MPI_Barrier(world);
  for (int i = 0; i < 1004; i++) MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE);
  usleep(500000);
  for (int i = 0; i < 1005; i++) MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE);

  MPI_Send(&value, 1, MPI_INT, 0, 1, world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < 1006; i++) MPI_Improbe(0, 2, world, &flag, &message, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
