"""A program with NVIDIA's nvtx package, which knows nothing of mpinvtx."""

import nvtx
from mpi4py import MPI


@nvtx.annotate("solve", domain="solver")
def solve():
    MPI.COMM_WORLD.Barrier()


for _ in range(10):
    with nvtx.annotate("step"):
        solve()
