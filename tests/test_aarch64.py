"""The library on 64-bit Arm: a cross build records Debian's MPICH under an emulator."""

import os
from functools import cache

import pytest
from harness import MPIS, ROOT, build, run, tool
from harness.mpis import Mpi
from recording import TRACE, assert_ledger, callers, calls, ledger, report

TARGET = "aarch64-unknown-linux-gnu"


class ArmMpich(Mpi):
    """It is launched by the host's MPICH."""

    def compiler(self, source):
        libraries = tool("mpich-aarch64")
        name = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}[source.suffix.lower()]
        return [
            str(tool("gcc-aarch64").with_name(f"aarch64-linux-gnu-{name}")),
            "-mbranch-protection=standard",
            f"-I{libraries}/../../include/aarch64-linux-gnu/mpich",
            f"-Wl,-L{libraries},-rpath-link={libraries},--no-as-needed",
            "-lmpich",
            *["-lmpichfort"] * (name == "gfortran"),
        ]


ARM = ArmMpich("aarch64", "mpich4", "mpich", MPIS["mpich4"].variables)


@cache
def library():
    cargo, folder = tool("rust-aarch64"), ROOT / "target/cross"
    env = {
        "PATH": f"{cargo.parent}:{os.environ['PATH']}",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "aarch64-linux-gnu-gcc",
    }
    tool("gcc-aarch64")
    flags = [
        "--release",
        "--locked",
        "-p",
        "libmpinvtx",
        "--target",
        TARGET,
        "--target-dir",
        folder,
    ]
    run(cargo, "build", *flags, folder=ROOT, env=env, preload=[], timeout=1800)
    return folder / TARGET / "release/libmpinvtx.so"


def emulate(*command, ranks=1, env=TRACE, traced=True):
    emulator = [tool("qemu"), "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
    emulator += ["-E", f"LD_LIBRARY_PATH={tool('mpich-aarch64')}"]
    emulator += ["-E", f"LD_PRELOAD={library()}"] * traced
    return run(*emulator, *command, mpi=ARM, ranks=ranks, env=env, preload=[])


def test_counts_bytes_and_peers():
    job = emulate(ledger(ARM), ranks=2)
    assert (job.lines, job.messages) == (["sum 2"], [])
    assert_ledger(report(job), 2)


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fstack-arrays -fno-inline"])
def test_fortran_call_sites_behind_signed_return_addresses(flags):
    job = emulate(build("wrapped.f90", *flags.split(), mpi=ARM))
    assert callers(report(job)) == {"density": 200, "forces": 50}


def test_arguments_on_the_stack():
    """The tag, communicator and status of MPI_Sendrecv lie beyond the eight registers."""
    job = emulate(build("point_to_point.c", mpi=ARM), ranks=3)
    expected = "".join(file.read_text() for file in job.folder.glob("expected.*"))
    assert calls(report(job))["MPI_Sendrecv"] == expected.count("MPI_Sendrecv(") > 0


def test_exceptions_and_jumps_pass_through():
    job = emulate(build("callbacks.cpp", "-DMPICH_SKIP_MPICXX", mpi=ARM), ranks=2)
    assert job.lines == sorted(["sum 2", "caught 300, jumped 300", "destructor ran"] * 2)
    assert calls(report(job))["MPI_Ssend"] == 1200


def test_functions_found_with_dlsym():
    job = emulate(build("by_handle.c", mpi=ARM), "libmpich.so.12")
    assert job.lines == ["sum 1"]
    assert calls(report(job))["MPI_Allreduce"] == 100


def test_process_state_is_kept_and_function_tracing_is_declined():
    program = build("process_state.c", "-lm", mpi=ARM)
    job = emulate(program, env=TRACE | {"MPINVTX_FUNCTIONS": "main"})
    assert job.stdout == emulate(program, traced=False).stdout
    (message,) = job.messages
    assert "only on x86-64" in message
    assert calls(report(job))["MPI_Send"] == 30000
