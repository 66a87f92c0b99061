"""The ways to run a program, each of which is a column."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evidence import Evidence, in_otf2, in_our_report, wrote
from harness import LIBRARY, ROOT, Mpi, build, tool
from harness.mpis import FORTRAN_BINDINGS
from harness.nsys import profiler

Command = Callable[[Mpi], Sequence["str | Path"]]
BENCHES = ROOT / "benches"


@dataclass(frozen=True)
class Mode:
    title: str
    preload: Sequence[Path] = (LIBRARY,)
    env: Mapping[str, str] = field(default_factory=dict)
    wrapper: Command = lambda mpi: []
    """Goes between the launcher and the program."""
    peers: Sequence[str] = ()
    """This mode's cost is compared with the cheapest of these."""
    evidence: Evidence | None = None
    """Without it a tool that recorded nothing would look cheap."""
    blind_to: Sequence[str] = ()
    """The programs whose calls are known to pass it by."""
    thread_safe: bool = True
    may_fail: bool = False
    """If so, a failure costs one cell and not the whole benchmark."""


def peer(
    title: str,
    wrapper: Command,
    evidence: Evidence,
    blind_to: Sequence[str] = (),
    thread_safe: bool = True,
) -> Mode:
    ours_absent = Mode(title, preload=[], wrapper=wrapper, evidence=evidence, may_fail=True)
    return replace(ours_absent, blind_to=blind_to, thread_safe=thread_safe)


def nsys(trace: str) -> Command:
    return lambda mpi: profiler(mpi, trace, inside=True)


def clock_floor(mpi: Mpi) -> list[str]:
    shim = build(BENCHES / "two_clock_reads.c", "-O2", mpi=mpi, name="libfloor.so")
    return ["env", f"LD_PRELOAD={shim}"]


def eztrace(mpi: Mpi) -> list[str]:
    """What `eztrace -t MODULE` sets. The command itself looks for its library in /usr."""
    core = tool("eztrace")
    preload = f"LD_PRELOAD={core}:libeztrace-{mpi.family}.so"
    return ["env", f"LD_LIBRARY_PATH={core.parent}", f"EZTRACE_TRACE={mpi.family}", preload]


def uftrace(mpi: Mpi) -> list[str | Path]:
    return [tool("uftrace"), "record", "--no-libcall", "-P", "^work$"]


def collector() -> Path:
    return build(BENCHES / "collector.c", "-O2", name="librocprofiler-sdk-roctx.so.1")


def itt(mpi: Mpi) -> list[str]:
    return ["env", f"INTEL_LIBITTNOTIFY64={collector()}"]


def roctx(mpi: Mpi) -> list[str]:
    prepend = f'LD_LIBRARY_PATH="{collector().parent}:$LD_LIBRARY_PATH" exec "$@"'
    return ["env", "ROCPROF_MARKER_API_TRACE=1", "sh", "-c", prepend, "sh"]


def recorder(title: str, env: Mapping[str, str], peers: Sequence[str]) -> Mode:
    return Mode(f"mpinvtx {title}", env=env, peers=peers, evidence=in_our_report("mpinvtx*"))


def marking(mode: Mode, markers: str = "mpinvtx", peers: Sequence[str] = ()) -> Mode:
    """For programs that are linked with the library, and choose their markers by a variable."""
    return replace(mode, preload=[], env={**mode.env, "MARKERS": markers}, peers=peers)


def patched(mode: Mode, throttle: int = 0) -> Mode:
    env = {**mode.env, "MPINVTX_FUNCTIONS": "work", "MPINVTX_THROTTLE": str(throttle)}
    return replace(mode, env=env, peers=[] if throttle else ["uftrace"])


RUN = {"MPINVTX_RECORD": "profile", "MPINVTX_SOURCES": "default"}
"""What `mpinvtx run` sets."""
PROFILE_PEERS = ["ipm", "mpip", "caliper-profile", "scorep-profile"]
TRACE_PEERS = ["eztrace", "caliper-trace", "scorep-trace"]
NSYS_REPORT = wrote("*.nsys-rep")
COLLECTED = wrote("collected")

MODES = {
    "plain": Mode("Plain call", preload=[]),
    "idle": Mode("mpinvtx, no tool"),
    "nsys-mpi": peer("nsys `--trace=mpi`", nsys("mpi"), NSYS_REPORT, blind_to=["mpi_f08"]),
    "nvtx": Mode(
        "mpinvtx, nsys `--trace=nvtx`",
        wrapper=nsys("nvtx"),
        peers=["nsys-mpi"],
        evidence=in_our_report("*.nsys-rep"),
    ),
    "itt": Mode("mpinvtx, ITT", wrapper=itt, evidence=COLLECTED),
    "roctx": Mode("mpinvtx, ROCTX", wrapper=roctx, evidence=COLLECTED),
    "floor": Mode("Two clock reads", preload=[], wrapper=clock_floor, blind_to=FORTRAN_BINDINGS),
    "eztrace": peer("EZTrace", eztrace, in_otf2, blind_to=["mpi_f08"]),
    "profile": recorder("profile", {"MPINVTX_RECORD": "profile"}, PROFILE_PEERS),
    "run": recorder("profile, default sources", RUN, PROFILE_PEERS),
    "trace": recorder("trace", {"MPINVTX_RECORD": "trace"}, TRACE_PEERS),
    "uftrace": peer("`uftrace record -P`", uftrace, wrote("uftrace.data/[0-9]*.dat")),
}
MODES |= {
    "no-markers": marking(Mode("Empty loop"), "none"),
    "nvtx-own": marking(peer("NVTX, nsys", nsys("nvtx"), NSYS_REPORT), "nvtx"),
    "markers-nvtx": marking(replace(MODES["nvtx"], title="mpinvtx, nsys"), peers=["nvtx-own"]),
    **{
        f"markers-{name}": marking(MODES[name])
        for name in ["idle", "profile", "trace", "itt", "roctx"]
    },
    **{f"function-{name}": patched(MODES[name]) for name in ["profile", "trace", "nvtx"]},
    "function-counted": patched(replace(MODES["trace"], title="mpinvtx, only counted"), 1000),
}
