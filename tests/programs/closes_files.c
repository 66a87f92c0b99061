/* Closes the recorder's descriptors in mid-run, and puts a file of its own under their numbers. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
  struct stat facts;
  MPI_Init(NULL, NULL);
  int own = open("own", O_CREAT | O_RDWR, 0600), replaced = 0;
  for (int number = 3; number < 256; number++) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", number);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/run/")) replaced += dup2(own, number) == number;
  }
  for (int i = 0; i < 500000; i++) MPI_Barrier(MPI_COMM_SELF);
  MPI_Finalize();
  fstat(own, &facts);
  printf("replaced %d, own file has %ld bytes\n", replaced, (long)facts.st_size);
}
