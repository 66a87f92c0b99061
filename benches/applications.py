"""What the defaults of `mpinvtx run` add to whole jobs of real programs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from harness import LIBRARY, MPIS, ROOT, run, tool
from harness.launch import new_folder
from harness.mpis import NO_YIELD
from modes import RUN

Words = list["str | Path"]
# The MPI of the system's packages.
MPI = MPIS["openmpi4"]
# Python polls for the end of a process, and may be 50 ms late.
TIMER = ["bash", "-c", 'TIMEFORMAT=%3R; time "$@"', "bash"]


def gromacs() -> Words:
    """A box of water."""
    folder, program = new_folder(), tool("gromacs")
    (folder / "topol.top").write_text(
        '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n'
        "[ system ]\nwater\n[ molecules ]\n"
    )
    (folder / "grompp.mdp").write_text("nsteps = 1000\ncoulombtype = PME\n")
    solvate = ["solvate", "-cs", "spc216.gro", "-box", "3.73", "-p", "topol.top", "-o", "conf.gro"]
    for step in [solvate, ["grompp"]]:
        run(program, *step, mpi=MPI, folder=folder, preload=[])
    return [program, "mdrun", "-s", folder / "topol.tpr", "-notunepme", "-dlb", "no"]


def lammps() -> Words:
    script = new_folder() / "melt.lmp"
    melt = (ROOT / "tests/programs/functions/melt.lmp").read_text()
    script.write_text(melt.replace("0 6", "0 12").replace("run 100", "run 1200"))
    return [tool("lammps"), "-in", script]


def abinit() -> Words:
    return ["env", f"ABI_PSPDIR={tool('abinit-data')}", tool("abinit"), "silicon.abi"]


def seconds(command: Words, preload: list[Path], env: Mapping[str, str]) -> float:
    folder, silicon = new_folder(), (ROOT / "examples/silicon.abi").read_text()
    (folder / "silicon.abi").write_text(
        silicon.replace("ecut 10", "ecut 30").replace("3 3 3", "6 6 6")
    )
    env = {**NO_YIELD, "OMP_NUM_THREADS": "1", **env}
    job = run(*command, mpi=MPI, ranks=2, preload=preload, env=env, folder=folder, around=TIMER)
    return float(job.stderr.split()[-1])


def applications(repeats: int) -> list[list[str]]:
    """The least of some runs, which take turns. Start and end are part of them."""
    table = [["Two ranks", "Plain", "Defaults of `mpinvtx run`", "Added"]]
    for name, command in [("ABINIT", abinit()), ("LAMMPS", lammps()), ("GROMACS", gromacs())]:
        pairs = [
            (seconds(command, [], {}), seconds(command, [LIBRARY], RUN)) for _ in range(repeats)
        ]
        plain, recorded = map(min, zip(*pairs, strict=True))
        table.append([name, f"{plain:.3f} s", f"{recorded:.3f} s", f"{recorded / plain - 1:+.2%}"])
    return table
