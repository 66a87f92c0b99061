"""An application's own NVTX ranges, recorded as regions."""

from harness import ROOT, build, python, run, tool
from harness.nsys import profile
from recording import PROFILE, calls, report


def annotated(mpi):
    return build("annotated.c", f"-I{tool('nsys').parent}/nvtx/include", "-ldl", mpi=mpi)


def regions(result):
    return {row["name"]: row["calls"] for row in result["functions"] if row["group"] != "MPI"}


def test_ranges_from_the_headers_are_regions(one_mpi):
    job = run(annotated(one_mpi), mpi=one_mpi, ranks=2, env=PROFILE)
    assert (job.lines, job.stderr) == (["a child sees no tool"] * 2, "")
    result = report(job)
    assert regions(result) == {"step": 20, "solver:solve": 20, "whole run": 2, "converged": 2}
    assert calls(result)["MPI_Barrier"] == 20


def test_ranges_from_python_are_regions(one_mpi):
    env = PROFILE | {"PYTHONPATH": str(tool("python-nvtx").parent)}
    job = run(*python(one_mpi), ROOT / "tests/programs/annotated.py", mpi=one_mpi, env=env)
    result = report(job)
    assert regions(result) == {"step": 10, "solver:solve": 10}
    assert calls(result)["MPI_Barrier"] == 10


def test_another_tool_keeps_them_and_our_events_do_not_come_back(one_mpi):
    nsys = profile(annotated(one_mpi), mpi=one_mpi, env=PROFILE)
    result = report(nsys.job)
    assert regions(result) == {}
    assert calls(result)["MPI_Barrier"] == nsys.counts()["MPI_Barrier"] == 10
    assert sum(event.name == "step" for event in nsys.foreign) == 10
