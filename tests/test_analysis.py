"""Delays planted in real MPI jobs come back from the trace, at the right rank and line."""

import sys

import pytest
from harness import MPIS, build, lifelike, one_rank_each, run
from recording import COMMAND, TRACE, line_of, mpinvtx, report

# The kind of wait, the late rank, and the ranks that wait for it.
CASES = {
    "recv": ("late_sender", 1, [0]),
    "wildcards": ("late_sender", 0, [2]),
    "mprobe": ("late_sender", 2, [1]),
    "large": ("late_receiver", 2, [0]),
    "persistent": ("late_receiver", 0, [1]),
    "barrier": ("wait_at_barrier", 1, [0, 2]),
    "allreduce": ("wait_at_nxn", 2, [0, 1]),
    "bcast": ("late_broadcast", 2, [0, 1]),
    "scatter": ("late_receiver", 1, [0]),
    "reduce": ("early_reduce", 1, [0]),
}


def program(mpi):
    return build("delays.c", "-rdynamic", mpi=mpi)


def own_times(job):
    """By case and rank: when the delay began and when the call was reached, in seconds."""
    rows = map(str.split, job.lines)
    return {(name, int(rank)): (int(a) / 1e9, int(b) / 1e9) for name, rank, a, b in rows}


def assert_delays(job, trace, margin=0.0):
    times, absorbed = own_times(job), []
    for name, (kind, late, waiters) in CASES.items():
        began, reached = times[name, late]
        waited = sum(max(0, reached - times[name, rank][1]) for rank in waiters)
        caused = sum(max(0, reached - max(began, times[name, rank][1])) for rank in waiters)
        # A rank can be held in the barrier before, by a sleeper that has yet to connect to it.
        if caused < (reached - began) / 2:
            absorbed.append(name)
            continue
        line = line_of("delays.c", f"/* {name} */")
        (wait,) = (it for it in trace["waits"] if (it["kind"], it["line"]) == (kind, line))
        assert wait["seconds"] == pytest.approx(waited, rel=0.05, abs=margin), name
        assert wait["rank"] in waiters, name
        (cause,) = (it for it in wait["causes"] if (it["rank"], it["region"]) == (late, name))
        assert cause["seconds"] == pytest.approx(caused, rel=0.05, abs=margin), name
    assert len(absorbed) <= 2, absorbed
    assert (trace["matched_messages"], trace["unmatched_messages"]) == (6, 0)
    assert (trace["unmatched_collectives"], trace["reversed_messages"]) == (0, 0)
    return absorbed


def test_each_kind_of_delay_comes_back(every_mpi):
    job = run(program(every_mpi), mpi=every_mpi, ranks=3, env=TRACE)
    result = report(job)
    trace = result["trace"]
    absorbed = assert_delays(job, trace)
    assert trace["clocks"] == []
    path = {it["region"]: it["seconds"] for it in trace["critical_path"]}
    assert sum(path.values()) == pytest.approx(result["seconds"], rel=0.001)
    # Whether a third rank is held up in a scatter, and by whom, is up to the MPI.
    for name in CASES.keys() - {"scatter", *absorbed}:
        began, reached = own_times(job)[name, CASES[name][1]]
        assert path[name] == pytest.approx(reached - began, rel=0.05), name


def test_clocks_that_are_off_and_drift():
    mpi = MPIS["mpich5"]
    clocks = {"a": "0 0", "b": "5 0", "c": "-3600 3000"}
    scripts = [f"hostname {host}; FALSE_CLOCK='{it}' {program(mpi)}" for host, it in clocks.items()]
    ranks = one_rank_each(["unshare", "--uts", "sh", "-c", script] for script in scripts)
    job = run(*ranks, mpi=mpi, env=TRACE, around=["unshare", "--map-root-user"])
    trace = report(job)["trace"]
    margin = 2 * trace["clock_uncertainty_seconds"]
    assert_delays(job, trace, margin)
    offsets = {it["host"]: it["offset_seconds"] for it in trace["clocks"]}
    assert offsets == pytest.approx({"b": -5, "c": 3600}, abs=0.01 + margin)
    assert "Clocks were corrected by up to" in mpinvtx("report", job.folder / "run").stdout


@pytest.mark.parametrize(
    ("source", "ranks"),
    [
        ("point_to_point.c", 3),
        ("requests.c", 2),
        ("collectives.c", 3),
        ("topologies.c", 3),
        ("windows_and_files.c", 2),
    ],
)
def test_every_form_of_message_and_collective_is_matched(each_family, source, ranks):
    job = run(build(source, mpi=each_family), mpi=each_family, ranks=ranks, env=TRACE)
    result = report(job)
    trace = result["trace"]
    assert trace["matched_messages"] == sum(pair["messages"] for pair in result["matrix"])
    assert trace["matched_collectives"] > 0
    assert trace["unmatched_messages"] == trace["reversed_messages"] == 0
    assert trace["unmatched_collectives"] == 0


def test_two_windows_add_up_to_the_run_and_a_region_stands_alone(one_mpi):
    job = run(program(one_mpi), mpi=one_mpi, ranks=3, env=TRACE)
    whole = report(job)
    middle = f"{whole['seconds'] * 500:.3f}ms"
    halves = [report(job, flag, middle) for flag in ["--to", "--from"]]

    def figures(result):
        waits = sorted(result["wait_states"], key=lambda state: state["kind"])
        sent = sum(pair["bytes"] for pair in result["matrix"])
        in_mpi = [rank["mpi_seconds"] for rank in result["per_rank"]]
        return [result["seconds"], sent, *in_mpi, *(state["seconds"] for state in waits)]

    sums = [first + second for first, second in zip(*map(figures, halves))]
    assert sums == pytest.approx(figures(whole), abs=1e-4)

    inside = report(job, "--region", "allred*")
    began, reached = own_times(job)["allreduce", 2]
    assert inside["seconds"] == pytest.approx(reached - began, rel=0.05)
    assert [row["name"] for row in inside["functions"]] == ["allreduce"]
    for flags, complaint in [(["--region", "alreduce"], "allreduce"), (["--from", "1h"], "past")]:
        refused = mpinvtx("report", job.folder / "run", *flags, check=False)
        assert refused.status != 0
        assert complaint in refused.stderr


def test_progress_shows_only_on_a_terminal():
    folder = lifelike(8, 400_000, 2)
    assert mpinvtx("report", folder / "run").stderr == ""
    spawn = "import pty, sys; pty.spawn(sys.argv[1:])"
    command = [sys.executable, "-c", spawn, COMMAND, "report", folder / "run"]
    shown = run(*command, env={"TERM": "xterm"}, preload=[]).stdout
    assert "aligning clocks" in shown
    assert "analysing" in shown
