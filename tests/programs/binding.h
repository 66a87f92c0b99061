/* For Fortran that builds with mpif.h (-DBINDING=1), use mpi (2) and use mpi_f08 (3). */
#if BINDING == 3
#define HANDLE(kind) type(kind)
#define IERROR
#else
#define HANDLE(kind) integer
#define IERROR , error
#endif
