/* Collectives on three ranks. `bytes` is the larger of what this rank's buffers give and get. */
#include "collectives.h"

static MPI_Comm comm;
static int me;
static const Count counts[] = {1, 2, 4};

/* The root is rank 0 of `comm`, which is world rank 2. */
static void rooted(void) {
  const char *fields = "root=2 comm=reversed peer=none tag=none";
  collective(Bcast, Ibcast, (in, 5, MPI_INT, 0, comm), "bytes=20 %s", fields);
  collective(Reduce, Ireduce, (out, me ? NULL : in, 3, MPI_DOUBLE, MPI_SUM, 0, comm), "bytes=24 %s", fields);
  if (me == 0) {
    collective(Gather, Igather, (out, 2, MPI_INT, in, 2, MPI_INT, 0, comm), "bytes=24 %s", fields);
    collective(Scatter, Iscatter, (out, 3, MPI_INT, in, 3, MPI_INT, 0, comm), "bytes=36 %s", fields);
    collective(Gatherv, Igatherv, (out, 1, MPI_INT, in, counts, at, MPI_INT, 0, comm), "bytes=28 %s", fields);
    collective(Scatterv, Iscatterv, (out, counts, at, MPI_SHORT, in, 1, MPI_SHORT, 0, comm), "bytes=14 %s", fields);
    collective(Gather, Igather, (MPI_IN_PLACE, NO_COUNT, NO_TYPE, in, 2, MPI_INT, 0, comm), "bytes=24");
    collective(Scatter, Iscatter, (out, 3, MPI_INT, MPI_IN_PLACE, NO_COUNT, NO_TYPE, 0, comm), "bytes=36");
    collective(Gatherv, Igatherv, (MPI_IN_PLACE, NO_COUNT, NO_TYPE, in, counts, at, MPI_INT, 0, comm), "bytes=28");
    collective(Scatterv, Iscatterv, (out, counts, at, MPI_SHORT, MPI_IN_PLACE, NO_COUNT, NO_TYPE, 0, comm), "bytes=14");
  } else {
    int mine = counts[me];
    for (int round = 0; round < 2; round++) {
      collective(Gather, Igather, (out, 2, MPI_INT, NULL, NO_COUNT, NO_TYPE, 0, comm), "bytes=8 %s", fields);
      collective(Scatter, Iscatter, (NULL, NO_COUNT, NO_TYPE, in, 3, MPI_INT, 0, comm), "bytes=12 %s", fields);
      collective(Gatherv, Igatherv, (out, mine, MPI_INT, NULL, NO_ARRAY, NO_ARRAY, NO_TYPE, 0, comm),
                 "bytes=%d %s", 4 * mine, fields);
      collective(Scatterv, Iscatterv, (NULL, NO_ARRAY, NO_ARRAY, NO_TYPE, in, mine, MPI_SHORT, 0, comm),
                 "bytes=%d %s", 2 * mine, fields);
    }
  }
  collective(Reduce, Ireduce, (me ? out : MPI_IN_PLACE, in, 3, MPI_DOUBLE, MPI_SUM, 0, comm), "bytes=24");
}

static void reductions(const void *from) {
  collective(Allreduce, Iallreduce, (from, in, 3, MPI_DOUBLE, MPI_SUM, comm), "bytes=24 root=none comm=reversed");
  collective(Scan, Iscan, (from, in, 5, MPI_INT, MPI_SUM, comm), "bytes=20");
  collective(Exscan, Iexscan, (from, in, 7, MPI_INT, MPI_SUM, comm), "bytes=28");
  collective(Reduce_scatter, Ireduce_scatter, (from, in, counts, MPI_INT, MPI_SUM, comm), "bytes=28");
  collective(Reduce_scatter_block, Ireduce_scatter_block, (from, in, 2, MPI_INT, MPI_SUM, comm), "bytes=24");
}

static void all_to_all(void) {
  collective(Allgather, Iallgather, (out, 2, MPI_INT, in, 2, MPI_INT, comm), "bytes=24");
  collective(Allgatherv, Iallgatherv, (out, counts[me], MPI_INT, in, counts, at, MPI_INT, comm), "bytes=28");
  collective(Alltoall, Ialltoall, (out, 3, MPI_INT, in, 3, MPI_INT, comm), "bytes=36");

  /* Rank r gets counts[r] elements from everyone: the first rank gives more than it gets, the last less. */
  Count mine[] = {counts[me], counts[me], counts[me]};
  collective(Alltoallv, Ialltoallv, (out, counts, at, MPI_INT, in, mine, at, MPI_INT, comm),
             "bytes=%d", max(28, 12 * counts[me]));
  MPI_Datatype types[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE}, my_type[] = {types[me], types[me], types[me]};
  int sizes[] = {1, 4, 8};
  collective(Alltoallw, Ialltoallw, (out, counts, at, types, in, mine, at, my_type, comm),
             "bytes=%d", max(1 * 1 + 2 * 4 + 4 * 8, 3 * counts[me] * sizes[me]));
}

static void all_to_all_in_place(void) {
  Count pairs[] = {me + 1, me + 2, me + 3};
  MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
  collective(Allgather, Iallgather, (MPI_IN_PLACE, NO_COUNT, NO_TYPE, in, 2, MPI_INT, comm), "bytes=24");
  collective(Allgatherv, Iallgatherv, (MPI_IN_PLACE, NO_COUNT, NO_TYPE, in, counts, at, MPI_INT, comm), "bytes=28");
  collective(Alltoall, Ialltoall, (MPI_IN_PLACE, NO_COUNT, NO_TYPE, in, 3, MPI_INT, comm), "bytes=36");
  collective(Alltoallv, Ialltoallv, (MPI_IN_PLACE, NO_ARRAY, NO_ARRAY, NO_TYPE, in, pairs, at, MPI_INT, comm),
             "bytes=%d", 4 * (3 * me + 6));
  collective(Alltoallw, Ialltoallw, (MPI_IN_PLACE, NO_ARRAY, NO_ARRAY, NO_ARRAY, in, pairs, at, ints, comm),
             "bytes=%d", 4 * (3 * me + 6));
}

int main(void) {
  start(3);
  comm = reversed_world();
  MPI_Comm_rank(comm, &me);
  rooted();
  reductions(out);
  reductions(MPI_IN_PLACE);
  all_to_all();
  all_to_all_in_place();
  return finish();
}
