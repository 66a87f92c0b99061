/* Regions of each shape. The threads time themselves, so that a busy machine does not matter. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int omp_get_thread_num(void);
void omp_set_max_active_levels(int);

static double work[2], length;

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void take(int milliseconds) {
    double start = seconds();
    usleep(1000 * milliseconds);
    work[omp_get_thread_num()] += seconds() - start;
}

__attribute__((noinline)) void uneven(void) {
    double start = seconds();
#pragma omp parallel num_threads(2)
    {
        take(omp_get_thread_num() == 0 ? 100 : 20);
#pragma omp barrier
        take(omp_get_thread_num() == 0 ? 50 : 60);
    }
    length += seconds() - start;
}

__attribute__((noinline)) long shapes(void) {
    long sum = 0, copied = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic, 7) reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += i;
    int cells[100] = {0};
#pragma omp parallel for num_threads(2) schedule(guided)
    for (int i = 3; i < 100; i += 2) cells[i] = i;
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        cells[0] = 1000;
#pragma omp section
        cells[2] = 2000;
    }
#pragma omp parallel num_threads(2) reduction(+ : copied)
    {
        int value;
#pragma omp single copyprivate(value)
        value = 5;
#pragma omp parallel num_threads(2) reduction(+ : copied)
        copied += value;
    }
#pragma omp parallel num_threads(1)
    sum++;
    for (int i = 0; i < 100; i++) sum += cells[i];
    return sum + copied;
}

__attribute__((noinline)) long tasks(void) {
    long sum = 0;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
#pragma omp single
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : sum)
        sum += i;
    }
    return sum;
}

int main(int argc, char **argv) {
    int level;
    omp_set_max_active_levels(2);
    long sum = shapes();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    usleep(100000);
    for (int step = 0; step < 2; step++) uneven();
    sum += shapes();
    if (argc > 1 && !strcmp(argv[1], "tasks")) sum += tasks();
    printf("%ld %f %f %f\n", sum, work[0], work[1], length);
    MPI_Finalize();
}
