"""A run of failed polls is one range with the exact count."""

import pytest
from harness import build, profile
from harness.mpis import NO_YIELD

POLLS = {
    "MPI_Test": 10_000_000,
    "MPI_Iprobe": 100_000,
    "MPI_Testany": 1001,
    "MPI_Testsome": 1002,
    "MPI_Testall": 1003 + 1004 + 1005,
    "MPI_Improbe": 1006,
}


@pytest.fixture(scope="module")
def report(each_family):
    return profile(build("polling.c", mpi=each_family), mpi=each_family, env=NO_YIELD)


def test_counts_are_exact(report):
    assert {name: report.counts()[name] for name in POLLS} == POLLS


def test_the_trace_is_small(report):
    # Each time that the process loses its core, a fold may end.
    assert len(report.ranges) < 5000
    assert report.nested() == []


def test_another_call_or_a_long_pause_ends_a_fold(report):
    total, boundaries = 0, set()
    for fold in report.named("MPI_Testall"):
        total += fold.calls
        boundaries.add(total)
    assert boundaries >= {1003, 1003 + 1004}
