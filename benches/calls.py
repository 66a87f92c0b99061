"""calls.c with mpi4py."""

import sys
from array import array
from threading import Thread

import mpi4py

CASE, THREADS = sys.argv[1], int(sys.argv[3])
CALLS = int(sys.argv[2]) // THREADS
mpi4py.rc.thread_level = "multiple" if THREADS > 1 else "single"

from mpi4py import MPI  # noqa: E402  The import starts MPI, at that thread level.


def make_calls(comm: MPI.Intracomm) -> None:
    count = 8 if CASE == "halo" else 1
    outgoing, incoming = array("d", [0] * count), array("d", [0] * count)
    if CASE == "allreduce":
        for _ in range(CALLS):
            comm.Allreduce(outgoing, incoming)
    elif CASE == "halo":
        for _ in range(0, CALLS, 3):
            MPI.Request.Waitall([comm.Irecv(incoming, 0, 0), comm.Isend(outgoing, 0, 0)])
    elif CASE == "polling":
        request = comm.Irecv(incoming, 0, 0)
        for _ in range(CALLS):
            request.Test()
        comm.Send(outgoing, 0, 0)
        request.Wait()
    elif CASE == "pingpong":
        rank = comm.rank
        for i in range(CALLS):
            if i % 2 == rank:
                comm.Send(outgoing, 1 - rank, 0)
            else:
                comm.Recv(incoming, 1 - rank, 0)


first, *others = (MPI.COMM_WORLD.Dup() for _ in range(THREADS))
threads = [Thread(target=make_calls, args=[comm]) for comm in others]
start = MPI.Wtime()
for thread in threads:
    thread.start()
make_calls(first)
for thread in threads:
    thread.join()
if first.rank == 0:
    print(f"ns_per_call {(MPI.Wtime() - start) * 1e9 / CALLS}")
