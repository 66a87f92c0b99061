"""Runs the `mpinvtx` command, and reads what it recorded."""

import json
from collections import Counter

from harness import LIBRARY, ROOT, build, run

COMMAND = LIBRARY.with_name("mpinvtx")
TRACE = {"MPINVTX_RECORD": "trace", "MPINVTX_OUTPUT": "run"}
PROFILE = TRACE | {"MPINVTX_RECORD": "profile"}


def mpinvtx(*arguments, **options):
    return run(COMMAND, *arguments, **{"preload": [], **options})


def record(*command, flags=(), **options):
    """`mpinvtx run -o run [flags] -- [mpirun] command`"""
    around = [*options.pop("around", []), COMMAND, "run", "-o", "run", *flags, "--"]
    return run(*command, around=around, **{"preload": [], **options})


def report(job, *flags, folder="run"):
    """The JSON, with the sampled rows of `functions` moved to `sampled`: they come by chance."""
    result = json.loads(mpinvtx("report", job.folder / folder, "--format", "json", *flags).stdout)
    rows = result["functions"]
    result["functions"] = [row for row in rows if not row["sampled"]]
    return result | {"sampled": [row for row in rows if row["sampled"]]}


def calls(result):
    return {row["name"]: row["calls"] for row in result["functions"] if row["group"] == "MPI"}


def callers(result, name="MPI_Allreduce"):
    found = Counter()
    for site in result["call_sites"]:
        found[site["caller"]] += site["calls"] * (site["function"] == name)
    return +found


def function(result, name):
    (row,) = (row for row in result["functions"] if row["name"] == name)
    return row


def line_of(source, text):
    lines = (ROOT / "tests/programs" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def ledger(mpi):
    return build("ledger.c", "-rdynamic", mpi=mpi)


def assert_ledger(result, ranks, steps=100):
    each = dict.fromkeys(["MPI_Irecv", "MPI_Send", "MPI_Wait", "MPI_Allreduce"], ranks * steps)
    assert calls(result) == each | {"MPI_Init": ranks, "MPI_Finalize": ranks}
    assert function(result, "MPI_Send")["bytes_sent"] == 40 * ranks * steps
    assert function(result, "MPI_Wait")["bytes_received"] == 40 * ranks * steps
    pairs = {(it["from"], it["to"]): (it["messages"], it["bytes"]) for it in result["matrix"]}
    assert pairs == {(rank, (rank + 1) % ranks): (steps, 40 * steps) for rank in range(ranks)}


def export(folder, name, *flags):
    """Exports the run in `folder` in the format of this name, and returns the result."""
    job = mpinvtx("export", folder / "run", "--format", name, "-o", "result", *flags)
    return job.folder / "result"
