"""What traced functions add to a whole job: the patching, and ABINIT's preset."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from harness import ROOT, build, run, tool
from harness.abinit import abinit_options

# The harness polls for the end of a job, which is too coarse here.
TIMED = ["bash", "-c", 'LC_ALL=C TIMEFORMAT="took %R"; time "$@"', "-"]


def seconds(command: Sequence[str | Path], functions: str) -> float:
    """Of a job that records a trace."""
    options = abinit_options(grid=12)
    options["env"] |= {
        "MPINVTX_RECORD": "trace",
        "MPINVTX_FUNCTIONS": functions,
        "MPINVTX_PROGRAM": Path(command[0]).name,
    }
    job = run(*TIMED, *command, timeout=600, **options)
    shutil.rmtree(job.folder)
    return float(re.findall(r"took (\S+)", job.stderr)[-1])


def patching(repeats: int) -> list[list[str]]:
    many, abinit = build(ROOT / "benches/many_functions.c"), tool("abinit10")
    jobs: dict[str, tuple[Sequence[str | Path], str]] = {
        "Patching 5,000 small functions": ([many], "work*"),
        "Patching all of ABINIT 10": ([abinit, "--version"], "*"),
        "Patching the `abinit` preset": ([abinit, "--version"], "abinit"),
        "A silicon run with the `abinit` preset": ([abinit, "si.abi"], "abinit"),
    }
    table = [["ms a job", "No function traced", "Added"]]
    for title, (command, functions) in jobs.items():
        turns = [(seconds(command, ""), seconds(command, functions)) for _ in range(repeats)]
        without, traced = map(min, zip(*turns, strict=True))
        table.append([title, f"{without * 1e3:,.0f}", f"{(traced - without) * 1e3:+,.0f}"])
    return table
