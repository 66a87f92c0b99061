/* Sizes past 4 GiB on one rank. */
#define _GNU_SOURCE
#include "expect.h"
#include <sys/mman.h>

static const long PIECE = 1 << 22, PIECES = 1025;

/* The same few pages, mapped over and over. */
static char *huge_buffer(void) {
  int pages = memfd_create("pages", 0);
  char *buffer = mmap(NULL, PIECE * PIECES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert(ftruncate(pages, PIECE) == 0 && buffer != MAP_FAILED);
  for (long i = 0; i < PIECES; i++)
    mmap(buffer + i * PIECE, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, pages, 0);
  return buffer;
}

int main(void) {
  MPI_Datatype piece, whole;
  MPI_Request request;
  long bytes = PIECE * PIECES;
  char *out = huge_buffer(), *in = huge_buffer();
  start(1);
  MPI_Type_contiguous(PIECE, MPI_BYTE, &piece);
  MPI_Type_contiguous(PIECES, piece, &whole);
  MPI_Type_commit(&piece);
  MPI_Type_commit(&whole);
  expect(MPI_Bcast(out, PIECES, piece, 0, world), "bytes=%ld", bytes);
  expect(MPI_Bcast(out, 1, whole, 0, world), "bytes=%ld", bytes);
#if MPI_VERSION >= 4
  expect(MPI_Bcast_c(out, bytes, MPI_BYTE, 0, world), "bytes=%ld", bytes);
#endif
  expect(MPI_Irecv(in, PIECES, piece, 0, 0, world, &request));
  expect(MPI_Send(out, 1, whole, 0, 0, world), "bytes=%ld", bytes);
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE), "bytes=%ld", bytes);
  return finish();
}
