"""Releases of nsys that take no batches, or take them only in order."""

from harness import MPIS, build, build_with_markers, profile
from harness.mpis import NO_YIELD
from recording import calls, function
from test_endings import CALLS, ended
from test_nsight import imported, reports_of


def test_nsys_2025_gets_batches_of_many_layouts_inside_markers(one_mpi):
    program = build_with_markers("planted.c", mpi=one_mpi)
    taken = profile(program, "chatter", "1", "300", mpi=one_mpi, nsys="nsys2025")
    wanted = {"MPI_Sendrecv_replace": 3000, "MPI_Allreduce": 10, "MPI_Init": 1, "MPI_Finalize": 1}
    assert taken.counts() == wanted | {"step": 10}
    result = imported(*reports_of(taken), nsys="nsys2025")
    assert calls(result) == wanted
    assert function(result, "MPI_Allreduce")["bytes_sent"] == 8 * 10
    step = function(result, "step")
    assert step["exclusive_seconds"] < step["seconds"]


def test_nsys_2024_gets_every_range(one_mpi):
    """It takes no batches."""
    assert ended(one_mpi, "return", nsys="nsys2024").counts() == {
        "MPI_Init_thread": 1,
        "MPI_Barrier": CALLS,
        "MPI_Finalize": 1,
    }


def test_nsys_2024_gets_the_count_of_a_fold():
    mpi = MPIS["mpich4"]
    report = profile(build("polling.c", mpi=mpi), mpi=mpi, nsys="nsys2024", env=NO_YIELD)
    assert sum(payload["value"] for payload in report.payloads("MPI_Iprobe")) == 100_000
    assert report.nested() == []
