/* One-sided communication and MPI-IO on two ranks, whose order is reversed in `comm`. */
#include "expect.h"

static MPI_Comm comm;
static int out[100], in[100];

static void one_sided(void) {
  MPI_Win win;
  MPI_Request request;
  int *base, target = rank, other = 1 - rank;
  expect(MPI_Win_allocate(400, 4, MPI_INFO_NULL, comm, &base, &win));
  expect(MPI_Win_fence(0, win));
  expect(MPI_Put(out, 3, MPI_INT, target, 0, 3, MPI_INT, win), "bytes=12 peer=%d", other);
  expect(MPI_Get(in, 5, MPI_INT, target, 10, 5, MPI_INT, win), "bytes=20 peer=%d", other);
  expect(MPI_Accumulate(out, 7, MPI_INT, target, 20, 7, MPI_INT, MPI_SUM, win), "bytes=28 peer=%d", other);
  expect(MPI_Put(out, 3, MPI_INT, MPI_PROC_NULL, 0, 3, MPI_INT, win), "peer=none");
  expect(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
  assert(base[2] == 2);

  expect(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win));
  expect(MPI_Get_accumulate(out, 2, MPI_INT, in, 2, MPI_INT, target, 0, 2, MPI_INT, MPI_SUM, win), "bytes=8 peer=%d", other);
  /* With MPI_NO_OP the origin's count and type are ignored. */
  expect(MPI_Get_accumulate(NULL, 99, MPI_DATATYPE_NULL, in + 10, 4, MPI_INT, target, 0, 4, MPI_INT, MPI_NO_OP, win), "bytes=16");
  expect(MPI_Fetch_and_op(out, in + 20, MPI_INT, target, 30, MPI_SUM, win), "bytes=4 peer=%d", other);
  expect(MPI_Compare_and_swap(out, out + 1, in + 21, MPI_INT, target, 31, win), "bytes=4 peer=%d", other);
  expect(MPI_Win_flush(target, win));
  expect(MPI_Rput(out, 6, MPI_INT, target, 40, 6, MPI_INT, win, &request), "bytes=24 peer=%d", other);
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
  expect(MPI_Rget(in, 8, MPI_INT, target, 50, 8, MPI_INT, win, &request), "bytes=32 peer=%d", other);
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
  expect(MPI_Raccumulate(out, 9, MPI_INT, target, 60, 9, MPI_INT, MPI_SUM, win, &request), "bytes=36 peer=%d", other);
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
#if MPI_VERSION >= 4
  expect(MPI_Put_c(out, 11, MPI_INT, target, 70, 11, MPI_INT, win), "bytes=44 peer=%d", other);
#endif
  expect(MPI_Win_unlock(target, win));
  expect(MPI_Win_free(&win));

  /* Probably the same handle, now with the ranks in world order. */
  expect(MPI_Win_allocate(400, 4, MPI_INFO_NULL, world, &base, &win));
  expect(MPI_Win_lock_all(0, win));
  expect(MPI_Put(out, 1, MPI_INT, other, 0, 1, MPI_INT, win), "bytes=4 peer=%d", other);
  expect(MPI_Win_unlock_all(win));
  expect(MPI_Win_free(&win));
}

/* The MPI makes MPI calls of its own in here. They are not the program's, and must not show. */
static void files(void) {
  MPI_File file;
  MPI_Status status;
  MPI_Request request;
  MPI_Offset mine = 400 * rank;
  expect(MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  expect(MPI_File_write_shared(file, out, 2, MPI_INT, &status), "bytes=8");
  expect(MPI_File_write_ordered(file, out, 3, MPI_INT, MPI_STATUS_IGNORE), "bytes=12");
  expect(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
  MPI_File_seek(file, mine, MPI_SEEK_SET);
  expect(MPI_File_write(file, out, 4, MPI_INT, MPI_STATUS_IGNORE), "bytes=16");
  expect(MPI_File_write_all(file, out, 5, MPI_INT, &status), "bytes=20");
  expect(MPI_File_write_at(file, mine, out, 6, MPI_INT, MPI_STATUS_IGNORE), "bytes=24");
  expect(MPI_File_write_at_all(file, mine, out, 100, MPI_INT, MPI_STATUS_IGNORE), "bytes=400");
  expect(MPI_File_iwrite_at(file, mine, out, 7, MPI_INT, &request), "bytes=28");
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
  expect(MPI_File_write_at_all_begin(file, mine, out, 8, MPI_INT), "bytes=32");
  expect(MPI_File_write_at_all_end(file, out, &status));
  expect(MPI_File_sync(file));
  expect(MPI_Barrier(comm));

  expect(MPI_File_read(file, in, 9, MPI_INT, MPI_STATUS_IGNORE), "bytes=36");
  expect(MPI_File_read_at_all(file, mine, in, 10, MPI_INT, &status), "bytes=40");
  assert(in[9] == 9);
  /* The file ends at 800, so this gets less than it asks for. */
  expect(MPI_File_read_at(file, 780, in, 100, MPI_INT, MPI_STATUS_IGNORE), "bytes=20");
#if MPI_VERSION >= 4
  expect(MPI_File_read_at_c(file, mine, in, 11, MPI_INT, MPI_STATUS_IGNORE), "bytes=44");
#endif
  expect(MPI_File_close(&file));
}

int main(void) {
  start(2);
  for (int i = 0; i < 100; i++) out[i] = i;
  comm = reversed_world();
  one_sided();
  files();
  return finish();
}
