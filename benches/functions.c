/* functions CASE CALLS THREADS: times calls of a function that does next to nothing. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* It starts as most functions do, which every tool can patch. */
__attribute__((noipa, optimize("no-omit-frame-pointer"))) long work(long value)
{
    __asm__ volatile("" : "+r"(value) : : "rbx", "r12");
    return 3 * value + 1;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    int threads = atoi(argv[3]);
    long calls = atol(argv[2]) / threads;
    double start = 0;
#pragma omp parallel num_threads(threads)
    {
        long value = work(0);
#pragma omp single
        start = MPI_Wtime();
        for (long i = 0; i < calls; i++) value = work(value);
    }
    printf("ns_per_call %.2f\n", (MPI_Wtime() - start) * 1e9 / calls);
    MPI_Finalize();
}
