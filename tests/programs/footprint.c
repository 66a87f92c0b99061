/* Prints how many threads and open files the process has. With -DWITH_MPI, in the middle of an MPI run. */
#include <dirent.h>
#include <stdio.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static int entries(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

int main(void) {
#ifdef WITH_MPI
  MPI_Init(NULL, NULL);
  for (int i = 0; i < 10000; i++) MPI_Barrier(MPI_COMM_SELF);
#endif
  printf("%d threads, %d files\n", entries("/proc/self/task"), entries("/proc/self/fd"));
#ifdef WITH_MPI
  MPI_Finalize();
#endif
}
