/* Rank 1 sends messages that are too long, each followed by one that fits. Rank 0 prints what its receives return. */
#include <mpi.h>
#include <stdio.h>

enum { RECV, SENDRECV, MRECV, WAIT, WAITANY, WAITSOME, WAITALL, WAITALL_IGNORED, PERSISTENT, PERSISTENT_IGNORED, WAYS };

static void go_on(MPI_Comm *comm, int *code, ...) {}

static int receive(int way, MPI_Comm comm) {
  static int in, whole[2];
  int index, count;
  MPI_Status statuses[2];
  MPI_Message message;
  MPI_Request requests[2];
  if (way >= PERSISTENT) {
    MPI_Recv_init(&in, 1, MPI_INT, 1, 0, comm, &requests[0]);
    MPI_Start(&requests[0]);
  } else if (way >= WAIT) {
    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]);
  }
  MPI_Irecv(whole, 2, MPI_INT, 1, 1, comm, &requests[1]);
  /* The messages have then arrived. */
  MPI_Recv(NULL, 0, MPI_INT, 1, 2, comm, MPI_STATUS_IGNORE);
  if (way < WAITALL) MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  switch (way) {
    case RECV: return MPI_Recv(&in, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    case SENDRECV: return MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, &in, 1, MPI_INT, 1, 0, comm, statuses);
    case MRECV: return MPI_Mprobe(1, 0, comm, &message, statuses), MPI_Mrecv(&in, 1, MPI_INT, &message, statuses);
    case WAIT: return MPI_Wait(requests, MPI_STATUS_IGNORE);
    case WAITANY: return MPI_Waitany(1, requests, &index, MPI_STATUS_IGNORE);
    case WAITSOME: return MPI_Waitsome(1, requests, &count, &index, MPI_STATUSES_IGNORE);
  }
  /* The one that fits comes first, as MPICH leaves those after a failed one pending. */
  MPI_Request both[2] = {requests[1], requests[0]};
  return MPI_Waitall(2, both, way == WAITALL || way == PERSISTENT ? statuses : MPI_STATUSES_IGNORE);
}

int main(void) {
  int rank, class, out[4] = {0};
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Errhandler handlers[2] = {MPI_ERRORS_RETURN};
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_create_errhandler(go_on, &handlers[1]);
  for (int step = 0; step < 2 * WAYS; step++) {
    MPI_Comm_set_errhandler(world, handlers[step / WAYS]);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handlers[step / WAYS]);
    if (rank == 0) {
      MPI_Error_class(receive(step % WAYS, world), &class);
      printf("%d: class %d\n", step, class);
    } else {
      for (int tag = 0; tag < 3; tag++) MPI_Send(out, 4 - 2 * tag, MPI_INT, 0, tag, world);
    }
    MPI_Barrier(world);
  }
  return MPI_Finalize();
}
