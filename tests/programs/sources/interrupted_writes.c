/* Writes from a signal handler, from threads that are cancelled, and from a thread that outlives main. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static int from_handler, from_threads;

static void handler(int signal) { (void)!write(from_handler, &signal, 1); }

static void *write_for_ever(void *unused) {
    for (;;) (void)!pwrite(from_threads, "x", 1, 0);
}

static void *speak_last(void *unused) {
    usleep(50000);
    puts("done");
    return NULL;
}

int main(int argc, char **argv) {
    int level;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    from_handler = open("handler", O_CREAT | O_WRONLY, 0600);
    from_threads = open("threads", O_CREAT | O_WRONLY, 0600);
    FILE *stream = fopen("main", "w");
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int step = 0; step < 20000; step++) {
        free(malloc(step));
        putc('x', stream);
        fflush(stream);
        MPI_Barrier(MPI_COMM_SELF);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    for (int step = 0; step < 10; step++) {
        pthread_create(&thread, NULL, write_for_ever, NULL);
        usleep(500);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    MPI_Finalize();
    pthread_create(&thread, NULL, speak_last, NULL);
    pthread_exit(NULL);
}
