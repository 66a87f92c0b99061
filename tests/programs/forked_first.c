/* Only a forked child uses MPI. */
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  if (fork()) return wait(NULL) < 0;
  MPI_Init(NULL, NULL);
  return MPI_Finalize();
}
