"""Run examples/heat.c on two ranks under nsys, and print the ranges.

Where there is no nsys, or with NSYS=no, it runs under `mpinvtx run` and prints the report.
"""

import os
import shutil
import sys
from pathlib import Path

from harness import LIBRARY, MPIS, ROOT, Mpi, Report, build, profile, run
from harness.nsys import profiler
from harness.tools import TOOLS, locate
from install import install

FOLDER = ROOT / "target/demo"


def choose_mpi() -> Mpi:
    """The one on the path, or else one that is installed, or else one to install."""
    on_path = [mpi for mpi in MPIS.values() if TOOLS[mpi.package].on_path()]
    installed = [mpi for mpi in MPIS.values() if locate(mpi.package)]
    installable = [mpi for mpi in MPIS.values() if not TOOLS[mpi.package].obstacle()]
    return [*on_path, *installed, *installable][0]


def print_ranges(report: Report) -> None:
    print("\nThe first ranges of rank 0:\n")
    for event in report.named(rank=0)[:7]:
        fields = " ".join(f"{name}={value}" for name, value in event.payload.items())
        print(f"  {event.name:<14} {event.duration / 1e3:>10.1f} µs   {fields}")
    print(f"\nBoth ranks:\n\n  {'':<14} {'calls':>6} {'ms':>9} {'bytes':>7}")
    for name, calls in report.counts().items():
        time = sum(event.duration for event in report.named(name))
        size = sum(payload.get("bytes", 0) for payload in report.payloads(name))
        print(f"  {name:<14} {calls:>6} {time / 1e6:>9.2f} {size:>7}")


def record(mpi: Mpi, program: Path) -> None:
    command = [str(LIBRARY.with_name("mpinvtx")), "run", "--"]
    print(*command, mpi.command("mpirun"), "-n 2", program)
    job = run(program, mpi=mpi, ranks=2, around=command, preload=[], folder=FOLDER)
    print(job.stdout + job.stderr, end="")


def main() -> None:
    mpi = choose_mpi()
    nsys = next((name for name in ["nsys2024", "nsys2025"] if TOOLS[name].on_path()), "nsys")
    if not install([mpi.package]):
        sys.exit("Cannot go on without the tools named above.")
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    program = Path(shutil.copy(build(ROOT / "examples/heat.c", mpi=mpi), FOLDER))
    if os.environ.get("NSYS") == "no" or not install([nsys]):
        print("With no nsys, mpinvtx records the job itself.\n")
        record(mpi, program)
        return
    parts = [f"LD_PRELOAD={LIBRARY}", f"{mpi.command('mpirun')} -n 2"]
    print(*parts, " ".join(profiler(mpi, nsys=nsys, inside=True)), program, sep=" \\\n  ")
    report = profile(program, mpi=mpi, ranks=2, nsys=nsys, inside=True, folder=FOLDER)
    print(report.job.stdout + report.job.stderr, end="")
    if not report.ranges:
        sys.exit("The reports hold no ranges.")
    print_ranges(report)
    print(f"\nOpen the reports together to see the timeline: {FOLDER}/rank*.nsys-rep")


if __name__ == "__main__":
    main()
