/* On 4 ranks: some of everything that a trace can hold. No two messages have the same size. */
#include <mpi.h>
#include <pthread.h>

#include "mpinvtx.h"

static char out[4096], in[2][4096];
static MPI_Request handed_over;

static void *helper(void *rank) {
    mpinvtx_name_thread("helper");
    MPI_Irecv(in[0], 4096, MPI_CHAR, *(int *)rank ^ 1, 9, MPI_COMM_WORLD, &handed_over);
    MPI_Send(out, 1000 + *(int *)rank, MPI_CHAR, *(int *)rank ^ 1, 9, MPI_COMM_WORLD);
    return NULL;
}

/* Two messages on one channel. The first goes to the wildcard, which is completed last. */
static void ring(MPI_Comm reversed, int rank, int step) {
    MPI_Request requests[2];
    int place = 3 - rank, size = 1 + 8 * step + 2 * rank;
    MPI_Irecv(in[0], 4096, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &requests[0]);
    MPI_Irecv(in[1], 4096, MPI_CHAR, (place + 3) % 4, 7, reversed, &requests[1]);
    for (int more = 0; more < 2; more++) MPI_Send(out, size + more, MPI_CHAR, (place + 1) % 4, 7, reversed);
    for (int which = 2; which--;) MPI_Wait(&requests[which], MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, provided, found, sum;
    MPI_Comm reversed, half, across;
    MPI_Request request;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);

    mpinvtx_id first = mpinvtx_start("first"), second = mpinvtx_start_ex("second", 6, MPINVTX_NO_COLOUR, -2);
    for (int step = 0; step < 10; step++) {
        mpinvtx_push_ex("step \"α\"", SIZE_MAX, MPINVTX_NO_COLOUR, step);
        ring(reversed, rank, step);
        MPI_Bcast(out, 64, MPI_CHAR, 0, reversed);
        mpinvtx_counter("residual", rank + step / 4.0);
        mpinvtx_pop();
    }
    mpinvtx_end(first);
    mpinvtx_end(second);
    mpinvtx_mark_ex("converged", SIZE_MAX, MPINVTX_NO_COLOUR, 42);

    pthread_t thread;
    pthread_create(&thread, NULL, helper, &rank);
    pthread_join(thread, NULL);
    MPI_Wait(&handed_over, MPI_STATUS_IGNORE);
    for (int poll = 0; poll < 500; poll++) MPI_Iprobe(0, 99, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 5, &across);
    MPI_Sendrecv(out, 2000 + rank, MPI_CHAR, rank % 2, 3, in[0], 4096, MPI_CHAR, rank % 2, 3, across, MPI_STATUS_IGNORE);

    MPI_Win window;
    char *memory;
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, reversed, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 24, MPI_CHAR, rank, 0, 24, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "result", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 300 * rank, out, 300, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
