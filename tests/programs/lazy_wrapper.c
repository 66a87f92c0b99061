/* Like an I/O profiler, it looks for the function that it wraps at the first call. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/mman.h>

void *mmap64(void *address, size_t length, int access, int flags, int descriptor, off_t offset) {
  static __typeof__(mmap64) *next;
  if (!next) next = dlsym(RTLD_NEXT, "mmap64");
  return next(address, length, access, flags, descriptor, offset);
}
