/* A serial MPI whose handles and constants match no real one. */
#include <stddef.h>

typedef int MPI_Comm, MPI_Datatype, MPI_Op;
enum { MPI_COMM_WORLD = 3, MPI_INT = 5, MPI_SUM = 7 };

int MPI_Init(int *argc, char ***argv);
int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm);
int MPI_Finalize(void);
