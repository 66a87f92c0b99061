/* Dense MPI calls before, inside and after the range "scf", with markers outside MPI's life too. */
#include <mpi.h>
#include <mpinvtx.h>
#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t turn;

static void *worker(void *unused) {
  pthread_barrier_wait(&turn);
  for (int i = 0; i < 2000; i++) {
    mpinvtx_push("on worker");
    mpinvtx_pop();
  }
  pthread_barrier_wait(&turn);
  pthread_barrier_wait(&turn);
  return unused;
}

int main(int argc, char **argv) {
  int value = 1;
  pthread_t thread;
  pthread_barrier_init(&turn, NULL, 2);
  pthread_create(&thread, NULL, worker, NULL);
  mpinvtx_push("whole");
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 3000; i++) MPI_Barrier(MPI_COMM_SELF);

  mpinvtx_push("scf");
  pthread_barrier_wait(&turn);
  pthread_barrier_wait(&turn);
  for (int i = 0; i < 3000; i++) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_SELF);
  mpinvtx_pop();

  for (int i = 0; i < 3000; i++) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_SELF);
  pthread_barrier_wait(&turn);
  pthread_join(thread, NULL);
  MPI_Finalize();
  mpinvtx_mark("finalized");
  mpinvtx_pop();
  puts("the end");
}
