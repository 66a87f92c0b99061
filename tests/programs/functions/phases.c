/* An MPI program in phases, one of them in a library. */
#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void solve(int levels);
int version(void);
static void (*volatile solver)(int) = solve;
static volatile long ticks;

__attribute__((noipa)) void tick(void) { ticks = ticks + 1; }

/* With optimisation, this jumps to MPI. */
__attribute__((noipa)) static void exchange(void) { MPI_Barrier(MPI_COMM_WORLD); }

__attribute__((noipa)) static void step(void)
{
    solve(2);
    exchange();
    ticks = ticks + version();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 3; i++) step();
    long count = argc > 1 ? atol(argv[1]) : 0;
    for (long i = 0; i < count; i++) tick();
    const char *ending = argc > 2 ? argv[2] : "paused";
    if (!strcmp(ending, "killed")) sleep(1), raise(SIGKILL);
    if (!strcmp(ending, "paused")) {
        MPI_Pcontrol(0);
        step();
        tick();
        MPI_Pcontrol(1);
    }
    printf("%ld %a %d\n", ticks, sin(argc), solver == solve);
    MPI_Finalize();
}
