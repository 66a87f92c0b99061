"""Checks that a tool recorded a job."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from harness import LIBRARY, run, tool

Evidence = Callable[[Path, str], bool]
"""Takes the job's folder, and the MPI function that its loop calls."""


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def wrote(files: str) -> Evidence:
    return lambda folder, call: any(
        file.is_file() and file.stat().st_size for file in folder.glob(files)
    )


def in_our_report(files: str) -> Evidence:
    def found(folder: Path, call: str) -> bool:
        inputs = sorted(folder.glob(files))
        if not inputs or not call:
            return bool(inputs)
        command = LIBRARY.with_name("mpinvtx")
        env = {"PATH": f"{tool('nsys').parent}:{os.environ['PATH']}"}
        job = run(command, "report", *inputs, "--format", "json", preload=[], env=env)
        report = json.loads(job.stdout)
        return any(row["name"] == call and row["calls"] for row in report["functions"])

    return found


def in_text(files: str, pattern: str) -> Evidence:
    """`{}` in the pattern stands for the function's name without `MPI_`."""

    def found(folder: Path, call: str) -> bool:
        wanted = re.compile(pattern.format(call.removeprefix("MPI_")).encode(), re.MULTILINE)
        return any(wanted.search(file.read_bytes()) for file in folder.glob(files))

    return found


def in_otf2(folder: Path, call: str) -> bool:
    """Looks at the events, since the definitions also list functions that were never called."""
    entered = re.compile(rf'ENTER .*"{call}_?"'.encode(), re.IGNORECASE)
    for anchor in folder.rglob("*.otf2"):
        command = [tool("otf2"), anchor]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
            if any(map(entered.match, reader.stdout or [])):
                reader.kill()
                return True
    return False


def in_cube(folder: Path, call: str) -> bool:
    """Looks at the call tree, for the same reason."""
    for profile in folder.rglob("*.cubex"):
        with tarfile.open(profile) as archive:
            anchor = archive.extractfile("anchor.xml")
            assert anchor
            cube = ElementTree.parse(anchor)
        regions = {region.get("id"): region.findtext("name") for region in cube.iter("region")}
        if any(regions[node.get("calleeId")] == call for node in cube.iter("cnode")):
            return True
    return False
