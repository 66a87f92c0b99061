/* Every way to start and complete a request, on two ranks. Each message must count once. */
#include "expect.h"

enum { MANY = 300 };
static int out[1000], in[MANY][8], other;

static void send(int count, int tag) {
  expect(MPI_Send(out, count, MPI_INT, other, tag, world), "bytes=%d peer=%d tag=%d", 4 * count, other, tag);
}

/* Leaves a receive of `count` ints in the middle of three requests. The other two are null. */
static MPI_Request *incoming(int count) {
  static MPI_Request requests[3];
  requests[0] = requests[2] = MPI_REQUEST_NULL;
  expect(MPI_Irecv(in, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &requests[1]));
  send(count, count);
  return requests;
}

static void completions(void) {
  int done, index, indices[3];
  MPI_Status statuses[3];
  MPI_Request *r = incoming(1);
  expect(MPI_Waitany(3, r, &index, MPI_STATUS_IGNORE), "bytes=4 completed=4 peer=%d tag=1", other);
  assert(index == 1);
  incoming(2);
  expect(MPI_Waitsome(3, r, &done, indices, MPI_STATUSES_IGNORE), "bytes=8 completed=8");
  incoming(3);
  expect(MPI_Waitall(3, r, statuses), "bytes=12 completed=12");
  assert(statuses[1].MPI_TAG == 3);
  incoming(4);
  expect_polled(done, MPI_Test(&r[1], &done, MPI_STATUS_IGNORE), "bytes=16 completed=16 peer=%d tag=4", other);
  incoming(5);
  expect_polled(done, MPI_Testany(3, r, &index, &done, MPI_STATUS_IGNORE), "bytes=20 completed=20");
  incoming(6);
  expect_polled(done, MPI_Testsome(3, r, &done, indices, statuses), "bytes=24 completed=24");
  assert(indices[0] == 1 && statuses[0].MPI_TAG == 6);
  incoming(7);
  expect_polled(done, MPI_Testall(3, r, &done, MPI_STATUSES_IGNORE), "bytes=28 completed=28");

  /* Looking at a request does not complete it. */
  incoming(8);
  expect_polled(done, MPI_Request_get_status(r[1], &done, MPI_STATUS_IGNORE));
  expect(MPI_Wait(&r[1], MPI_STATUS_IGNORE), "bytes=32");

  expect(MPI_Wait(&r[1], MPI_STATUS_IGNORE), "completed=0 peer=none");
  expect(MPI_Waitany(3, r, &index, MPI_STATUS_IGNORE), "completed=0");
  expect(MPI_Waitsome(3, r, &done, indices, MPI_STATUSES_IGNORE), "completed=0");
  assert(index == MPI_UNDEFINED && done == MPI_UNDEFINED);
  expect(MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE), "completed=0");
}

/* A synchronous send cannot finish before its receive is posted, so it is the wait that completes it. */
static void completed_sends(void) {
  MPI_Request requests[2];
  expect(MPI_Issend(out, 10 + rank, MPI_INT, other, 1, world, &requests[0]), "bytes=%d peer=%d", 4 * (10 + rank), other);
  expect(MPI_Barrier(world));
  expect(MPI_Irecv(in, 1000, MPI_INT, other, 1, world, &requests[1]));
  expect(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), "bytes=%d completed=84", 4 * (10 + other));
}

/* Small sends finish at once, and MPIs give them all one handle. */
static void many_at_once(void) {
  MPI_Request requests[2 * MANY];
  int bytes = 0;
  for (int i = 0; i < MANY; i++) {
    expect(MPI_Irecv(in[i], 8, MPI_INT, other, i, world, &requests[i]));
    expect(MPI_Isend(out, i % 8, MPI_INT, other, i, world, &requests[MANY + i]), "bytes=%d tag=%d", 4 * (i % 8), i);
    bytes += 4 * (i % 8);
  }
  expect(MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE), "bytes=%d", bytes);
}

static void persistent(void) {
  MPI_Request requests[2];
  expect(MPI_Recv_init(in, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &requests[0]));
  expect(MPI_Send_init(out, 6, MPI_INT, other, 9, world, &requests[1]));
  expect(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), "completed=0");
  for (int i = 0; i < 5; i++) {
    expect(MPI_Start(&requests[0]));
    expect(MPI_Start(&requests[1]), "bytes=24 peer=%d tag=9 comm=world", other);
    expect(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), "bytes=24 peer=%d tag=9", other);
    expect(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    expect(MPI_Startall(2, requests), "bytes=24");
    expect(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), "bytes=24");
  }
  expect(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), "completed=0");
  expect(MPI_Request_free(&requests[0]));
  expect(MPI_Request_free(&requests[1]));
}

