/* Calls that fail, first with errors returned and then with a handler.
   It prints error classes, because MPICH's codes vary from run to run. */
#include <mpi.h>
#include <stdio.h>

static int handled;

static void count_errors(MPI_Comm *comm, int *code, ...) { handled++; }

#define show(call) \
  do { \
    int before = handled, class; \
    MPI_Error_class(call, &class); \
    printf("%d: class %d, handled %d\n", __LINE__, class, handled - before); \
  } while (0)

static void fail_with(MPI_Errhandler handler) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request = MPI_REQUEST_NULL;
  int out[4] = {0}, in[4];
  MPI_Comm_set_errhandler(world, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  show(MPI_Send(out, 1, MPI_INT, 99, 0, world));
  show(MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, world));
  show(MPI_Send(out, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
  show(MPI_Send(out, -1, MPI_INT, 0, 0, world));
  show(MPI_Isend(out, 1, MPI_INT, 0, -5, world, &request));
  show(MPI_Irecv(in, 1, MPI_INT, 99, 0, world, &request));
  show(MPI_Recv(in, 1, MPI_DATATYPE_NULL, 0, 0, world, MPI_STATUS_IGNORE));
  show(MPI_Bcast(in, 1, MPI_INT, 99, world));
  show(MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, world));
  show(MPI_Barrier(MPI_COMM_NULL));
  show(MPI_Comm_dup(MPI_COMM_NULL, &(MPI_Comm){MPI_COMM_NULL}));
  show(MPI_Comm_free(&(MPI_Comm){MPI_COMM_NULL}));
  show(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE));
  show(MPI_Wait(NULL, MPI_STATUS_IGNORE));
  show(MPI_Test(&request, NULL, MPI_STATUS_IGNORE));
}

int main(void) {
  MPI_Errhandler counting;
  int value = 1, sum;
  MPI_Init(NULL, NULL);
  MPI_Comm_create_errhandler(count_errors, &counting);
  fail_with(MPI_ERRORS_RETURN);
  fail_with(counting);
  MPI_Scan(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize();
}
