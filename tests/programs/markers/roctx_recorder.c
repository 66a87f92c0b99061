/* Stands in for ROCm's librocprofiler-sdk-roctx: it prints each call. */
#include <stdint.h>
#include <stdio.h>

int roctxRangePushA(const char *text) { return printf("push %s\n", text); }
int roctxRangePop(void) { return puts("pop"); }
void roctxMarkA(const char *text) { printf("mark %s\n", text); }
int roctxNameOsThread(const char *text) { return printf("thread %s\n", text); }
int roctxProfilerPause(uint64_t thread) { return printf("pause %lu\n", thread); }
int roctxProfilerResume(uint64_t thread) { return printf("resume %lu\n", thread); }
void roctxRangeStop(uint64_t id) { printf("stop %lu\n", id); }

uint64_t roctxRangeStartA(const char *text) {
  static uint64_t last = 100;
  printf("start %s as %lu\n", text, ++last);
  return last;
}
