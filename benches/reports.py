"""How long `mpinvtx report` takes on the profile of a very wide job, and on Nsight reports."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from harness import LIBRARY, Mpi, build, run, tool
from harness.build import cargo_example
from harness.nsys import profiler

RANKS = 10_000
COMMAND = LIBRARY.with_name("mpinvtx")


def least_seconds(command: Sequence[str | Path], repeats: int) -> str:
    env = {"PATH": f"{tool('nsys').parent}:{os.environ['PATH']}"}
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        run(*command, env=env, preload=[], timeout=600)
        seconds.append(time.perf_counter() - started)
    return f"{min(seconds):.2f}"


def wide_profile(repeats: int) -> list[list[str]]:
    writer = cargo_example("wide_profile")
    folder = run(writer, "run", str(RANKS), preload=[], timeout=600).folder
    table = [[f"Profile of {RANKS:,} ranks", "Seconds", "Output, MB"]]
    for ending in ["text", "json", "csv", "html"]:
        output = folder / f"report.{ending}"
        seconds = least_seconds([COMMAND, "report", folder / "run", "-o", output], repeats)
        table.append([ending, seconds, f"{output.stat().st_size / 1e6:.2f}"])
    shutil.rmtree(folder)
    return table


def nsight_report(mpi: Mpi, calls: int, repeats: int) -> list[list[str]]:
    ledger = build("ledger.c", "-rdynamic", mpi=mpi)
    folder = run(ledger, str(calls // 4), mpi=mpi, around=profiler(mpi), timeout=600).folder
    report, database = folder / "report.nsys-rep", folder / "export.sqlite"
    export: list[str | Path] = [tool("nsys"), "export", "-t", "sqlite", "--include-blobs", "true"]
    commands: dict[str, list[str | Path]] = {
        "`nsys export` alone": [*export, "-f", "true", "-o", database, report],
        "`mpinvtx report`": [COMMAND, "report", report],
        "`mpinvtx report` of the export": [COMMAND, "report", database],
    }
    rows = [[title, least_seconds(command, repeats)] for title, command in commands.items()]
    return [[f"Nsight report of {calls:,} calls", "Seconds"], *rows]
