"""Which functions get ranges, in which processes, and what the user is told."""

import platform
import shutil

import pytest
from harness import ROOT, build, build_with_markers, mpi_library, profile, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="patching is for x86-64")
COMMAND = ROOT / "target/release/mpinvtx"


@pytest.fixture(scope="module")
def solver():
    return build("functions/solver.c", "-O2", "-lm", "-fcf-protection=none", name="libsolver.so")


@pytest.fixture(scope="module")
def phases(one_mpi, solver):
    return build("functions/phases.c", "-O2", solver, "-lm", mpi=one_mpi)


def traced(functions, *command, mpi=None, ranks=1, **settings):
    settings = {"functions": functions, **settings}
    env = {f"MPINVTX_{name.upper()}": str(value) for name, value in settings.items()}
    return profile(*command, mpi=mpi, ranks=ranks, env=env)


def function_counts(report, rank=None):
    return {name: n for name, n in report.counts(rank).items() if not name.startswith("MPI_")}


def listing(*arguments):
    job = run(COMMAND, "functions", *arguments, preload=[], check=False)
    rows = [line.split(maxsplit=3) for line in job.stdout.splitlines()[1:]]
    return job, {name: how for name, file, _, how in rows if file != "libc.so.6"}


def test_ranges_nest_with_mpi_calls(phases, one_mpi):
    names = "step,exchange,solve,smooth,version,sin,exp,stpe,main@libsolver"
    report = traced(names, phases, mpi=one_mpi, ranks=2)
    assert report.job.lines == run(phases, mpi=one_mpi, ranks=2, preload=[]).lines
    for rank in range(2):
        once_a_step = dict.fromkeys(["step", "exchange", "solve", "version"], 3)
        assert function_counts(report, rank) == once_a_step | {"smooth": 6, "exp": 6, "sin": 1}
        nest = [report.named(name, rank) for name in ["step", "exchange", "MPI_Barrier"]]
        for step, exchange, barrier in zip(*nest, strict=True):
            assert step.contains(exchange)
            assert exchange.contains(barrier)
    skipped, misspelt, elsewhere = report.job.messages
    assert "version (too short for a 5-byte jump; calls through import slots are traced)" in skipped
    assert misspelt == "mpinvtx: stpe matches no function; nearest: step"
    assert "main@libsolver matches no function" in elsewhere


def test_a_tiny_frequent_function_is_only_counted(phases, one_mpi):
    report = traced("tick", phases, "3000000", mpi=one_mpi, throttle=1000)
    timed = report.counts()["tick"]
    counted = max(mark.payload.get("value", 0) for mark in report.marks if mark.name == "tick")
    assert timed <= 100_000
    assert timed + counted == 3_000_000
    [message] = report.job.messages
    assert f"only counted after a while: tick ({counted} calls)" in message


def test_a_stripped_program_shows_its_imports_until_it_has_its_debug_file(
    phases, one_mpi, tmp_path
):
    program, debug = tmp_path / "phases", tmp_path / "elsewhere/phases.debug"
    debug.parent.mkdir()
    run("objcopy", "--only-keep-debug", phases, debug, preload=[])
    run("objcopy", "--strip-all", phases, program, preload=[])
    (tmp_path / "list").write_text("step\nimports:\nsolve\n")

    report = traced(f"@{tmp_path}/list", program, mpi=one_mpi)
    assert function_counts(report) == {"solve": 3}
    assert "phases is stripped" in report.job.messages[0]
    assert "MPINVTX_DEBUG_DIR" in report.job.messages[0]

    report = traced(f"@{tmp_path}/list", program, mpi=one_mpi, debug_dir=debug.parent)
    assert function_counts(report) == {"solve": 3, "step": 3}
    assert report.job.messages == []


def test_only_the_debug_file_of_the_same_build_is_used(phases, tmp_path):
    program, debug = tmp_path / "phases", tmp_path / "symbols"
    run("objcopy", "--only-keep-debug", phases, debug, preload=[])
    strip = ["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", phases, program]
    for remove in [[], ["--remove-section=.note.gnu.build-id"]]:
        run(*strip, *remove, preload=[])
        assert listing(program, "step")[1] == {"step": "at entry"}
    shutil.copy(build("functions/prologues.c"), debug)
    job, rows = listing(program, "*")
    assert (job.status, rows) == (1, {})
    assert "is stripped" in job.stderr


def test_a_score_p_filter_selects_functions(phases, one_mpi, tmp_path):
    path = tmp_path / "filter"
    path.write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE s* INCLUDE smooth SCOREP_REGION_NAMES_END")
    report = traced("step,exchange", phases, mpi=one_mpi, filter=path)
    assert function_counts(report) == {"exchange": 3, "smooth": 6}


def test_a_library_is_patched_each_time_it_is_opened(solver):
    opener = build("functions/opener.c", "-O2", f"-Wl,--enable-new-dtags,-rpath,{solver.parent}")
    report = traced("open_solver,solve,smooth", opener, program="opener")
    assert report.counts() == {"open_solver": 2, "solve": 2, "smooth": 6}
    assert report.job.messages == []


def test_a_process_with_no_mpi_is_left_alone():
    report = traced("*", build("functions/prologues.c"))
    assert (report.ranges, report.job.messages) == ([], [])


def test_running_code_is_patched_only_while_other_threads_sleep(one_mpi):
    command = [build("functions/late_mpi.c", "-O2"), mpi_library(one_mpi)]
    assert function_counts(traced("turn", *command, mpi=one_mpi)) == {"turn": 1}
    report = traced("turn", *command, "spin", mpi=one_mpi)
    assert function_counts(report) == {}
    assert "turn (another thread may be inside it)" in report.job.messages[0]


def test_fortran_procedures_have_their_source_names():
    program = build("functions/modules.f90", "-O0")
    names = "M_FFT::fourwf, inner, init, in_sub*, old_style"
    report = traced(names, program, program="modules")
    expected = ["fourwf", "inner", "m_fft::init", "m_grid::init", "in_submodule", "old_style"]
    assert report.counts() == dict.fromkeys(expected, 1)


def test_the_listing_says_how_or_why_not(phases):
    job, rows = listing(phases)
    assert (rows["step"], rows["solve"]) == ("at entry", "at import slots")
    assert rows["MPI_Barrier"] == "no: already traced as an MPI call"
    job, rows = listing(phases, "s*@libsolver", "stpe")
    assert rows == {"solve": "at entry", "smooth": "at entry"}
    assert "stpe matches no function; nearest: step" in job.stderr
    assert "fourwf" in run(COMMAND, "functions", "--preset", "abinit", preload=[]).stdout
    assert "not a sound 64-bit ELF file" in listing(ROOT / "Cargo.toml")[0].stderr


def test_ranges_nest_with_markers():
    program = build_with_markers("functions/marked.c")
    report = traced("work,begin_phase", program, program="marked")
    [begin], [work], [inside] = (report.named(name) for name in ["begin_phase", "work", "inside"])
    first_piece, rest = report.named("phase")
    assert begin.contains(first_piece)
    assert rest.contains(work)
    assert work.contains(inside)
