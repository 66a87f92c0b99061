/* Prints the parts of a process's state that a tracer might disturb. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void print_signals(void) {
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number <= SIGRTMAX; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0)
      printf("%c", (action.sa_handler == SIG_DFL ? 'd' : action.sa_handler == SIG_IGN ? 'i' : 'h') -
                       (sigismember(&mask, number) ? 'a' - 'A' : 0));
  }
  puts("");
}

/* Long enough for many batches, with pauses in which ranges are pushed directly. */
static int calls_that_change_errno(void) {
  int changed = 0, value = 0;
  for (int i = 0; i < 30000; i++) {
    if (i % 1000 == 999) usleep(2000);
    errno = EDOM;
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    changed += errno != EDOM;
  }
  return changed;
}

int main(void) {
  printf("at start: errno %d, dlerror %s\n", errno, dlerror() ? "set" : "clear");
  print_signals();
  MPI_Init(NULL, NULL);
  print_signals();

  dlerror();
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  printf("errno changed by %d calls\n", calls_that_change_errno());
  printf("traps %x, raised %x\n", fegetexcept(), fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT));
  fedisableexcept(FE_ALL_EXCEPT);
  printf("dlerror %s\n", dlerror() ? "set" : "clear");
  print_signals();
  return MPI_Finalize();
}
