"""The benchmark runs. Its figures are not checked here."""

import re
import sys

from harness import ROOT, run, tool


def bench(*arguments):
    command = [sys.executable, ROOT / "benches/bench.py", "--calls", "600", "--repeats", "1"]
    env = {"PYTHONPATH": str(ROOT / "scripts")}
    for name in ["nsys", "openmpi4", "gfortran"]:
        tool(name)
    return run(*command, *arguments, env=env, preload=[], timeout=300).stdout


def test_it_compares_us_with_nsys():
    output = bench("--case", "halo", "--program", "c", "--threads", "1")
    assert re.search(r"^\| ns a call .*--trace=mpi.*--trace=nvtx", output, re.MULTILINE)
    assert re.search(r"^\| halo \| c \| 1 \| [\d,.]+ (\| [+-][^|]+){3}", output, re.MULTILINE)


def test_it_builds_for_every_language():
    output = bench("--case", "polling", "--mode", "plain", "--threads", "1")
    programs = re.findall(r"^\| polling \| (\S+) \| 1 \|", output, re.MULTILINE)
    assert programs == ["c", "mpif.h", "mpi", "mpi_f08", "mpi4py"]


def test_it_compares_the_analysis_with_otf2_print():
    tool("otf2")
    tool("time")
    output = bench("--case", "analysis")
    assert re.search(r"^\| `report` \| 64 \| 8 \| [\d.]+ \| \d+ \|", output, re.MULTILINE)
    assert "| `otf2-print --silent` | 64 | 1 |" in output