/* Open MPI gives a buffered send a new handle when it is started before its last message has gone. */
static void replaced_at_start(void) {
  enum { INTS = 20000, STARTS = 3 };
  static int data[INTS], room[STARTS * (INTS + 1000)];
  MPI_Request request;
  int size;
  void *detached;
  PMPI_Buffer_attach(room, sizeof room);
  expect(MPI_Bsend_init(data, INTS, MPI_INT, other, 4, world, &request));
  for (int i = 0; i < STARTS; i++) {
    expect(MPI_Start(&request), "bytes=%d peer=%d", 4 * INTS, other);
    expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  for (int i = 0; i < STARTS; i++)
    expect(MPI_Recv(data, INTS, MPI_INT, other, 4, world, MPI_STATUS_IGNORE), "bytes=%d", 4 * INTS);
  expect(MPI_Request_free(&request));
  PMPI_Buffer_detach(&detached, &size);
}

static void partitioned(void) {
#if HAS_MPI_4_OPERATIONS
  MPI_Request request;
  if (rank == 0) expect(MPI_Psend_init(out, 4, 5, MPI_INT, 1, 3, world, MPI_INFO_NULL, &request));
  if (rank == 1) expect(MPI_Precv_init(in, 4, 5, MPI_INT, 0, 3, world, MPI_INFO_NULL, &request));
  for (int i = 0; i < 10; i++) {
    if (rank == 0) {
      expect(MPI_Start(&request), "bytes=80 peer=1 tag=3");
      expect(MPI_Pready(0, request));
      expect(MPI_Pready_range(1, 3, request));
      expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else {
      expect(MPI_Start(&request));
      expect(MPI_Wait(&request, MPI_STATUS_IGNORE), "bytes=80 peer=0 tag=3");
    }
  }
  expect(MPI_Request_free(&request));
#endif
}

static void cancelled_and_freed(void) {
  MPI_Request request;
  MPI_Status status;
  int cancelled;
  for (int ignored = 0; ignored < 2; ignored++) {
    expect(MPI_Irecv(in, 50, MPI_INT, other, 77, world, &request));
    MPI_Cancel(&request);
    expect(MPI_Wait(&request, ignored ? MPI_STATUS_IGNORE : &status), "completed=0");
  }
  MPI_Test_cancelled(&status, &cancelled);
  assert(cancelled);

  expect(MPI_Issend(out, 3, MPI_INT, other, 5, world, &request), "bytes=12");
  expect(MPI_Request_free(&request));
  expect(MPI_Recv(in, 3, MPI_INT, other, 5, world, MPI_STATUS_IGNORE), "bytes=12");
  /* This one is likely to get the handle of one of those. */
  expect(MPI_Ibarrier(world, &request));
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE), "completed=0 peer=none");
}

/* A program that has seen a request done may free it with no wait. */
static void seen_and_freed(void) {
  int done;
  MPI_Request *r = incoming(9);
  expect_polled(done, MPI_Request_get_status(r[1], &done, MPI_STATUS_IGNORE));
  expect(MPI_Request_free(&r[1]), "bytes=36 peer=%d tag=9", other);
#if MPI_VERSION >= 5
  int index;
  incoming(10);
  expect_polled(done, MPI_Request_get_status_any(3, r, &index, &done, MPI_STATUS_IGNORE));
  expect(MPI_Request_free(&r[1]), "bytes=40");
  incoming(11);
  expect_polled(done, MPI_Request_get_status_all(3, r, &done, MPI_STATUSES_IGNORE));
  expect(MPI_Request_free(&r[1]), "bytes=44");
  int indices[3];
  incoming(12);
  expect_polled(done, MPI_Request_get_status_some(3, r, &done, indices, MPI_STATUSES_IGNORE));
  expect(MPI_Request_free(&r[1]), "bytes=48");
#endif
  /* The cancel comes too late. */
  incoming(13);
  expect_polled(done, MPI_Request_get_status(r[1], &done, MPI_STATUS_IGNORE));
  MPI_Cancel(&r[1]);
  expect(MPI_Request_free(&r[1]), "bytes=52");
  expect(MPI_Barrier(world));
}

int main(void) {
  start(2);
  other = 1 - rank;
  completions();
  seen_and_freed();
  completed_sends();
  many_at_once();
  persistent();
  replaced_at_start();
  partitioned();
  cancelled_and_freed();
  return finish();
}
