/* A program that uses MPI only if some library provides it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int MPI_Init(int *, char ***), MPI_Bcast_c(), mpi_init_();

int main(void) {
  printf("weak %d %d %d\n", !!MPI_Init, !!MPI_Bcast_c, !!mpi_init_);
  printf("dlsym %d %d\n", !!dlsym(RTLD_DEFAULT, "MPI_Init"), !!dlsym(RTLD_DEFAULT, "MPI_Get_version"));
}
