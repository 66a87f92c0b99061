"""How long the command takes on a small trace, the profile of a wide job and Nsight reports."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from cases import C_ONLY
from evidence import bytes_in
from harness import LIBRARY, Mpi, build, run, tool
from harness.build import cargo_example
from harness.launch import new_folder
from harness.nsys import profiler
from stopwatch import seconds

RANKS = 10_000
COMMAND = LIBRARY.with_name("mpinvtx")


def least_seconds(command: Sequence[str | Path], repeats: int) -> str:
    env = {"PATH": f"{tool('nsys').parent}:{os.environ['PATH']}"}
    return f"{min(seconds(*command, env=env, preload=[]) for _ in range(repeats)):.3f}"


def each_command(title: str, folder: Path, exports: Sequence[str], repeats: int) -> list[list[str]]:
    """On the recording in `folder/run`."""
    recording = folder / "run"
    commands = {f"report --format {name}": [recording] for name in ["text", "json", "csv", "html"]}
    commands["diff"] = [recording, recording]
    commands |= {f"export --format {name}": [recording] for name in exports}
    table = [[title, "Seconds", "Output, MB"]]
    for words, inputs in commands.items():
        output = new_folder()
        # Unlike a report, an export does not replace an earlier one by itself.
        force = ["--force"] if words.startswith("export") else []
        command: list[str | Path] = [COMMAND, *words.split(), *inputs, *force, "-o", output / "out"]
        took = least_seconds(command, repeats)
        table.append([f"`{words}`", took, f"{bytes_in(output) / 1e6:.2f}"])
    table.append(["`status`", least_seconds([COMMAND, "status", recording], repeats), ""])
    shutil.rmtree(folder)
    return table


def small_trace(mpi: Mpi, repeats: int) -> list[list[str]]:
    record: list[str | Path] = [COMMAND, "run", "--trace", "-o", "run", "--"]
    program = [*C_ONLY["c"](mpi), "pingpong", "1000", "1"]
    folder = run(*program, mpi=mpi, ranks=2, preload=[], around=record).folder
    exports = ["perfetto", "otf2", "parquet"]
    return each_command("Trace of 2,000 calls on two ranks", folder, exports, repeats)


def wide_profile(repeats: int) -> list[list[str]]:
    writer = cargo_example("wide_profile")
    folder = run(writer, "run", str(RANKS), preload=[], timeout=600).folder
    return each_command(f"Profile of {RANKS:,} ranks", folder, [], repeats)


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
