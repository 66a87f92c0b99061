/* Loads that strain a recorder: `strain WAY COUNT ROUNDS`. Link with -rdynamic.
   It prints the memory that the library holds after the first round and after the last. */
#define _GNU_SOURCE
#include "heap_watch.h"
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define world MPI_COMM_WORLD

static int rank, size, count, next, previous, out[64];
static pthread_barrier_t gate;

static void ring(MPI_Comm comm, int length, int tag) {
  int in[64];
  MPI_Sendrecv(out, length, MPI_INT, next, tag, in, 64, MPI_INT, previous, tag, comm, MPI_STATUS_IGNORE);
}

static void calls(void) {
  for (int i = 0; i < count; i++) ring(world, 1, 0);
}

static void *in_thread(void *tag) {
  pthread_barrier_wait(&gate);
  for (int i = 0; i < 100; i++) ring(world, 1, (intptr_t)tag);
  pthread_barrier_wait(&gate);
  return NULL;
}

static void threads(void) {
  pthread_t all[count];
  pthread_barrier_init(&gate, NULL, count);
  for (intptr_t i = 0; i < count; i++) pthread_create(&all[i], NULL, in_thread, (void *)i);
  for (int i = 0; i < count; i++) pthread_join(all[i], NULL);
}

static void requests(void) {
  MPI_Request *all = malloc(count * sizeof *all);
  int *in = malloc(count * sizeof *in);
  for (int i = 0; i < count; i++) MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, world, &all[i]);
  for (int i = 0; i < count; i++) MPI_Send(out, 1, MPI_INT, next, 0, world);
  MPI_Waitall(count, all, MPI_STATUSES_IGNORE);
  free(all), free(in);
}

static void communicators(void) {
  MPI_Comm *all = malloc(count * sizeof *all);
  for (int i = 0; i < count; i++) i % 2 ? MPI_Comm_dup(world, &all[i]) : MPI_Comm_split(world, 0, rank, &all[i]);
  for (int i = 0; i < count; i++) ring(all[i], 1, 0), MPI_Comm_free(&all[i]);
  free(all);
}

/* It counts the calls that have returned in a file. Random sizes and tags fill the trace's buffer fast. */
static void endless(void) {
  char name[32];
  sprintf(name, "finished%d", rank);
  int file = open(name, O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, 8) != 0) abort();
  volatile uint64_t *finished = mmap(NULL, 8, PROT_WRITE, MAP_SHARED, file, 0);
  for (;; ++*finished) ring(world, rand() % 64, rand() % 30000);
}

int main(int argc, char **argv) {
  int provided, rounds = atoi(argv[3]), is_threaded = !strcmp(argv[1], "threads");
  long first = 0;
  count = atoi(argv[2]);
  watch_heap();
  MPI_Init_thread(NULL, NULL, is_threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  next = (rank + 1) % size, previous = (rank + size - 1) % size;
  for (int round = 0; round < rounds; round++) {
    if (is_threaded) threads();
    if (!strcmp(argv[1], "calls")) calls();
    if (!strcmp(argv[1], "requests")) requests();
    if (!strcmp(argv[1], "communicators")) communicators();
    if (!strcmp(argv[1], "endless")) endless();
    if (round == 0) first = bytes_held;
  }
  if (rank == 0) printf("%ld %ld\n", first, (long)bytes_held);
  return MPI_Finalize();
}
