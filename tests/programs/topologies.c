/* Collectives over neighbours and between groups, and the ways to make a communicator, on three ranks. */
#include "collectives.h"

/* `sources` and `targets` count the neighbours that are not MPI_PROC_NULL. */
static void neighbours(MPI_Comm comm, const char *label, int sources, int targets) {
  static const Count twos[] = {2, 2};
  static const MPI_Aint byte_offsets[] = {0, 40};
  MPI_Datatype doubles[] = {MPI_DOUBLE, MPI_DOUBLE};
  int most = max(sources, targets), gathered = max(sources, targets > 0);
  collective(Neighbor_allgather, Ineighbor_allgather, (out, 3, MPI_INT, in, 3, MPI_INT, comm),
             "bytes=%d comm=%s", 12 * gathered, label);
  collective(Neighbor_allgatherv, Ineighbor_allgatherv, (out, 2, MPI_INT, in, twos, at, MPI_INT, comm),
             "bytes=%d", 8 * gathered);
  collective(Neighbor_alltoall, Ineighbor_alltoall, (out, 5, MPI_INT, in, 5, MPI_INT, comm), "bytes=%d", 20 * most);
  collective(Neighbor_alltoallv, Ineighbor_alltoallv, (out, twos, at, MPI_SHORT, in, twos, at, MPI_SHORT, comm),
             "bytes=%d", 4 * most);
  collective(Neighbor_alltoallw, Ineighbor_alltoallw,
             (out, twos, byte_offsets, doubles, in, twos, byte_offsets, doubles, comm), "bytes=%d", 16 * most);
}

static void topologies(void) {
  MPI_Comm comm;
  int in_line = rank == 1 ? 2 : 1;
  expect(MPI_Cart_create(world, 1, (int[]){3}, (int[]){0}, 0, &comm));
  neighbours(comm, "line", in_line, in_line);
  expect(MPI_Comm_free(&comm));
  expect(MPI_Cart_create(world, 1, (int[]){3}, (int[]){1}, 0, &comm));
  neighbours(comm, "ring", 2, 2);
  expect(MPI_Comm_free(&comm));
  expect(MPI_Graph_create(world, 3, (int[]){1, 3, 4}, (int[]){1, 0, 2, 1}, 0, &comm));
  neighbours(comm, "graph", in_line, in_line);
  /* Each rank sends to those above it. */
  int weights[] = {1, 1}, above[] = {rank + 1, rank + 2};
  expect(MPI_Dist_graph_create_adjacent(world, rank, (int[]){0, 1}, weights, 2 - rank, above, weights, MPI_INFO_NULL, 0, &comm));
  neighbours(comm, "upwards", rank, 2 - rank);
}

/* World ranks 1 and 0, in that order, face world rank 2. */
static void between_groups(void) {
  MPI_Comm group, inter, merged;
  int pair = rank < 2, remote = pair ? 1 : 2;
  expect(MPI_Comm_split(world, pair, -rank, &group));
  expect(MPI_Intercomm_create(group, 0, world, pair ? 2 : 1, 5, &inter));
  expect(MPI_Barrier(group), "comm=%s", pair ? "pair" : "single");
  if (rank == 0) expect(MPI_Send(out, 1, MPI_INT, 0, 1, inter), "bytes=4 peer=2 comm=inter");
  if (rank == 2) expect(MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 1, inter, MPI_STATUS_IGNORE), "bytes=4 peer=0 comm=inter");

  /* World rank 0 is the root, and the other member of its group takes no part. */
  int root = rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 1, busy = rank != 1;
  const char *shown = busy ? "0" : "none";
  collective(Bcast, Ibcast, (in, 5, MPI_INT, root, inter), "bytes=%d root=%s comm=inter", 20 * busy, shown);
  collective(Reduce, Ireduce, (out, in, 3, MPI_INT, MPI_SUM, root, inter), "bytes=%d root=%s", 12 * busy, shown);

  /* Now the root is the single rank, which serves two. */
  static const Count counts[] = {1, 2};
  int mine = pair ? counts[1 - rank] : 3;
  root = pair ? 0 : MPI_ROOT;
  collective(Gather, Igather, (out, 2, MPI_INT, in, 2, MPI_INT, root, inter), "bytes=%d root=2", 8 * remote);
  collective(Scatter, Iscatter, (out, 3, MPI_INT, in, 3, MPI_INT, root, inter), "bytes=%d root=2", 12 * remote);
  int own = pair ? mine : NO_COUNT;
  collective(Gatherv, Igatherv, (out, own, MPI_INT, in, counts, at, MPI_INT, root, inter), "bytes=%d", 4 * mine);
  collective(Scatterv, Iscatterv, (out, counts, at, MPI_INT, in, own, MPI_INT, root, inter), "bytes=%d", 4 * mine);

  collective(Allreduce, Iallreduce, (out, in, 3, MPI_INT, MPI_SUM, inter), "bytes=12");
  collective(Allgather, Iallgather, (out, 2, MPI_INT, in, 2, MPI_INT, inter), "bytes=%d", 8 * remote);
  collective(Alltoall, Ialltoall, (out, 4, MPI_INT, in, 4, MPI_INT, inter), "bytes=%d", 16 * remote);
  Count each[] = {pair ? mine : 1, pair ? NO_COUNT : 2};
  collective(Alltoallv, Ialltoallv, (out, each, at, MPI_INT, in, each, at, MPI_INT, inter), "bytes=%d", 4 * mine);
  /* Here the counts go by the local group. */
  collective(Reduce_scatter_block, Ireduce_scatter_block, (out, in, pair ? 3 : 6, MPI_INT, MPI_SUM, inter), "bytes=24");

  expect(MPI_Intercomm_merge(inter, pair, &merged));
  expect(MPI_Bcast(in, 1, MPI_INT, 1, merged), "bytes=4 root=1 comm=merged");
  expect(MPI_Bcast(in, 1, MPI_INT, 0, merged), "bytes=4 root=2 comm=merged");
}

/* Communicators with the same members still differ, even after some ranks have made more than others. */
static void identities(void) {
  MPI_Comm first, second, later, shared, ends, none;
  MPI_Group everyone, group;
  MPI_Request request;
  MPI_Comm_group(world, &everyone);
  MPI_Group_incl(everyone, 2, (int[]){2, 0}, &group);
  if (rank != 1) {
    expect(MPI_Comm_create_group(world, group, 0, &ends));
    expect(MPI_Bcast(in, 1, MPI_INT, 0, ends), "bytes=4 root=2 comm=ends");
  }
  expect(MPI_Comm_split(world, rank == 0 ? MPI_UNDEFINED : 0, 0, &none));
  expect(MPI_Comm_dup(world, &first));
  expect(MPI_Comm_dup(world, &second));
  expect(MPI_Comm_idup(first, &later, &request));
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE));
  expect(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &shared));
  expect(MPI_Barrier(second), "comm=second");
  expect(MPI_Barrier(first), "comm=first");
  expect(MPI_Barrier(later), "comm=later");
  expect(MPI_Bcast(in, 1, MPI_INT, 0, shared), "bytes=4 root=2 comm=shared");
}

int main(void) {
  start(3);
  topologies();
  between_groups();
  identities();
  return finish();
}
