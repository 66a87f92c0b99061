"""Traced functions in the recorder's reports, up to real applications."""

import platform
import re
import shutil
from collections import Counter

import pytest
from harness import MPIS, ROOT, build, run, tool
from harness.mpis import ABINIT_10_MPI
from recording import function, mpinvtx, record, report

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="patching is for x86-64")


@pytest.fixture(scope="module")
def phases(one_mpi):
    solver = build("functions/solver.c", "-O2", "-lm", "-fcf-protection=none", name="libsolver.so")
    return build("functions/phases.c", "-O2", solver, "-lm", mpi=one_mpi)


def function_calls(result):
    return {it["name"]: it["calls"] for it in result["functions"] if it["category"] == "function"}


@pytest.mark.parametrize("mode", ["profile", "trace"])
def test_timed_and_counted_functions(phases, one_mpi, mode):
    flags = ["--record", mode, "--functions", "step,exchange,solve,tick", "--throttle", "1000"]
    job = record(phases, "3000000", mpi=one_mpi, ranks=2, flags=flags)
    result = report(job)
    assert function_calls(result) == {"step": 6, "exchange": 6, "solve": 6, "tick": 6_000_000}

    step, exchange, solve, barrier, tick = (
        function(result, name) for name in ["step", "exchange", "solve", "MPI_Barrier", "tick"]
    )
    inside = exchange["seconds"] + solve["seconds"]
    assert step["exclusive_seconds"] == pytest.approx(step["seconds"] - inside, abs=1e-7)
    assert step["mpi_seconds"] == exchange["mpi_seconds"] == pytest.approx(barrier["seconds"])
    assert solve["mpi_seconds"] == step["untimed_calls"] == 0
    assert tick["untimed_calls"] > 5_000_000
    assert tick["exclusive_seconds"] is tick["imbalance_seconds"] is None
    text = mpinvtx("report", job.folder / "run", "--all").stdout
    assert re.search(r" >[\d.]+ .s .* tick\n", text)


def test_a_killed_job_keeps_its_counts_and_open_functions(phases, one_mpi):
    flags = ["--functions", "main,tick", "--throttle", "1000"]
    job = record(phases, "3000000", "killed", mpi=one_mpi, flags=flags, check=False)
    result = report(job)
    assert function(result, "tick")["calls"] == 3_000_000
    assert function(result, "main")["unfinished_calls"] == 1


def uftrace_calls(patterns, *command, **options):
    """An independent count, by symbol, over all ranks."""
    patches = [word for pattern in patterns for word in ("-P", pattern)]
    tracer = [tool("uftrace"), "record", "--no-libcall", "--no-event", *patches]
    in_own_folder = ["sh", "-c", 'exec env UFTRACE_DIR=uftrace.$$ "$@"', "-"]
    job = run(*in_own_folder, *tracer, *command, preload=[], **options)
    counts = Counter()
    for folder in job.folder.glob("uftrace.*"):
        table = run(tool("uftrace"), "report", "-d", folder, "-f", "call", preload=[]).stdout
        counts.update({name: int(n) for n, name in re.findall(r"^ *(\d+) +(\S+)$", table, re.M)})
    return job, counts
