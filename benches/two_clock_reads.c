/* Preloaded, this adds to each call of the benchmark only two readings of the clock: the floor for any tracer. */
#include <mpi.h>
#include <stdint.h>

#ifdef __x86_64__
#define now() __builtin_ia32_rdtsc()
#else
static inline uint64_t now(void) {
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
#endif

static __thread __attribute__((tls_model("initial-exec"))) volatile uint64_t total;

#define TIMED(name, parameters, arguments) \
  int MPI_##name parameters { \
    uint64_t start = now(); \
    int code = PMPI_##name arguments; \
    total += now() - start; \
    return code; \
  }

#define MESSAGE int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm

TIMED(Send, (const void *data, MESSAGE), (data, count, type, peer, tag, comm))
TIMED(Recv, (void *data, MESSAGE, MPI_Status *status), (data, count, type, peer, tag, comm, status))
TIMED(Isend, (const void *data, MESSAGE, MPI_Request *request), (data, count, type, peer, tag, comm, request))
TIMED(Irecv, (void *data, MESSAGE, MPI_Request *request), (data, count, type, peer, tag, comm, request))
TIMED(Waitall, (int count, MPI_Request *requests, MPI_Status *statuses), (count, requests, statuses))
TIMED(Iprobe, (int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status), (peer, tag, comm, found, status))
TIMED(Test, (MPI_Request *request, int *done, MPI_Status *status), (request, done, status))
TIMED(Allreduce, (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
      (in, out, count, type, op, comm))
TIMED(Startall, (int count, MPI_Request *requests), (count, requests))
TIMED(Type_vector, (int count, int length, int stride, MPI_Datatype old, MPI_Datatype *type), (count, length, stride, old, type))
TIMED(Type_commit, (MPI_Datatype *type), (type))
TIMED(Type_free, (MPI_Datatype *type), (type))
TIMED(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *part), (comm, colour, key, part))
TIMED(Comm_free, (MPI_Comm *comm), (comm))

#define PIECES(side) const int *side##_counts, const int *side##_offsets, MPI_Datatype side##_type

TIMED(Alltoallv, (const void *out, PIECES(out), void *in, PIECES(in), MPI_Comm comm),
      (out, out_counts, out_offsets, out_type, in, in_counts, in_offsets, in_type, comm))
TIMED(Allgatherv, (const void *out, int count, MPI_Datatype type, void *in, PIECES(in), MPI_Comm comm),
      (out, count, type, in, in_counts, in_offsets, in_type, comm))

#define ACCESS int count, MPI_Datatype type, int peer, MPI_Aint offset, int peer_count, MPI_Datatype peer_type, MPI_Win window

TIMED(Put, (const void *data, ACCESS), (data, count, type, peer, offset, peer_count, peer_type, window))
TIMED(Get, (void *data, ACCESS), (data, count, type, peer, offset, peer_count, peer_type, window))
TIMED(Win_flush, (int peer, MPI_Win window), (peer, window))
TIMED(Win_fence, (int assertions, MPI_Win window), (assertions, window))
