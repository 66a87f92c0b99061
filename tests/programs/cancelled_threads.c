/* Threads that call MPI while a cancellation is pending, which only their own test may act on. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

static int calls;

static void *work(void *is_warm) {
  if (is_warm) MPI_Barrier(MPI_COMM_SELF);
  pthread_cancel(pthread_self());
  for (calls = 0; calls < 100000; calls++) MPI_Barrier(MPI_COMM_SELF);
  pthread_testcancel();
  return NULL;
}

int main(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  for (int is_warm = 0; is_warm < 2; is_warm++) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, work, is_warm ? &thread : NULL);
    pthread_join(thread, &result);
    printf("%s after %d\n", result == PTHREAD_CANCELED ? "cancelled" : "returned", calls);
  }
  return MPI_Finalize();
}
