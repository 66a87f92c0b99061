"""Passes a buffer and a Python object round a ring of ranks, with mpi4py."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
right, left = (world.rank + 1) % world.size, (world.rank - 1) % world.size

token = array("i", [world.rank])
total = array("i", [0])
for _ in range(100):
    world.Sendrecv_replace(token, dest=right, source=left)
    world.Allreduce(token, total)

settings = world.bcast({"steps": 100} if world.rank == 0 else None)
print(f"sum {total[0]} after {settings['steps']} steps\n", end="")
