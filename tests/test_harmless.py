"""With no tool attached, and in processes that are not MPI, the library does nothing."""

import re
import sys

import pytest
from harness import LIBRARY, ROOT, build, profile, run

NOT_MPI = {
    "sh": ["sh", "-c", "echo out; echo err >&2; exit 3"],
    "ls": ["ls", "-a", "absent", "."],
    "python": [sys.executable, "-c", "import ctypes, json, ssl; print(json.dumps([1]))"],
}


def assert_unchanged(*command, **options):
    plain = run(*command, preload=[], check=False, **options)
    job = run(*command, check=False, **options)
    assert (job.status, job.lines, job.stderr) == (plain.status, plain.lines, plain.stderr)
    assert list(job.folder.iterdir()) == []
    return job


@pytest.mark.parametrize("bind_now", ["", "1"])
@pytest.mark.parametrize("name", NOT_MPI)
def test_other_programs(name, bind_now):
    assert assert_unchanged(*NOT_MPI[name], env={"LD_BIND_NOW": bind_now}).stdout


def test_launchers(every_mpi):
    job = assert_unchanged("echo", "hello", mpi=every_mpi, ranks=2, env={"LD_BIND_NOW": "1"})
    assert job.lines == ["hello", "hello"]


def test_an_mpi_program_gets_no_thread_file_or_message(every_mpi):
    job = assert_unchanged(build("footprint.c", "-DWITH_MPI", mpi=every_mpi), mpi=every_mpi)
    assert "threads" in job.stdout


def test_other_programs_under_nsys():
    script = f"{build('footprint.c')}; {build('weak_probe.c')}; ls -d /; {sys.executable} -V"
    options = {"env": {"LD_BIND_NOW": "1"}}
    plain = profile("sh", "-c", script, preload=[], **options).job
    report = profile("sh", "-c", script, **options)
    assert (report.job.stdout, report.job.stderr) == (plain.stdout, plain.stderr)
    assert "weak 0 0 0\ndlsym 0 0\n" in report.job.stdout
    assert report.ranges == []


def test_a_serial_code_with_its_own_stubs():
    stubs = ROOT / "tests/programs/mock"
    in_a_library = build("mock/mpi.c", name="libstubs.so")
    programs = [build("sums.c", f"-I{stubs}", part) for part in (stubs / "mpi.c", in_a_library)]
    for program in programs:
        assert assert_unchanged(program).stdout == "sum 1\n"
    assert profile("sh", "-c", '"$0" && "$1"', *programs).job.stdout == "sum 1\n" * 2


def test_it_links_only_the_c_runtime_and_exports_no_mpi_symbol():
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", LIBRARY, preload=[]).stdout)
    assert {"libc"} <= set(needed) <= {"libc", "libgcc_s", "ld-linux-x86-64"}
    exports = run("nm", "-D", "--defined-only", LIBRARY, preload=[]).stdout
    assert re.findall(r" p?mpi_\w+", exports, re.IGNORECASE) == []
