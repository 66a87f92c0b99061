"""While it traces, the library changes nothing that a program can observe."""

import pytest
from harness import LIBRARY, MPIS, build, profile, run
from recording import TRACE
from recording import report as recorded


def test_failing_calls_keep_their_codes_and_run_the_handler_once(every_mpi):
    program = build("failing_calls.c", mpi=every_mpi)
    report = profile(program, mpi=every_mpi)
    assert report.job.stdout == run(program, mpi=every_mpi, preload=[]).stdout
    assert report.job.stdout.count("handled 1") == 15
    assert report.counts()["MPI_Send"] == 8
    assert report.payloads("MPI_Scan")[0]["bytes"] == 4
    # Also on MPICH 5, which returns success after a handler.
    assert [event.payload for event in report.ranges[1:31]] == [{}] * 30


def test_truncated_messages_keep_their_codes_and_their_place_in_the_order(every_mpi):
    program = build("truncated.c", mpi=every_mpi)
    job = run(program, mpi=every_mpi, ranks=2, env=TRACE)
    assert job.stdout == run(program, mpi=every_mpi, ranks=2, preload=[]).stdout
    result = recorded(job)
    assert result["trace"]["unmatched_messages"] == 0
    assert sum(row["bytes_received"] for row in result["functions"]) == 20 * 8


def test_callbacks_that_call_mpi_throw_or_jump(every_mpi):
    program = build("callbacks.cpp", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", mpi=every_mpi)
    report = profile(program, mpi=every_mpi, ranks=2)
    assert report.job.lines == sorted(["sum 2", "caught 300, jumped 300", "destructor ran"] * 2)
    for rank in range(2):
        counts = report.counts(rank)
        assert (counts["MPI_Ssend"], counts["MPI_Send"], counts["MPI_Bcast"]) == (600, 600, 1)
    # An abandoned call does not swallow the calls after it.
    nested = [(outer.name, inner.name) for outer, inner in report.nested()]
    assert set(nested) <= {("MPI_Finalize", "MPI_Bcast")}
    assert [payload["bytes"] for payload in report.payloads("MPI_Bcast")] == [4, 4]


def test_errno_signals_and_floating_point_state(each_family):
    program = build("process_state.c", "-lm", mpi=each_family)
    report = profile(program, mpi=each_family)
    assert report.job.stdout == profile(program, mpi=each_family, preload=[]).job.stdout
    assert "errno changed by 0 calls" in report.job.stdout
    assert report.counts()["MPI_Send"] == 30000


@pytest.mark.parametrize("name", ["openmpi4", "mpich5"])
def test_spawn(name):
    mpi = MPIS[name]
    # Open MPI joins two jobs only through TCP, here on the loopback interface.
    report = profile(build("spawn.c", mpi=mpi), mpi=mpi, env={"OMPI_MCA_btl": "self,tcp"})
    assert report.job.lines == ["got 7"]
    counts = report.counts()
    assert (counts["MPI_Comm_spawn"], counts["MPI_Init"], counts["MPI_Comm_disconnect"]) == (
        1,
        2,
        2,
    )
    for payload in report.payloads("MPI_Send") + report.payloads("MPI_Recv"):
        # The other side has no rank in this world.
        assert (payload["bytes"], payload["tag"], payload.get("peer")) == (4, 3, None)
    assert (counts["MPI_Send"], counts["MPI_Recv"]) == (1, 1)


def test_a_pending_cancellation_is_left_to_the_program():
    mpi = MPIS["mpich4"]
    program = build("cancelled_threads.c", mpi=mpi)
    assert run(program, mpi=mpi, env=TRACE).lines == ["cancelled after 100000"] * 2


def test_a_library_whose_functions_have_fortran_mpi_names():
    mpi = MPIS["mpich4"]
    library = build("namesakes.c", mpi=mpi, name="libnamesakes.so")
    program = build("namesakes.c", "-DMAIN", library, "-Wl,--no-as-needed", "-lmpichfort", mpi=mpi)
    report = profile(program, mpi=mpi)
    assert report.job.lines == ["42 28"]
    assert report.counts() == {"MPI_Init": 1, "MPI_Finalize": 1}


def test_a_libc_wrapper_that_calls_dlsym_while_we_patch():
    mpi = MPIS["mpich4"]
    preload = [LIBRARY, build("lazy_wrapper.c", name="liblazy.so")]
    env = TRACE | {"MPINVTX_FUNCTIONS": "main"}
    assert run(build("sums.c", mpi=mpi), mpi=mpi, preload=preload, env=env).lines == ["sum 1"]


def test_our_thread_does_not_outlive_the_programs():
    mpi = MPIS["mpich4"]
    env = {"NVTX_INJECTION64_PATH": str(build("threadless_tool.c", name="libtool.so"))}
    assert run(build("main_ends_first.c", mpi=mpi), mpi=mpi, env=env).lines == ["done"]
