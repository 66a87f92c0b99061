"""However MPI gets into the process, its calls are traced or the user is told why not."""

import pytest
from harness import LIBRARY, MPIS, ROOT, build, mpi_library, one_rank_each, profile, run
from recording import PROFILE

PROGRAMS = ROOT / "tests/programs"
SUMS = {"MPI_Init": 1, "MPI_Allreduce": 100, "MPI_Finalize": 1}
LINK_STYLES = [
    ["-Wl,-z,lazy"],
    ["-Wl,-z,now,-z,relro"],
    ["-fno-plt", "-Wl,-z,now,-z,relro"],
    ["-no-pie", "-fno-pic"],
]


def assert_traced_or_explained(report):
    assert (report.counts(), len(report.job.messages)) in [(SUMS, 0), ({}, 1)]


def test_every_way_to_link(every_mpi):
    programs = [[build("sums.c", *flags, mpi=every_mpi)] for flags in LINK_STYLES]
    report = profile(*one_rank_each(programs), mpi=every_mpi)
    assert report.job.lines == ["sum 4"] * 4
    assert [report.counts(rank) for rank in range(4)] == [SUMS] * 4


def test_plugins_in_local_scopes(every_mpi):
    """The first plugin brings MPI in and starts it. The second comes after that, and twice."""
    first = build("plugin.c", mpi=every_mpi, name="libfirst.so")
    second = build("plugin.c", *LINK_STYLES[2], mpi=every_mpi, name="libsecond.so")
    host = build("plugin_host.c", f"-Wl,-rpath,{first.parent}:{second.parent}")
    report = profile(host, first.name, second.name, second.name, mpi=every_mpi, ranks=2)
    assert report.job.lines == ["libfirst.so: 2"] * 2 + ["libsecond.so: 2"] * 4
    expected = SUMS | {"MPI_Allreduce": 300, "MPI_Barrier": 3, "MPI_Bcast": 3}
    assert [report.counts(rank) for rank in range(2)] == [expected] * 2
    assert {payload["bytes"] for payload in report.payloads("MPI_Allreduce")} == {4}


def test_a_fortran_plugin_in_a_local_scope(each_family):
    plugin = build("plugin.f90", mpi=each_family, name="libfortran.so")
    report = profile(build("plugin_host.c"), plugin, mpi=each_family)
    assert report.job.lines == [f"{plugin}: 1"]
    assert report.counts() == SUMS


def test_functions_looked_up_in_a_handle():
    mpi = MPIS["mpich5"]
    program = build("by_handle.c", f"-I{mpi.prefix}/include")
    report = profile(program, mpi_library(mpi), mpi=mpi)
    assert report.job.lines == ["sum 1"]
    assert_traced_or_explained(report)


def test_mpi_in_a_forked_child():
    mpi = MPIS["mpich4"]
    [message] = run(build("forked_first.c", mpi=mpi), mpi=mpi, env=PROFILE).messages
    assert "forked child" in message


def test_a_static_mpi():
    mpi = MPIS["mpich4"]
    libraries = ["-l:libmpich.a", "-lucp", "-lucs", "-lhwloc", "-lm"]
    report = profile(build("sums.c", *libraries, "-Wl,--as-needed", mpi=mpi), mpi=mpi)
    assert report.job.lines == ["sum 1"]
    assert_traced_or_explained(report)


@pytest.mark.parametrize("version", ["Mock MPI 1.0", "Open MPI v4.1.4", "MPICH Version: 4.0.2"])
def test_an_unknown_mpi_gets_names_and_times_only(version):
    """The mock lacks most functions, whatever it calls itself."""
    library = build("mock/mpi.c", f'-DVERSION="{version}"', name="libmpi.so")
    report = profile(build("sums.c", f"-I{PROGRAMS}/mock", library))
    assert report.job.lines == ["sum 1"]
    assert report.counts() == SUMS
    assert report.payloads("MPI_Allreduce") == [{}] * 100
    assert len(report.job.messages) == 1


def test_a_job_in_which_only_some_ranks_are_preloaded(each_family):
    program = build("topologies.c", mpi=each_family)
    commands = [[program], ["env", f"LD_PRELOAD={LIBRARY}", program], [program]]
    report = profile(*one_rank_each(commands), mpi=each_family, preload=[])
    assert {event.rank for event in report.ranges} == {1}


@pytest.mark.parametrize("inside", [False, True], ids=["nsys-mpirun", "mpirun-nsys"])
@pytest.mark.parametrize("name", ["openmpi4", "mpich4", "intelmpi"])
def test_nsys_keeps_its_own_rows(name, inside):
    mpi = MPIS[name]
    program = build("windows_and_files.c", mpi=mpi)
    options = {"mpi": mpi, "ranks": 2, "trace": "mpi,nvtx", "inside": inside}
    without_us = profile(program, preload=[], **options).nsys_counts()
    report = profile(program, **options)
    assert without_us["MPI_Put"] > 0
    assert without_us - report.nsys_counts() == {}
    assert report.counts()["MPI_File_open"] == 2


@pytest.mark.parametrize("place", ["behind", "ahead", "linked", "in the program"])
def test_another_pmpi_tool(each_family, place):
    tool = build("counting_tool.c", mpi=each_family, name="libtool.so")
    flags = {"linked": [tool], "in the program": [PROGRAMS / "counting_tool.c"]}.get(place, [])
    preload = {"behind": [LIBRARY, tool], "ahead": [tool, LIBRARY]}.get(place, [LIBRARY])
    program = build("sums.c", *flags, mpi=each_family)
    # The tool needs its MPI, which must not be loaded into nsys or the launcher.
    command = ["env", f"LD_PRELOAD={':'.join(map(str, preload))}", program]
    assert run(*command, mpi=each_family, preload=[]).lines == ["sum 1", "tool saw 100"]
    report = profile(*command, mpi=each_family, preload=[])
    assert report.job.lines == ["sum 1", "tool saw 100"]
    assert report.counts() == SUMS or (place != "behind" and len(report.job.messages) == 1)
