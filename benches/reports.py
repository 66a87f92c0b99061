"""How long `mpinvtx report` takes on the profile of a very wide job."""

from __future__ import annotations

import shutil
import statistics
import time

from harness import LIBRARY, ROOT, run

RANKS = 10_000


def report_times(repeats: int) -> list[list[str]]:
    cargo = ["cargo", "build", "--release", "--locked", "--example", "wide_profile"]
    run(*cargo, folder=ROOT, preload=[], timeout=600)
    writer = LIBRARY.with_name("examples") / "wide_profile"
    folder = run(writer, "run", str(RANKS), preload=[]).folder
    table = [[f"Profile of {RANKS:,} ranks", "Seconds", "Output, MB"]]
    for ending in ["text", "json", "csv", "html"]:
        output = folder / f"report.{ending}"
        seconds = []
        for _ in range(repeats):
            started = time.perf_counter()
            run(LIBRARY.with_name("mpinvtx"), "report", folder / "run", "-o", output, preload=[])
            seconds.append(time.perf_counter() - started)
        size = output.stat().st_size / 1e6
        table.append([ending, f"{statistics.median(seconds):.2f}", f"{size:.2f}"])
    shutil.rmtree(folder)
    return table
