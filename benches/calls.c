/* calls CASE CALLS THREADS: makes that many MPI calls in all, and prints what one took in nanoseconds. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void allreduce(MPI_Comm comm, int calls) {
  double value = 1, sum;
  for (int i = 0; i < calls; i++) MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
}

static void halo(MPI_Comm comm, int calls) {
  double out[8] = {0}, in[8];
  MPI_Request requests[2];
  for (int i = 0; i < calls; i += 3) {
    MPI_Irecv(in, 8, MPI_DOUBLE, 0, 0, comm, &requests[0]);
    MPI_Isend(out, 8, MPI_DOUBLE, 0, 0, comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

static void polling(MPI_Comm comm, int calls) {
  double out = 0, in;
  int done;
  MPI_Request request;
  MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, comm, &request);
  for (int i = 0; i < calls; i++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void probing(MPI_Comm comm, int calls) {
  int found;
  for (int i = 0; i < calls; i++) MPI_Iprobe(0, 0, comm, &found, MPI_STATUS_IGNORE);
}

/* It has the symbol of one of ABINIT's wrappers, so the recorder steps over it. */
void wrapper(MPI_Comm comm) __asm__("__m_xmpi_MOD_xmpi_sum");
__attribute__((noinline)) void wrapper(MPI_Comm comm) { allreduce(comm, 1); }

static void wrapped(MPI_Comm comm, int calls) {
  for (int i = 0; i < calls; i++) wrapper(comm);
}

static void pingpong(MPI_Comm comm, int calls) {
  double ball = 0;
  int rank;
  MPI_Comm_rank(comm, &rank);
  for (int i = 0; i < calls; i++) {
    if (i % 2 == rank)
      MPI_Send(&ball, 1, MPI_DOUBLE, 1 - rank, 0, comm);
    else
      MPI_Recv(&ball, 1, MPI_DOUBLE, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
  }
}

int main(int argc, char **argv) {
  int threads = atoi(argv[3]), calls = atoi(argv[2]) / threads, provided, rank;
  MPI_Comm comms[threads];
  MPI_Init_thread(NULL, NULL, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < threads; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);

  double start = MPI_Wtime();
#pragma omp parallel num_threads(threads)
  {
    MPI_Comm comm = comms[omp_get_thread_num()];
    if (!strcmp(argv[1], "allreduce")) allreduce(comm, calls);
    if (!strcmp(argv[1], "halo")) halo(comm, calls);
    if (!strcmp(argv[1], "polling")) polling(comm, calls);
    if (!strcmp(argv[1], "probing")) probing(comm, calls);
    if (!strcmp(argv[1], "wrapped")) wrapped(comm, calls);
    if (!strcmp(argv[1], "pingpong")) pingpong(comm, calls);
  }
  if (rank == 0) printf("ns_per_call %f\n", (MPI_Wtime() - start) * 1e9 / calls);
  return MPI_Finalize();
}
