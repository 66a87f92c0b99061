/* Counts the memory that libmpinvtx.so asks for, apart from that of the MPI and nsys. Link with -rdynamic. */
#include <link.h>
#include <malloc.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static atomic_long allocations, bytes_held;
static char *code_start, *code_end;

#define CALLED_BY_LIBRARY \
  ((char *)__builtin_return_address(0) >= code_start && (char *)__builtin_return_address(0) < code_end)

static void *counted(int by_library, void *block) {
  if (by_library) allocations++, bytes_held += malloc_usable_size(block);
  return block;
}

void *malloc(size_t size) { return counted(CALLED_BY_LIBRARY, __libc_malloc(size)); }

void *calloc(size_t count, size_t size) { return counted(CALLED_BY_LIBRARY, __libc_calloc(count, size)); }

void *realloc(void *block, size_t size) {
  if (CALLED_BY_LIBRARY) bytes_held -= malloc_usable_size(block);
  return counted(CALLED_BY_LIBRARY, __libc_realloc(block, size));
}

int posix_memalign(void **block, size_t alignment, size_t size) {
  *block = counted(CALLED_BY_LIBRARY, __libc_memalign(alignment, size));
  return *block ? 0 : 12;
}

void free(void *block) {
  if (CALLED_BY_LIBRARY) bytes_held -= malloc_usable_size(block);
  __libc_free(block);
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  if (CALLED_BY_LIBRARY) allocations++, bytes_held += size;
  return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

int munmap(void *address, size_t size) {
  if (CALLED_BY_LIBRARY) bytes_held -= size;
  return syscall(SYS_munmap, address, size);
}

static int find_library(struct dl_phdr_info *object, size_t size, void *unused) {
  for (int i = 0; strstr(object->dlpi_name, "libmpinvtx.so") && i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
      code_start = (char *)object->dlpi_addr + segment->p_vaddr;
      code_end = code_start + segment->p_memsz;
    }
  }
  return 0;
}

static void watch_heap(void) { dl_iterate_phdr(find_library, NULL); }
