"""Traced functions in the recorder's reports, up to real applications."""

import platform
import re

import pytest
from harness import MPIS, ROOT, build, run, tool
from harness.abinit import abinit_options
from recording import function, mpinvtx, record, report

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="patching is for x86-64")


@pytest.fixture(scope="module")
def phases(one_mpi):
    solver = build("functions/solver.c", "-O2", "-lm", "-fcf-protection=none", name="libsolver.so")
    return build("functions/phases.c", "-O2", solver, "-lm", mpi=one_mpi)


def function_calls(result):
    return {it["name"]: it["calls"] for it in result["functions"] if it["category"] == "function"}


@pytest.mark.parametrize("mode", ["profile", "trace"])
def test_timed_and_counted_functions(phases, one_mpi, mode):
    flags = ["--record", mode, "--functions", "step,exchange,solve,tick", "--throttle", "1000"]
    job = record(phases, "3000000", "plain", mpi=one_mpi, ranks=2, flags=flags)
    result = report(job)
    assert function_calls(result) == {"step": 6, "exchange": 6, "solve": 6, "tick": 6_000_000}

    step, exchange, solve, barrier, tick = (
        function(result, name) for name in ["step", "exchange", "solve", "MPI_Barrier", "tick"]
    )
    inside = exchange["seconds"] + solve["seconds"]
    assert step["exclusive_seconds"] == pytest.approx(step["seconds"] - inside, abs=1e-7)
    assert step["mpi_seconds"] == exchange["mpi_seconds"] == pytest.approx(barrier["seconds"])
    assert solve["mpi_seconds"] == step["untimed_calls"] == 0
    assert tick["untimed_calls"] > 5_000_000
    assert tick["exclusive_seconds"] is tick["imbalance_seconds"] is None
    text = mpinvtx("report", job.folder / "run", "--all").stdout
    assert re.search(r" >[\d.]+ .s .* tick\n", text)


def test_a_killed_job_keeps_its_counts_and_open_functions(phases, one_mpi):
    flags = ["--functions", "main,tick", "--throttle", "1000"]
    job = record(phases, "3000000", "killed", mpi=one_mpi, flags=flags, check=False)
    result = report(job)
    assert function(result, "tick")["calls"] == 3_000_000
    assert function(result, "main")["unfinished_calls"] == 1


def gdb_calls(names, *command, **options):
    """An independent count, from a breakpoint on the first instruction of each symbol."""
    steps = ["set language c", "set breakpoint pending on", "tbreak __libc_start_main", "run"]
    for symbol in names:
        steps += [f"break *'{symbol}'", "ignore $bpnum 1000000000"]
    steps += ["continue", "info breakpoints"]
    gdb = [tool("gdb"), "-batch", "-nx", "-readnever", *(f"-ex={step}" for step in steps), "-args"]
    job = run(*gdb, *command, preload=[], **options)
    rows = re.split(r"^\d+ +breakpoint ", job.stdout, flags=re.MULTILINE)[1:]
    hits = (re.search(r"already hit (\d+)", row) for row in rows)
    return job, {symbol: int(hit[1]) for symbol, hit in zip(names, hits, strict=True) if hit}


def symbols(file, pattern):
    table = run("nm", "--defined-only", file, preload=[]).stdout
    return re.findall(rf" [tTW] ({pattern})$", table, re.MULTILINE)


def total_energy(job):
    (energy,) = re.findall(r"total_energy +: (\S+)", (job.folder / "si.abo").read_text())
    return energy


def test_abinit_gives_the_same_energy_and_gdb_the_same_counts():
    command = [tool("abinit10"), "si.abi"]
    preset = record(*command, flags=["--functions", "abinit"], **abinit_options())
    everything = record(*command, flags=["--functions", "*"], **abinit_options())
    counts, all_counts = (function_calls(report(job)) for job in [preset, everything])
    assert not any("not patched" in message for message in preset.messages)
    assert {"vtorho", "getghc", "fourwf", "nonlop"} <= set(counts)
    assert len(all_counts) > 500
    assert counts.items() <= all_counts.items()

    names = symbols(command[0], rf"__\w+_MOD_(?:{'|'.join(counts)})")
    plain, hits = gdb_calls(names, *command, **abinit_options())
    assert counts == {symbol.partition("_MOD_")[2]: n for symbol, n in hits.items()}
    assert total_energy(plain) == total_energy(preset) == total_energy(everything)


def test_nearly_all_of_abinit_can_be_patched():
    table = mpinvtx("functions", tool("abinit10"), "*").stdout
    rows = re.findall(r" abinit +(\d+) +(at|no)", table)
    verdicts = [verdict for size, verdict in rows if int(size) >= 32]
    assert verdicts.count("at") > 0.99 * len(verdicts) > 5000


def test_stripped_abinit_shows_its_libraries():
    flags = ["--functions", "abinit,blas,lapack,netcdf"]
    job = record(tool("abinit"), "si.abi", flags=flags, **abinit_options(MPIS["openmpi4"]))
    counts = function_calls(report(job))
    assert {"zgemv", "zhpev"} <= set(counts)
    assert any(name.startswith("nc_") for name in counts)
    assert any("abinit is stripped" in message for message in job.messages)


def test_lammps_gives_the_same_energy_and_gdb_the_same_counts():
    command = [tool("lammps"), "-in", ROOT / "tests/programs/functions/melt.lmp"]
    env = MPIS["openmpi4"].environment
    wanted = "LAMMPS_NS::Pair*::compute,Neighbor::build,FixNVE::*_integrate"
    chosen, everything = (
        record(*command, flags=["--functions", it], env=env) for it in [wanted, "*@liblammps"]
    )
    names = {
        "_ZN9LAMMPS_NS9PairLJCut7computeEii": "LAMMPS_NS::PairLJCut::compute",
        "_ZN9LAMMPS_NS8Neighbor5buildEi": "LAMMPS_NS::Neighbor::build",
        "_ZN9LAMMPS_NS6FixNVE17initial_integrateEi": "LAMMPS_NS::FixNVE::initial_integrate",
        "_ZN9LAMMPS_NS6FixNVE15final_integrateEv": "LAMMPS_NS::FixNVE::final_integrate",
    }
    plain, hits = gdb_calls(names, *command, env=env)
    counts = function_calls(report(chosen))
    assert counts == {names[symbol]: n for symbol, n in hits.items()}
    assert counts.items() <= function_calls(report(everything)).items()
    energies = {re.findall(r"energy (-\S+)", it.stdout)[0] for it in [plain, chosen, everything]}
    assert len(energies) == 1
