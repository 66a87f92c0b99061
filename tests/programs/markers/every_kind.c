/* Each function of the header once, with no MPI. */
#include <errno.h>
#include <mpinvtx.h>
#include <pthread.h>
#include <stdio.h>

static void *worker(void *id) {
  mpinvtx_name_thread("worker");
  mpinvtx_push("on worker");
  mpinvtx_pop();
  mpinvtx_end(*(mpinvtx_id *)id);
  return NULL;
}

int main(void) {
  errno = 42;
  mpinvtx_name hot = mpinvtx_register("hot", 0x112233);
  mpinvtx_push("outer");
  mpinvtx_push_ex("sized and more", 5, 0xff0000, -7);
  mpinvtx_push_registered(hot, 3);
  mpinvtx_pop();
  mpinvtx_pop();
  mpinvtx_pop();
  int kept = errno;

  mpinvtx_id first = mpinvtx_start("first");
  mpinvtx_id second = mpinvtx_start_ex("second", SIZE_MAX, MPINVTX_NO_COLOUR, 2);
  mpinvtx_end(first);
  pthread_t thread;
  pthread_create(&thread, NULL, worker, &second);
  pthread_join(thread, NULL);
  mpinvtx_end(mpinvtx_start_registered(hot, 4));

  mpinvtx_mark("plain mark");
  mpinvtx_mark_ex("numbered mark", SIZE_MAX, MPINVTX_NO_COLOUR, 5);
  mpinvtx_mark_registered(hot, MPINVTX_NO_NUMBER);
  mpinvtx_counter("residual", 0.5);
  mpinvtx_counter_ex("residuals", 8, 0.25);
  mpinvtx_counter_registered(hot, 8);

  mpinvtx_push("around the pause");
  mpinvtx_pause();
  mpinvtx_push("paused");
  mpinvtx_mark("paused");
  mpinvtx_counter("paused", 1);
  mpinvtx_end(mpinvtx_start("paused"));
  mpinvtx_resume();
  mpinvtx_pop();
  mpinvtx_pop();
  printf("errno %d\n", kept);
  return 0;
}
