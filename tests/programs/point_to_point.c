/* Sends, receives and probes on three ranks. In `reversed`, world ranks 0 and 2 have changed places. */
#include "expect.h"

static MPI_Comm reversed;
static int out[1000], in[1000], next, previous;

static void send_modes(void) {
  static char attached[4000];
  void *detached;
  int length;
  MPI_Request request;
  MPI_Buffer_attach(attached, sizeof attached);
  if (rank == 2) expect(MPI_Irecv(in, 4, MPI_INT, 2, 4, reversed, &request), "comm=reversed");
  expect(MPI_Barrier(world), "comm=world peer=none root=none tag=none");
  if (rank == 0) {
    expect(MPI_Send(out, 1, MPI_INT, 0, 1, reversed), "bytes=4 peer=2 tag=1 comm=reversed root=none");
    expect(MPI_Ssend(out, 2, MPI_INT, 0, 2, reversed), "bytes=8 peer=2 tag=2 comm=reversed");
    expect(MPI_Bsend(out, 3, MPI_INT, 0, 3, reversed), "bytes=12 peer=2 tag=3 comm=reversed");
    expect(MPI_Rsend(out, 4, MPI_INT, 0, 4, reversed), "bytes=16 peer=2 tag=4 comm=reversed");
    expect(MPI_Send(NULL, 0, MPI_INT, 2, 0, world), "peer=2 tag=0 comm=world");
  } else if (rank == 2) {
    for (int n = 1; n <= 3; n++)
      expect(MPI_Recv(in, n, MPI_INT, 2, n, reversed, MPI_STATUS_IGNORE), "bytes=%d peer=0 tag=%d comm=reversed", 4 * n, n);
    expect(MPI_Wait(&request, MPI_STATUS_IGNORE), "bytes=16 completed=16 peer=0 tag=4");
    expect(MPI_Recv(NULL, 0, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE), "peer=0 tag=0 comm=world");
  }
  expect(MPI_Buffer_detach(&detached, &length));
}

/* Each message is shorter than its buffer. */
static void wildcards(void) {
  MPI_Status status;
  MPI_Request request;
  int count;
  if (rank == 0)
    for (int n = 5; n <= 7; n++) expect(MPI_Send(out, n, MPI_INT, 0, 10 * n, reversed), "bytes=%d peer=2", 4 * n);
  if (rank != 2) return;
  expect(MPI_Recv(in, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, MPI_STATUS_IGNORE), "bytes=20 peer=0 tag=50");
  expect(MPI_Recv(in, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &status), "bytes=24 peer=0 tag=60");
  MPI_Get_count(&status, MPI_INT, &count);
  assert(status.MPI_SOURCE == 2 && status.MPI_TAG == 60 && count == 6 && in[5] == 5);
  expect(MPI_Irecv(in, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &request), "peer=none tag=none");
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE), "bytes=28 completed=28 peer=0 tag=70");
}

static void exchanges(void) {
  expect(MPI_Sendrecv(out, 10 + rank, MPI_INT, next, 1, in, 1000, MPI_INT, previous, 1, world, MPI_STATUS_IGNORE),
         "bytes=%d peer=%d tag=1 comm=world", 4 * (10 + (rank > previous ? rank : previous)), previous);
  expect(MPI_Sendrecv_replace(in, 3, MPI_DOUBLE, next, 2, previous, 2, world, MPI_STATUS_IGNORE), "bytes=24 tag=2");
  expect(MPI_Sendrecv(out, 2, MPI_INT, 0, 3, in, 9, MPI_INT, 0, 3, MPI_COMM_SELF, MPI_STATUS_IGNORE),
         "bytes=8 peer=%d tag=3 comm=self", rank);
#if MPI_VERSION >= 4
  MPI_Request request;
  expect(MPI_Isendrecv(out, 6, MPI_INT, next, 4, in, 6, MPI_INT, previous, 4, world, &request), "bytes=24 tag=4");
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE), "bytes=24 peer=%d", previous);
  expect(MPI_Isend_c(out, 7, MPI_INT, next, 5, world, &request), "bytes=28 peer=%d tag=5", next);
  expect(MPI_Recv_c(in, 1000, MPI_INT, previous, 5, world, MPI_STATUS_IGNORE), "bytes=28 peer=%d tag=5", previous);
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
#endif
}

