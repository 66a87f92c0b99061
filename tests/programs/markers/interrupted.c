/* interrupted CASE: signal handlers and closed streams in the midst of the library's work. */
#include <malloc.h>
#include <mpinvtx.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define is(word) (strcmp(argv[1], word) == 0)

static void leave(int signal) { exit(signal != SIGALRM); }

int main(int argc, char **argv) {
  signal(SIGALRM, leave);
  if (is("closed")) close(0), close(1);
  mpinvtx_mark("first");
  if (is("closed")) return dup(2) != 0 || dup(2) != 1;
  if (is("blocked")) {
    sigset_t all;
    sigfillset(&all);
    return sigprocmask(SIG_BLOCK, &all, NULL);
  }
  ualarm(5000, 0);
  /* Both hold a lock for most of their time. */
  if (is("counter"))
    for (;;) mpinvtx_counter("level", 1);
  for (;;) malloc_trim(0);
}
