"""Runs ABINIT's silicon example on one rank, as two take minutes on a loaded machine."""

from __future__ import annotations

import re
from typing import Any

from harness.launch import new_folder
from harness.mpis import MPICH, Mpi
from harness.tools import ROOT, tool

# conda-forge's ABINIT brings its own.
ABINIT_10_MPI = Mpi("abinit10", "abinit10", "mpich", MPICH)


def abinit_options(mpi: Mpi = ABINIT_10_MPI, grid: int = 3) -> dict[str, Any]:
    """For `run`: a folder with `si.abi`, which has `grid` k-points along each axis."""
    folder = new_folder()
    text = re.sub(r"(?m)^(paral_kgb|np|bandpp).*", "", (ROOT / "examples/silicon.abi").read_text())
    (folder / "si.abi").write_text(re.sub("ngkpt.*", f"ngkpt 3*{grid}", text))
    env = {"ABI_PSPDIR": str(tool("abinit-data")), "OMP_NUM_THREADS": "1"}
    return {"folder": folder, "env": mpi.environment | env}