static void null_process(void) {
  MPI_Request requests[2];
  expect(MPI_Send(out, 5, MPI_INT, MPI_PROC_NULL, 1, world), "peer=none");
  expect(MPI_Recv(in, 5, MPI_INT, MPI_PROC_NULL, 1, world, MPI_STATUS_IGNORE), "peer=none");
  expect(MPI_Isend(out, 5, MPI_INT, MPI_PROC_NULL, 1, world, &requests[0]), "peer=none");
  expect(MPI_Irecv(in, 5, MPI_INT, MPI_PROC_NULL, 1, world, &requests[1]), "peer=none");
  expect(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), "completed=0 peer=none");
  /* A shift along a line: the last rank only receives, and the first only sends. */
  expect(MPI_Sendrecv(out, rank == 2 ? 900 : 2, MPI_INT, rank == 2 ? MPI_PROC_NULL : next, 1, in, 1000, MPI_INT,
                      rank == 0 ? MPI_PROC_NULL : previous, 1, world, MPI_STATUS_IGNORE),
         "bytes=8");
}

static void probes(void) {
  MPI_Message message;
  MPI_Request request;
  int found;
  if (rank == 0)
    for (int n = 1; n <= 3; n++) expect(MPI_Send(out, n, MPI_INT, 0, n, reversed), "bytes=%d", 4 * n);
  if (rank != 2) return;
  expect(MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, MPI_STATUS_IGNORE), "peer=0 tag=1 comm=reversed");
  expect_polled(found, MPI_Iprobe(MPI_ANY_SOURCE, 1, reversed, &found, MPI_STATUS_IGNORE), "peer=0 tag=1");
  expect(MPI_Recv(in, 1, MPI_INT, 2, 1, reversed, MPI_STATUS_IGNORE), "bytes=4");
  expect(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &message, MPI_STATUS_IGNORE), "peer=0 tag=2");
  expect(MPI_Mrecv(in, 1000, MPI_INT, &message, MPI_STATUS_IGNORE), "bytes=8 peer=0 tag=2 comm=reversed");
  expect_polled(found, MPI_Improbe(2, MPI_ANY_TAG, reversed, &found, &message, MPI_STATUS_IGNORE), "peer=0 tag=3");
  expect(MPI_Imrecv(in, 1000, MPI_INT, &message, &request));
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE), "bytes=12 peer=0 tag=3");
  expect(MPI_Mprobe(MPI_PROC_NULL, 0, world, &message, MPI_STATUS_IGNORE), "peer=none");
  expect(MPI_Mrecv(in, 1000, MPI_INT, &message, MPI_STATUS_IGNORE), "peer=none");
}

/* The size of a type counts, not its extent; and a freed handle comes back with another meaning. */
static void reused_handles(void) {
  for (int n = 1; n <= 4; n++) {
    MPI_Datatype strided;
    MPI_Comm comm;
    MPI_Request requests[2];
    char label[16];
    snprintf(label, sizeof label, "rotated%d", n);
    MPI_Type_vector(n, 1, 3, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    expect(MPI_Comm_split(world, 0, (rank + n) % 3, &comm));
    expect(MPI_Irecv(in, 9, strided, MPI_ANY_SOURCE, n, comm, &requests[0]), "comm=%s", label);
    expect(MPI_Isend(out, 2, strided, (next + n) % 3, n, comm, &requests[1]), "bytes=%d peer=%d comm=%s", 8 * n, next, label);
    MPI_Type_free(&strided);
    expect(MPI_Comm_free(&comm));
    expect(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), "bytes=%d peer=%d tag=%d", 8 * n, previous, n);
    expect(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
  }
}

int main(void) {
  start(3);
  for (int i = 0; i < 1000; i++) out[i] = i;
  next = (rank + 1) % 3, previous = (rank + 2) % 3;
  reversed = reversed_world();
  send_modes();
  wildcards();
  exchanges();
  null_process();
  probes();
  reused_handles();
  return finish();
}
