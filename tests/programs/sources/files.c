/* Each way to a file, with a size of its own. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

void write_unit(void);

static char data[100000];

static void descriptors(void) {
    struct iovec parts[] = {{data, 10}, {data, 20}};
    int file = open("posix", O_CREAT | O_RDWR, 0600), ends[2];
    errno = EDOM;
    assert(write(file, data, 1000) == 1000 && errno == EDOM);
    assert(pwrite(file, data, 200, 1000) == 200 && writev(file, parts, 2) == 30 && fsync(file) == 0);
    assert(pread(file, data, 5000, 0) == 1200);
    if (fork() == 0) _exit(write(file, data, 7) != 7);
    wait(NULL);
    close(file);
    assert(write(file, data, 1) == -1 && errno == EBADF);

    /* The same number, for one thing after another. */
    assert(pipe(ends) == 0 && write(ends[1], data, 50) == 50 && read(ends[0], data, 50) == 50);
    file = open("with blank,\"<b>\n", O_CREAT | O_WRONLY, 0600);
    assert(dup2(file, ends[1]) == ends[1] && write(ends[1], data, 11) == 11);
}

static void streams(void) {
    FILE *file = fopen("stdio", "w");
    for (int line = 0; line < 1000; line++) fprintf(file, "%9d\n", line);
    fwrite(data, 1, sizeof data, file);
    putc('x', file);
    fflush(file);
    assert(write(fileno(file), data, 9) == 9);
    fclose(file);
    file = fopen("stdio", "r");
    while (getc(file) != EOF) {}
    fclose(file);
    fputs("left for exit", fopen("unclosed", "w"));
}

static void together(int rank) {
    MPI_File file;
    MPI_Request request;
    MPI_File_open(MPI_COMM_WORLD, "together", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 4000 * rank, data, 1000, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, 8000 + 50 * rank, data, 50, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, data, 300, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, data, 21, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        descriptors();
        streams();
        write_unit();
    }
    together(rank);
    MPI_Finalize();
}
