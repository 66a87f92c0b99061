"""Fortran calls are counted once, under their C names, and see their own arguments."""

import struct
from collections import Counter
from functools import cache

import pytest
from harness import MPIS, build, one_rank_each, profile, run
from recording import PROFILE, calls
from recording import report as recorded

FORTRAN_MPIS = [name for name, mpi in MPIS.items() if mpi.bindings]
CALLS = {
    "MPI_Allreduce": 100,
    "MPI_Allgather": 1,
    "MPI_Irecv": 1,
    "MPI_Isend": 2,
    "MPI_Waitall": 1,
    "MPI_Recv": 1,
    "MPI_Wait": 1,
    "MPI_Bcast": 1,
    "MPI_Sendrecv": 1,
    "MPI_File_open": 1,
    "MPI_File_set_view": 1,
    "MPI_File_write_all": 1,
    "MPI_File_close": 1,
    "MPI_Barrier": 1,
    "MPI_Ssend": 1,
    "MPI_Finalize": 1,
}
LOCAL_CALLS = {
    "MPI_Comm_rank": 1,
    "MPI_Comm_size": 1,
    "MPI_Get_address": 1,
    "MPI_Type_create_hindexed": 1,
    "MPI_Type_commit": 1,
    "MPI_Type_free": 1,
    "MPI_Comm_set_name": 2,
    "MPI_Comm_get_name": 1,
    "MPI_Info_create": 1,
    "MPI_Info_set": 1,
    "MPI_Info_get_valuelen": 1,
    "MPI_Info_free": 1,
    "MPI_Wtime": 2,
    "MPI_Comm_set_errhandler": 1,
    "MPI_Error_class": 1,
}


@cache
def traced(name, include="", trace="nvtx"):
    """One job in which each rank uses another binding."""
    mpi = MPIS[name]
    flags = ["-fallow-argument-mismatch", "-w"]
    if mpi.family == "openmpi":  # MPICH's UCX trips the traps by itself.
        flags.append("-ffpe-trap=invalid,zero,overflow")
    programs = [
        [build("bindings.F90", f"-DBINDING={number + 1}", *flags, mpi=mpi)]
        for number in range(len(mpi.bindings))
    ]
    env = {"MPINVTX_INCLUDE": include}
    return profile(*one_rank_each(programs), mpi=mpi, env=env, trace=trace)


def init_of(binding):
    return {"MPI_Init" if binding == "mpi" else "MPI_Init_thread": 1}


@pytest.mark.parametrize("name", FORTRAN_MPIS)
def test_results_are_unchanged(name):
    job, ranks = traced(name).job, len(MPIS[name].bindings)
    assert job.lines == [f"done {rank}" for rank in range(ranks)]
    assert (job.folder / "written").read_bytes() == struct.pack(f"{ranks}i", *range(ranks))
    assert job.messages == []


@pytest.mark.parametrize("name", FORTRAN_MPIS)
def test_each_call_counts_once(name):
    report = traced(name)
    for rank, binding in enumerate(MPIS[name].bindings):
        assert report.counts(rank) == CALLS | init_of(binding), binding
    assert report.nested() == []


@pytest.mark.parametrize("name", FORTRAN_MPIS)
def test_sentinels_give_true_payloads(name):
    report, ranks = traced(name), len(MPIS[name].bindings)
    for rank, binding in enumerate(MPIS[name].bindings):
        expected = {
            "MPI_Allreduce": {"bytes": 12, "comm": 0},
            "MPI_Allgather": {"bytes": 8 * ranks},
            "MPI_Waitall": {"bytes": 40},
            "MPI_Recv": {"bytes": 16, "peer": (rank - 1) % ranks, "tag": 8},
            "MPI_Bcast": {"bytes": 28, "root": 1},
            "MPI_Sendrecv": {"bytes": 16, "peer": rank, "comm": 1},
            "MPI_File_write_all": {"bytes": 4},
        }
        for function, fields in expected.items():
            assert report.payloads(function, rank)[-1].items() >= fields.items(), binding


@pytest.mark.parametrize("name", FORTRAN_MPIS)
def test_helper_calls_of_the_bindings_stay_hidden(name):
    report = traced(name, include="all")
    for rank, binding in enumerate(MPIS[name].bindings):
        assert report.counts(rank) == CALLS | LOCAL_CALLS | init_of(binding), binding


@pytest.mark.parametrize("name", FORTRAN_MPIS)
def test_nsys_gains_mpi_f08_and_right_in_place_sums(name):
    """The program checks the sums itself."""
    report = traced(name, trace="mpi,nvtx")
    for rank, binding in enumerate(MPIS[name].bindings):
        assert report.counts(rank) == CALLS | init_of(binding), binding
        wanted = Counter(MPI_Allreduce=100, MPI_Isend=2, MPI_Barrier=2, MPI_Finalize=1)
        assert {call: report.nsys_counts(rank)[call] for call in wanted} == wanted, binding


@pytest.mark.parametrize("name", ["openmpi4", "mpich4"])
def test_other_spellings_of_external_names(name):
    mpi, flags = MPIS[name], ["-fno-underscoring", "-fsecond-underscore"]
    programs = [[build("spellings.f90", flag, mpi=mpi)] for flag in flags]
    report = profile(*one_rank_each(programs), mpi=mpi)
    assert report.counts() == {"MPI_Init": 2, "MPI_Allreduce": 200, "MPI_Finalize": 2}


@pytest.mark.parametrize("name", ["openmpi4", "mpich4"])
def test_a_program_with_profiling_wrappers_of_its_own(name):
    mpi = MPIS[name]
    job = run(build("own_wrappers.f90", mpi=mpi), mpi=mpi, env=PROFILE)
    assert job.lines == ["3"]
    assert calls(recorded(job)) == {"MPI_Init": 1, "MPI_Barrier": 3, "MPI_Finalize": 1}
