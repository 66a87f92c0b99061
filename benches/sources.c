/* sources CASE CALLS THREADS: makes that many small writes or empty regions, and prints what one took in nanoseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int calls = atoi(argv[2]), threads = atoi(argv[3]), provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  FILE *file = tmpfile();
  double start = MPI_Wtime();
  if (!strcmp(argv[1], "pwrite"))
    for (int i = 0; i < calls; i++) (void)!pwrite(fileno(file), &i, sizeof i, 0);
  if (!strcmp(argv[1], "fprintf"))
    for (int i = 0; i < calls; i++) fprintf(file, "%d\n", i);
  if (!strcmp(argv[1], "region"))
    for (int i = 0; i < calls; i++) {
#pragma omp parallel num_threads(threads)
      __asm__ volatile("");
    }
  printf("ns_per_call %f\n", (MPI_Wtime() - start) * 1e9 / calls);
  return MPI_Finalize();
}
