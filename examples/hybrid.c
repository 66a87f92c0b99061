/* MPI and OpenMP with known figures, to hold a report against.
 *
 *   mpicc -O2 -g -fopenmp hybrid.c -o hybrid
 *   mpinvtx run -- mpirun -n 2 --map-by slot:PE=2 ./hybrid
 *
 * heavy() takes three times the processor time of light(). In uneven(), one thread of two has half the other's work,
 * so their balance is 75%. Each rank writes 4 MiB to hybrid.RANK.out.
 */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <time.h>

enum { STEPS = 4 };

static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Inlined, so that the time is that of its caller. */
static inline __attribute__((always_inline)) void compute(double seconds) {
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (volatile int step = 0; step < 100000; step++) {}
}

__attribute__((noinline)) void heavy(void) { compute(0.09); }

__attribute__((noinline)) void light(void) { compute(0.03); }

__attribute__((noinline)) void uneven(void) {
#pragma omp parallel num_threads(2)
    compute(omp_get_thread_num() == 0 ? 0.08 : 0.04);
}

int main(int argc, char **argv) {
    static char field[1 << 20];
    char name[32];
    int level, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "hybrid.%d.out", rank);
    FILE *file = fopen(name, "w");
    if (!file) MPI_Abort(MPI_COMM_WORLD, 1);
    for (int step = 0; step < STEPS; step++) {
        heavy();
        light();
        uneven();
        fwrite(field, 1, sizeof field, file);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    fclose(file);
    MPI_Finalize();
}
