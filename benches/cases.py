"""What the benchmark runs, and under which tools."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import LIBRARY, ROOT, Mpi, build, python
from harness.nsys import profiler

Command = Callable[[Mpi], Sequence["str | Path"]]
BENCHES = ROOT / "benches"


@dataclass(frozen=True)
class Mode:
    """A way to run a program: one column."""

    title: str
    preload: Sequence[Path] = (LIBRARY,)
    env: Mapping[str, str] = field(default_factory=dict)
    wrapper: Command = lambda mpi: []
    """Goes between the launcher and the program."""
    peer: str | None = None
    """The mode that this one's cost is compared with."""


@dataclass(frozen=True)
class Case:
    """A workload: one row for each program and number of threads.

    `PROGRAM CASE CALLS THREADS` must print `ns_per_call NUMBER`.
    """

    programs: Mapping[str, Command]
    modes: Sequence[str]
    """Cases with the same modes share a table. The others are costs on top of the first."""
    ranks: int = 1
    threads: Sequence[int] = (1, 2)


def nsys(trace: str) -> Command:
    return lambda mpi: profiler(mpi, trace, inside=True)


def compiled(source: str, *flags: str | Path) -> Command:
    return lambda mpi: [build(BENCHES / source, "-O2", "-fopenmp", *flags, mpi=mpi)]


MODES = {
    "plain": Mode("Plain call", preload=[]),
    "idle": Mode("mpinvtx, no tool"),
    "nsys-mpi": Mode("nsys `--trace=mpi`", preload=[], wrapper=nsys("mpi")),
    "nvtx": Mode("mpinvtx, nsys `--trace=nvtx`", wrapper=nsys("nvtx"), peer="nsys-mpi"),
}

MPI_MODES = ["plain", "idle", "nsys-mpi", "nvtx"]
MPI_PROGRAMS: dict[str, Command] = {
    "c": compiled("calls.c"),
    "mpif.h": compiled("calls.F90", "-DBINDING=1"),
    "mpi": compiled("calls.F90", "-DBINDING=2"),
    "mpi_f08": compiled("calls.F90", "-DBINDING=3"),
    "mpi4py": lambda mpi: [*python(mpi), BENCHES / "calls.py"],
}

CASES = {
    "allreduce": Case(MPI_PROGRAMS, MPI_MODES),
    "halo": Case(MPI_PROGRAMS, MPI_MODES),
    "polling": Case(MPI_PROGRAMS, MPI_MODES),
    "pingpong": Case(MPI_PROGRAMS, MPI_MODES, ranks=2),
}
