/* A handler that interrupts threads in the allocator. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t has_started, was_signalled;

void handler(int number) { was_signalled = number; }

static void *allocate(void *unused) {
  while (!was_signalled) {
    void *volatile block = malloc(5000);
    free(block);
    has_started = 1;
  }
  return unused;
}

int main(void) {
  signal(SIGUSR1, handler);
  for (int round = 0; round < 30; round++) {
    pthread_t thread;
    has_started = was_signalled = 0;
    pthread_create(&thread, NULL, allocate, NULL);
    while (!has_started) usleep(100);
    pthread_kill(thread, SIGUSR1);
    pthread_join(thread, NULL);
  }
  void (*volatile called)(int) = handler;
  called(0);
  puts("done");
}
