/* The process ends with its last thread. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Finalize();
  puts("done");
  pthread_exit(NULL);
}
