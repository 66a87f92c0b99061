/* Makes a dense run of calls and then ends in the way that its argument names.
   With a second argument, the calls come from another thread, which is still alive at the end. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define is(word) (strcmp(argv[1], word) == 0)

/* A prime, so that the last batch is never full. */
enum { CALLS = 20011 };

static pthread_barrier_t calls_made;

static void dense_run(void) {
  for (int i = 0; i < CALLS; i++) MPI_Barrier(MPI_COMM_SELF);
}

static void *run_and_linger(void *unused) {
  dense_run();
  pthread_barrier_wait(&calls_made);
  for (;;) pause();
}

static void fork_child(int then_exec) {
  pid_t child = fork();
  if (child == 0 && then_exec) execlp("true", "true", NULL);
  if (child == 0) exit(0);
  int status;
  waitpid(child, &status, 0);
  if (status != 0) abort();
}

static void run_and_finalize(void) {
  dense_run();
  MPI_Finalize();
}

int main(int argc, char **argv) {
  int provided, value;
  pthread_t thread;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  if (argc > 2) {
    pthread_barrier_init(&calls_made, NULL, 2);
    pthread_create(&thread, NULL, run_and_linger, NULL);
    pthread_barrier_wait(&calls_made);
  } else {
    dense_run();
  }

  if (is("exit")) exit(0);
  if (is("_exit")) _exit(0);
  if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 42);
  if (is("hang")) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  if (is("poll"))
    for (;;) MPI_Iprobe(0, 0, MPI_COMM_SELF, &value, MPI_STATUS_IGNORE);
  if (is("term")) raise(SIGTERM);
  if (is("late-kill")) {
    usleep(200000);
    for (int i = 0; i < 3; i++) MPI_Barrier(MPI_COMM_SELF);
    sleep(2);
    raise(SIGKILL);
  }
  if (is("kill")) raise(SIGKILL);
  if (is("crash")) *(volatile int *)8 = 0;
  if (is("fork")) fork_child(0), fork_child(1);
  if (is("atexit")) return atexit(run_and_finalize);
  MPI_Finalize();
  if (is("exec")) execlp("echo", "echo", "replaced", NULL);
}
