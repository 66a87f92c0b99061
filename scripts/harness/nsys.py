"""Runs a command under nsys."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.launch import Job, new_folder, run
from harness.mpis import Mpi
from harness.report import Report
from harness.tools import tool

# nsys reports its progress on the program's standard output.
PROGRESS = re.compile(
    r"Collecting data\.\.\.\n|Generating '.*'\n|\r\[1/1\] \[[^]]*\] \S+\.nsys-rep"
    r"|Generated:\n|[ \t]+\S+\.nsys-rep\n"
)


def profiler(
    mpi: Mpi | None, trace: str = "nvtx", nsys: str = "nsys", inside: bool = False
) -> list[str]:
    """The words to put before a command, or before the launcher."""
    output = f"rank%q{{{mpi.rank_variable}}}" if mpi and inside else "report"
    words = [str(tool(nsys)), "profile", "-s", "none", "--cpuctxsw=none", "-t", trace, "-o", output]
    if mpi and "mpi" in trace:
        words.append(f"--mpi-impl={mpi.family}")
    return words


def profile(
    *command: str | Path,
    mpi: Mpi | None = None,
    trace: str = "nvtx",
    nsys: str = "nsys",
    options: Sequence[str] = (),
    inside: bool = False,
    **keywords: Any,
) -> Report:
    """`nsys mpirun command`, or with `inside`, `mpirun nsys command`. Takes `run`'s keywords."""
    words = [*profiler(mpi, trace, nsys, inside), *options]
    outer = list(keywords.pop("around", ()))
    before, around = (words, outer) if inside else ([], outer + words)
    job = run(*before, *command, mpi=mpi, around=around, **keywords)
    # On a busy machine nsys now and then loses its own daemon when a process ends abruptly.
    if "Connection reset by peer" in job.stderr and not any(job.folder.glob("*.nsys-rep")):
        job = run(*before, *command, mpi=mpi, around=around, **keywords)
    reports = sorted(job.folder.glob("*.nsys-rep"))
    if not reports:
        raise RuntimeError(f"nsys wrote no report\n{job.stdout}\n{job.stderr}")
    lines = PROGRESS.sub("", job.stdout).splitlines()
    job = replace(job, stdout="".join(f"{line}\n" for line in lines if line))
    return read(job, reports, nsys)


def read(job: Job, reports: Sequence[Path], nsys: str = "nsys") -> Report:
    """Exports each report beside it, and again with its payloads decoded once one is read."""
    blobs = [] if nsys == "nsys2024" else ["--include-blobs", "true"]
    databases = [export(it, it.with_suffix(".sqlite"), nsys, blobs) for it in reports]
    return Report.read(job, databases, lambda index: export_json(reports[index], nsys))


def export_json(report: Path, nsys: str = "nsys") -> Path:
    """Decoding the payloads takes nsys some thirty times as long as the rest of an export."""
    return export(report, new_folder() / "json.sqlite", nsys, ["--include-json", "true"])


def export(report: Path, database: Path, nsys: str, options: Sequence[str]) -> Path:
    run(tool(nsys), "export", "-t", "sqlite", *options, "-o", database, report, preload=[])
    return database
