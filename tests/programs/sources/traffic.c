/* Rank 1 sends 8 MiB to rank 0, after five small messages that lie unexpected for a while. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    enum { BYTES = 8 << 20, EARLY = 5 };
    int rank, level, after;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    usleep(300000);
    char *data = memset(malloc(8 * BYTES), 1, 8 * BYTES);
    for (int tag = 0; rank == 1 && tag < EARLY; tag++) MPI_Send(data, 1, MPI_BYTE, 0, tag, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && argc > 1 && system(argv[1]) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
    usleep(300000);
    for (int tag = 0; rank == 0 && tag < EARLY; tag++) MPI_Recv(data, 1, MPI_BYTE, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(data, BYTES, MPI_BYTE, 1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Query_thread(&after);
    printf("%s\n", after == level ? "unchanged" : "changed");
    MPI_Finalize();
}
