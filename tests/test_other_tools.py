"""The ITT sink against Intel's reference collector, and the ROCTX sink against a stand-in."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT, build, build_with_markers, run


@pytest.fixture(scope="module")
def collector():
    """Its source comes with the crate that the library is built with."""
    command = ["cargo", "metadata", "--format-version=1", "--locked"]
    host = run("rustc", "--print", "host-tuple", folder=ROOT, preload=[]).stdout.strip()
    listed = run(*command, "--filter-platform", host, folder=ROOT, preload=[]).stdout
    (crate,) = [each for each in json.loads(listed)["packages"] if each["name"] == "ittapi-sys"]
    itt = Path(crate["manifest_path"]).with_name("c-library")
    headers = [f"-I{itt}/include", f"-I{itt}/src/ittnotify"]
    return build(itt / "src/ittnotify_refcol/itt_refcol_impl.c", *headers, name="librefcol.so")


def itt_calls(collector, *command, **keywords):
    env = {"INTEL_LIBITTNOTIFY64": str(collector), "INTEL_LIBITTNOTIFY_LOG_DIR": "."}
    job = run(*command, env=env, **keywords)
    assert "ERROR" not in job.stdout
    (log,) = job.folder.glob("*.log")
    assert "[WARN]" not in log.read_text()
    wanted = r"__itt_(task_\w+|pause|resume|metadata_add|counter_set_value_v3)\(...\) - (.*)"
    value = r"(?:handle|metadata\[\]|counter_name)=(.*?);?$"
    calls = re.findall(wanted, log.read_text())
    return [" ".join([name, *re.findall(value, arguments)]) for name, arguments in calls]


def test_itt_gets_mpi_calls_and_markers_as_tasks(collector, one_mpi):
    program = build_with_markers("markers/polls_and_pauses.c", mpi=one_mpi)
    calls = itt_calls(collector, program, mpi=one_mpi)
    assert calls[:5] == [
        "task_begin MPI_Init",
        "task_end",
        "task_begin scf",
        "task_begin MPI_Barrier",
        "task_end",
    ]
    assert calls[-3:] == ["task_end", "pause", "resume"]
    folds = calls[5:-3]
    assert set(folds[0::3]) == {"task_begin MPI_Iprobe"}
    assert sum(int(call.split()[1]) for call in folds[1::3]) == 1000


def test_itt_gets_numbers_and_pauses_with_no_mpi(collector):
    calls = itt_calls(collector, build_with_markers("markers/every_kind.c"), preload=[])
    assert calls[:3] == ["task_begin outer", "task_begin sized", "metadata_add -7"]
    assert calls[-4:] == ["task_begin around the pause", "pause", "resume", "task_end"]
    assert sum(call.startswith("counter_set_value_v3") for call in calls) == 3


def test_a_process_with_no_events_loads_neither_tool(collector):
    env = {"INTEL_LIBITTNOTIFY64": str(collector), "INTEL_LIBITTNOTIFY_LOG_DIR": "."}
    job = run("true", env=env | {"ROCPROF_MARKER_API_TRACE": "1"})
    assert (job.stderr, list(job.folder.iterdir())) == ("", [])


def test_a_missing_collector_does_no_harm():
    env = {"INTEL_LIBITTNOTIFY64": "/no/such/collector.so"}
    assert run(build_with_markers("markers/every_kind.c"), env=env).stdout == "errno 42\n"


def roctx_calls(*command, attached="1", **keywords):
    recorder = build("markers/roctx_recorder.c", name="librocprofiler-sdk-roctx.so.1")
    env = {"ROCPROF_MARKER_API_TRACE": attached, "LD_LIBRARY_PATH": str(recorder.parent)}
    return run(*command, env=env, **keywords).stdout.splitlines()


def test_roctx_gets_mpi_calls_and_markers(one_mpi):
    calls = roctx_calls(build_with_markers("markers/polls_and_pauses.c", mpi=one_mpi), mpi=one_mpi)
    assert calls[:5] == ["push MPI_Init", "pop", "push scf", "push MPI_Barrier", "pop"]
    assert calls[-5:] == ["pop", "pause 0", "resume 0", "push MPI_Finalize", "pop"]
    folds = [re.fullmatch(r"mark MPI_Iprobe: (\d+) failed polls", call) for call in calls[5:-5]]
    assert sum(int(fold[1]) for fold in folds) == 1000


def test_roctx_gets_its_own_ids_back():
    calls = roctx_calls(build_with_markers("markers/every_kind.c"))
    assert calls[6:16] == [
        "start first as 101",
        "start second as 102",
        "stop 101",
        "thread worker",
        "push on worker",
        "pop",
        "stop 102",
        "start hot as 103",
        "stop 103",
        "mark plain mark",
    ]


def test_roctx_is_left_alone_unless_markers_are_traced():
    assert roctx_calls(build_with_markers("markers/every_kind.c"), attached="0") == ["errno 42"]


def test_a_missing_roctx_library_is_named():
    job = run(build_with_markers("markers/every_kind.c"), env={"ROCPROF_MARKER_API_TRACE": "1"})
    assert ["librocprofiler-sdk-roctx.so was not found" in line for line in job.messages] == [True]
    assert job.stdout == "errno 42\n"
