"""Batching loses no finished call, however the process ends."""

import pytest
from harness import MPIS, build, profile, run

CALLS = 20011


def ended(mpi, *arguments, **options):
    return profile(build("endings.c", mpi=mpi), *arguments, mpi=mpi, check=False, **options)


@pytest.mark.parametrize(
    "ending", ["return", "exit", "_exit", "fork", "return from-thread", "_exit from-thread"]
)
def test_every_call_is_there_once(one_mpi, ending):
    assert ended(one_mpi, *ending.split()).counts()["MPI_Barrier"] == CALLS


def test_exec_goes_ahead(one_mpi):
    """nsys drops all events from before an exec, its own too."""
    job = ended(one_mpi, "exec").job
    assert (job.status, job.lines, job.messages) == (0, ["replaced"], [])


def test_calls_from_an_exit_handler(one_mpi):
    counts = ended(one_mpi, "atexit").counts()
    assert (counts["MPI_Barrier"], counts["MPI_Finalize"]) == (2 * CALLS, 1)


@pytest.mark.parametrize("ending", ["abort", "abort from-thread"])
def test_abort(each_family, ending):
    report = ended(each_family, *ending.split())
    assert report.job.status == 42
    assert report.counts()["MPI_Barrier"] == CALLS
    assert any("MPI_Abort" in event.name for event in report.ranges + report.marks)


@pytest.mark.parametrize("ending", ["term", "kill", "crash"])
def test_a_signal_ends_the_job_as_it_would_without_us(ending):
    mpi = MPIS["mpich4"]
    plain = run(build("endings.c", mpi=mpi), ending, mpi=mpi, preload=[], check=False)
    assert ended(mpi, ending).job.status == plain.status != 0


def test_a_kill_loses_no_older_call():
    assert ended(MPIS["mpich4"], "late-kill").counts()["MPI_Barrier"] == CALLS + 3


def test_a_hang_shows_the_calls_before_it_and_the_stuck_one():
    report = ended(MPIS["mpich4"], "hang", options=["--duration=6"])
    assert report.counts()["MPI_Barrier"] == CALLS
    assert "rank 0 is in MPI_Recv" in {mark.name for mark in report.marks}


def test_a_hang_in_a_polling_loop_can_be_seen():
    report = ended(MPIS["mpich4"], "poll", options=["--duration=6"])
    assert report.counts()["MPI_Barrier"] == CALLS
    assert any("MPI_Iprobe" in event.name for event in report.ranges + report.marks)
