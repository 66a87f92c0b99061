"""Every call is one range, in order, with true bytes, peer, root, tag and communicator."""

import pytest
from expectations import differences
from harness import MPIS, build, profile

PROGRAMS = {
    "point_to_point.c": 3,
    "requests.c": 2,
    "collectives.c": 3,
    "topologies.c": 3,
    "windows_and_files.c": 2,
}


def check(mpi, source, ranks, *flags, **options):
    report = profile(build(source, *flags, mpi=mpi), mpi=mpi, ranks=ranks, **options)
    found = differences(report, ranks)
    assert not found, "\n".join([f"{len(found)} differences in {source}", *found[:40]])
    assert report.job.messages == []
    # These programs have no callbacks, so a nested range would be a call of the MPI's own.
    assert report.nested() == []


@pytest.mark.parametrize("source", PROGRAMS)
def test_calls_in_quick_succession(every_mpi, source):
    check(every_mpi, source, PROGRAMS[source])


@pytest.mark.parametrize("source", ["point_to_point.c", "requests.c"])
def test_calls_sparse_enough_to_be_pushed_directly(one_mpi, source):
    check(one_mpi, source, PROGRAMS[source], env={"PAUSE_BETWEEN_CALLS": "1000"})


@pytest.mark.parametrize("source", ["point_to_point.c", "requests.c"])
def test_beside_the_mpi_tracer_of_nsys(each_family, source):
    check(each_family, source, PROGRAMS[source], trace="mpi,nvtx")


@pytest.mark.parametrize("source", ["collectives.c", "topologies.c"])
@pytest.mark.parametrize("name", ["mpich4", "abi"])
def test_large_count_forms(name, source):
    check(MPIS[name], source, PROGRAMS[source], "-DLARGE")


@pytest.mark.parametrize("name", ["openmpi5", "mpich5", "abi"])
def test_sizes_over_4_gib(name):
    check(MPIS[name], "large_counts.c", 1)


@pytest.mark.parametrize("name", [name for name in MPIS if name != "openmpi4"])
def test_sessions_only_program(name):
    check(MPIS[name], "session.c", 2)
