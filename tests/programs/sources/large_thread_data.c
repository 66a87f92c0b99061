/* Thread-local data as large as a Fortran code's threadprivate arrays. With -DTOOL, a ROCTX that needs some stack. */
#ifdef TOOL
#include <stdio.h>

int roctxNameOsThread(const char *name) {
  volatile char room[256 << 10];
  for (int i = sizeof room; i > 0; i--) room[i - 1] = 0;
  return puts(name);
}
#else
#include <mpi.h>

_Thread_local char data[4 << 20];

int main(void) {
  MPI_Init(0, 0);
  MPI_Finalize();
}
#endif
