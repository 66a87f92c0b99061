/* Loads MPI while another thread sleeps, or with a second argument, spins in a function. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static volatile long turns;

__attribute__((noipa)) void turn(void) { turns = turns + 1; }

static void *other(void *spin)
{
    for (;;) spin ? turn() : (void)pause();
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, other, argc > 2 ? argv : NULL);
    void *mpi = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    ((int (*)(void *, void *))dlsym(mpi, "MPI_Init"))(NULL, NULL);
    turn();
    return ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();
}
