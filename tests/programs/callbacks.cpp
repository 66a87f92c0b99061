// MPI calls from inside callbacks, and error handlers that never return.
#include <csetjmp>
#include <cstdio>
#include <mpi.h>
#include <stdexcept>

static std::jmp_buf escape;

static void throwing(MPI_Comm *, int *, ...) { throw std::runtime_error("thrown"); }

static void jumping(MPI_Comm *, int *, ...) { std::longjmp(escape, 1); }

static void send_to_nobody() { MPI_Send(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD); }

static void add(void *in, void *inout, int *, MPI_Datatype *type) {
  int size;
  MPI_Type_size(*type, &size);
  *static_cast<int *>(inout) += *static_cast<int *>(in) * size / sizeof(int);
}

static int at_finalize(MPI_Comm, int, void *, void *) {
  int value = 5;
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  // MPICH leaves stdout unbuffered, and the two writes of puts would mix with the other rank's.
  std::fputs("destructor ran\n", stdout);
  return MPI_SUCCESS;
}

static void fail_with(MPI_Comm_errhandler_function *function) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(function, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  MPI_Ssend(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD);
}

int main() {
  MPI_Op op;
  int key, one = 1, sum;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);

  MPI_Op_create(add, 1, &op);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
  std::printf("sum %d\n", sum);
  MPI_Op_free(&op);

  // More often than any stack of open calls is deep.
  static int caught, jumped;
  for (int i = 0; i < 300; i++) {
    try {
      fail_with(throwing);
    } catch (const std::runtime_error &) {
      caught++;
    }
    send_to_nobody();
    if (setjmp(escape) == 0)
      fail_with(jumping);
    else
      jumped++;
    send_to_nobody();
  }
  std::printf("caught %d, jumped %d\n", caught, jumped);
  return MPI_Finalize();
}
