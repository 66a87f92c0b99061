/* Looks MPI's functions up in a handle of its library, as Julia does. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#define lookup(name) ((__typeof__(&name))dlsym(library, #name))

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL);
  int one = 1, sum = 0;
  lookup(MPI_Init)(NULL, NULL);
  for (int i = 0; i < 100; i++) lookup(MPI_Allreduce)(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("sum %d\n", sum);
  return lookup(MPI_Finalize)();
}
