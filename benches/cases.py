"""What the benchmark runs, and under which tools."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import LIBRARY, ROOT, Mpi, build, build_with_markers, python, tool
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

    `PROGRAM CASE CALLS THREADS` must print `ns_per_call NUMBER`. CASE is the name up to any hyphen.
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


def clock_floor(mpi: Mpi) -> list[str]:
    shim = build(BENCHES / "two_clock_reads.c", "-O2", mpi=mpi, name="libfloor.so")
    return ["env", f"LD_PRELOAD={shim}"]


def marked(source: str, *flags: str | Path) -> Command:
    def command(mpi: Mpi) -> list[Path]:
        headers = [f"-I{ROOT}/c-api", f"-I{tool('nsys').parent}/nvtx/include"]
        return [build_with_markers(BENCHES / source, *flags, *headers, "-O2", "-fopenmp", "-ldl")]

    return command


def marking(title: str, markers: str, trace: str | None = None, peer: str | None = None) -> Mode:
    """For programs that are linked with the library, and choose their markers by a variable."""
    wrapper = nsys(trace) if trace else Mode.wrapper
    return Mode(title, preload=[], env={"MARKERS": markers}, wrapper=wrapper, peer=peer)


RUN = {"MPINVTX_RECORD": "profile", "MPINVTX_SOURCES": "default"}
"""What `mpinvtx run` sets."""


def eztrace(mpi: Mpi) -> list[str]:
    """What `eztrace -t MODULE` sets. The command itself looks for its library in /usr."""
    core = tool("eztrace")
    preload = f"LD_PRELOAD={core}:libeztrace-{mpi.family}.so"
    return ["env", f"LD_LIBRARY_PATH={core.parent}", f"EZTRACE_TRACE={mpi.family}", preload]


MODES = {
    "plain": Mode("Plain call", preload=[]),
    "idle": Mode("mpinvtx, no tool"),
    "nsys-mpi": Mode("nsys `--trace=mpi`", preload=[], wrapper=nsys("mpi")),
    "nvtx": Mode("mpinvtx, nsys `--trace=nvtx`", wrapper=nsys("nvtx"), peer="nsys-mpi"),
    "no-markers": marking("Empty loop", "none"),
    "markers-idle": marking("mpinvtx, no tool", "mpinvtx"),
    "nvtx-own": marking("NVTX, nsys", "nvtx", "nvtx"),
    "markers-nvtx": marking("mpinvtx, nsys", "mpinvtx", "nvtx", peer="nvtx-own"),
    "floor": Mode("Two clock reads", preload=[], wrapper=clock_floor),
    "eztrace": Mode("EZTrace", preload=[], wrapper=eztrace),
    "profile": Mode("mpinvtx profile", env={"MPINVTX_RECORD": "profile"}),
    "run": Mode("mpinvtx profile, default sources", env=RUN),
    "trace": Mode("mpinvtx trace", env={"MPINVTX_RECORD": "trace"}, peer="eztrace"),
}

MPI_MODES = ["plain", "idle", "nsys-mpi", "nvtx"]
MPI_PROGRAMS: dict[str, Command] = {
    "c": compiled("calls.c"),
    "mpif.h": compiled("calls.F90", "-DBINDING=1"),
    "mpi": compiled("calls.F90", "-DBINDING=2"),
    "mpi_f08": compiled("calls.F90", "-DBINDING=3"),
    "mpi4py": lambda mpi: [*python(mpi), BENCHES / "calls.py"],
}

MARKER_MODES = ["no-markers", "markers-idle", "nvtx-own", "markers-nvtx"]
MARKER_PROGRAMS = {
    "c": marked("markers.c"),
    "fortran": marked("markers.f90", BENCHES / "markers.c", "-DFORTRAN"),
}

CASES = {
    "allreduce": Case(MPI_PROGRAMS, MPI_MODES),
    "halo": Case(MPI_PROGRAMS, MPI_MODES),
    "polling": Case(MPI_PROGRAMS, MPI_MODES),
    "pingpong": Case(MPI_PROGRAMS, MPI_MODES, ranks=2),
    "literal": Case(MARKER_PROGRAMS, MARKER_MODES),
    "registered": Case(MARKER_PROGRAMS, MARKER_MODES),
}

RECORDER_MODES = ["plain", "floor", "eztrace", "profile", "run", "trace"]
CASES |= {
    f"{name}-recorded": Case({"c": MPI_PROGRAMS["c"]}, RECORDER_MODES, 1 + (name == "pingpong"))
    for name in ["allreduce", "wrapped", "halo", "polling", "probing", "pingpong"]
}

EVERY_CALL = {"MPINVTX_FUNCTIONS": "work", "MPINVTX_THROTTLE": "0"}
MODES |= {
    "uftrace": Mode(
        "`uftrace record -P`",
        preload=[],
        wrapper=lambda mpi: [tool("uftrace"), "record", "--no-libcall", "-P", "^work$"],
    ),
    **{
        f"function-{name}": replace(
            MODES[name], env={**MODES[name].env, **EVERY_CALL}, peer="uftrace"
        )
        for name in ["profile", "trace", "nvtx"]
    },
    "function-counted": Mode(
        "mpinvtx, only counted",
        env={**MODES["trace"].env, **EVERY_CALL, "MPINVTX_THROTTLE": "1000"},
    ),
}
CASES["function"] = Case(
    {"c": compiled("functions.c")},
    ["plain", "uftrace", *(name for name in MODES if name.startswith("function-"))],
)
CASES |= {
    name: Case({"c": compiled("sources.c")}, ["plain", "run"], threads=[threads])
    for name, threads in [("pwrite", 1), ("fprintf", 1), ("region", 2)]
}
