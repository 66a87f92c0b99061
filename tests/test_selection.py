"""Choosing functions and ranks, pausing, and what happens to bad settings."""

from collections import defaultdict

import pytest
from harness import build, one_rank_each, profile, run

GROUPS = {
    "init": {"Init", "Finalize"},
    "p2p": {"Irecv", "Send"},
    "wait": {"Wait"},
    "collective": {"Allreduce", "Barrier"},
    "rma": {"Win_allocate", "Win_fence", "Win_free"},
    "io": {"File_delete"},
    "comm": {"Comm_dup"},
    "local": {"Comm_rank", "Wtime"},
}
ALL = set().union(*GROUPS.values())
DEFAULT = ALL - GROUPS["local"]

FILTER = """\
# Only the reductions, and one query
SCOREP_FILE_NAMES_BEGIN
  EXCLUDE */generated/*
SCOREP_FILE_NAMES_END
SCOREP_REGION_NAMES_BEGIN
  EXCLUDE *
  INCLUDE MPI_*reduce   # but no other collective
          MPI_Comm_rank
SCOREP_REGION_NAMES_END
"""
FILES = {"plain": FILTER.encode(), "windows": FILTER.replace("\n", "\r\n").encode("utf-8-sig")}

# Each case is one rank of a single job. The first two rely on their place.
CASES = [
    ({"RANKS": "1,4-7"}, set()),
    ({"RANKS": " 0-1, 9 "}, DEFAULT),
    ({"INCLUDE": "all"}, ALL),
    ({"INCLUDE": "default,MPI_Wtime"}, DEFAULT | {"Wtime"}),
    ({"INCLUDE": " allreduce , mpi_SEND MPI_Wait,\r\n"}, {"Allreduce", "Send", "Wait"}),
    (
        {"INCLUDE": "MPI_Win_*,io", "EXCLUDE": "*_free"},
        {"Win_allocate", "Win_fence", "File_delete"},
    ),
    ({"INCLUDE": "Collective,WAIT,init"}, GROUPS["collective"] | {"Wait", "Init", "Finalize"}),
    ({"EXCLUDE": "p2p,comm"}, DEFAULT - {"Irecv", "Send", "Comm_dup"}),
    ({"FILTER": "plain"}, {"Allreduce", "Comm_rank"}),
    ({"FILTER": "windows"}, {"Allreduce", "Comm_rank"}),
]


def variables(settings):
    return {f"MPINVTX_{name}": value for name, value in settings.items()}


def names(report, rank):
    return {name.removeprefix("MPI_") for name in report.counts(rank)}


@pytest.fixture(scope="module")
def report(one_mpi, tmp_path_factory):
    """A rank for each case, and a last one that pauses."""
    folder = tmp_path_factory.mktemp("selection")
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    program = build("groups.c", mpi=one_mpi)
    commands = [
        ["env", *map("=".join, variables(settings).items()), program] for settings, _ in CASES
    ]
    return profile(*one_rank_each([*commands, [program, "pause"]]), mpi=one_mpi, folder=folder)


@pytest.mark.parametrize("rank", range(len(CASES)), ids=[str(case) for case, _ in CASES])
def test_selection(report, rank):
    assert names(report, rank) == CASES[rank][1]
    assert report.job.messages == []


def test_pcontrol_pauses_and_resumes(report):
    assert names(report, len(CASES)) == DEFAULT - {"Comm_dup", "Irecv"}


def test_a_wait_knows_a_request_whose_start_was_excluded_or_paused(report):
    waits = report.named("MPI_Wait")
    assert {4, 6, 7, len(CASES)} <= {wait.rank for wait in waits}
    for wait in waits:
        assert wait.payload.items() >= {"bytes": 4, "peer": wait.rank, "tag": 6}.items()


def test_each_group_has_its_own_colour_and_category(report):
    looks = defaultdict(set)
    for group, members in GROUPS.items():
        for member in members:
            looks[group] |= {(e.color, e.category) for e in report.named(f"MPI_{member}")}
    assert all(len(look) == 1 for look in looks.values()), looks
    colours, categories = zip(*set().union(*looks.values()))
    assert len(set(colours) - {None}) == len(set(categories) - {None}) == len(GROUPS)


BAD_SETTINGS = [
    ({"INCLUDE": "MPI_Sned"}, ["MPINVTX_INCLUDE", "MPI_Sned"]),
    ({"EXCLUDE": "colective"}, ["MPINVTX_EXCLUDE", "colective"]),
    ({"RANKS": "first"}, ["MPINVTX_RANKS", "first"]),
    ({"RANKS": "7-4"}, ["MPINVTX_RANKS", "7-4"]),
    ({"FILTER": "absent.filter"}, ["absent.filter", "No such file"]),
    ({"EXLUDE": "wait"}, ["MPINVTX_EXLUDE", "MPINVTX_EXCLUDE"]),
]


@pytest.mark.parametrize(("settings", "words"), BAD_SETTINGS, ids=str)
def test_a_bad_setting_gets_one_line_for_the_job(one_mpi, settings, words):
    job = run(build("sums.c", mpi=one_mpi), mpi=one_mpi, ranks=3, env=variables(settings))
    assert job.lines == ["sum 3"] * 3
    [message] = job.stderr.splitlines()
    assert message.startswith("mpinvtx: ")
    assert all(word in message for word in words), message


def test_tracing_goes_on_after_a_bad_setting(each_family):
    env = variables({"EXCLUDE": "MPI_Sned, finalize"})
    report = profile(build("sums.c", mpi=each_family), mpi=each_family, ranks=3, env=env)
    assert len(report.job.messages) == 1
    assert report.counts() == {"MPI_Init": 3, "MPI_Allreduce": 300}


def test_a_bad_setting_is_not_reported_outside_mpi():
    assert run("sh", "-c", "ls", env=variables({"RANKS": "first", "EXLUDE": "wait"})).stderr == ""
