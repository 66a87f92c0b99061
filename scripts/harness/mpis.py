"""How to compile for each MPI, and how to launch it on shared memory and few cores."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from harness.tools import tool

OPEN_MPI = {
    "OMPI_CC": "gcc",
    "OMPI_CXX": "g++",
    "OMPI_FC": "gfortran",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}
OPEN_MPI_4 = OPEN_MPI | {
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
}
OPEN_MPI_5 = OPEN_MPI | {
    "OMPI_MCA_btl": "self,sm",
    "OMPI_MCA_osc": "^ucx",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
MPICH = {
    "MPICH_CC": "gcc",
    "MPICH_CXX": "g++",
    "HYDRA_LAUNCHER": "fork",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "UCX_LOG_LEVEL": "error",
    "MPIR_CVAR_CH4_NETMOD": "ucx",
    "MPIR_CVAR_POLLS_BEFORE_YIELD": "10",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
}
INTEL_MPI = {
    "I_MPI_ROOT": "{prefix}",
    "LD_LIBRARY_PATH": "{prefix}/lib",
    "I_MPI_FABRICS": "shm",
    "I_MPI_HYDRA_BOOTSTRAP": "fork",
    "I_MPI_HYDRA_IFACE": "lo",
    "I_MPI_PIN": "0",
    "I_MPI_SPIN_COUNT": "10",
    "I_MPI_THREAD_YIELD": "2",
}
# For jobs that have a core for each rank, and poll a lot or are timed.
NO_YIELD = {
    "OMPI_MCA_mpi_yield_when_idle": "0",
    "MPIR_CVAR_POLLS_BEFORE_YIELD": "0",
    "I_MPI_THREAD_YIELD": "0",
}
# As in a real job, where a tool's own threads find no idle core.
BOUND = {
    "OMPI_MCA_hwloc_base_binding_policy": "core",
    "PRTE_MCA_hwloc_default_binding_policy": "core",
    "HYDRA_BINDING": "core",
}
FORTRAN_BINDINGS = ("mpif.h", "mpi", "mpi_f08")


@dataclass(frozen=True)
class Mpi:
    name: str
    package: str
    """Its key in the table of tools."""
    family: str
    """What nsys calls it: `openmpi` or `mpich`."""
    variables: dict[str, str] = field(compare=False, repr=False)
    """`{prefix}` stands for the folder that it is installed in."""
    bindings: tuple[str, ...] = FORTRAN_BINDINGS
    fortran_flags: tuple[str, ...] = ()
    wrapper_suffix: str = ""

    @property
    def prefix(self) -> Path:
        return tool(self.package).parents[1]

    @property
    def environment(self) -> dict[str, str]:
        variables = {key: value.format(prefix=self.prefix) for key, value in self.variables.items()}
        # Its scripts look for its other commands on the path.
        if str(self.prefix / "bin") not in os.get_exec_path():
            variables["PATH"] = f"{self.prefix}/bin:{os.environ['PATH']}"
        return variables

    @property
    def rank_variable(self) -> str:
        return "OMPI_COMM_WORLD_RANK" if self.family == "openmpi" else "PMI_RANK"

    def command(self, name: str) -> Path:
        """`mpirun`, say, which Debian calls `mpirun.mpich`."""
        mpicc = tool(self.package)
        return mpicc.with_name(name + mpicc.suffix)

    def compiler(self, source: Path) -> list[str]:
        wrapper = {".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpif90"}[source.suffix.lower()]
        flags = self.fortran_flags if wrapper == "mpif90" else ()
        command = [str(self.command(wrapper + self.wrapper_suffix)), "-Wl,-rpath,{prefix}/lib"]
        return [word.format(prefix=self.prefix) for word in (*command, *flags)]


MPIS = {
    mpi.name: mpi
    for mpi in [
        Mpi("openmpi4", "openmpi4", "openmpi", OPEN_MPI_4),
        Mpi("openmpi5", "openmpi5", "openmpi", OPEN_MPI_5),
        Mpi("mpich4", "mpich4", "mpich", MPICH),
        Mpi("mpich5", "mpich5", "mpich", MPICH),
        Mpi(
            "intelmpi",
            "intelmpi",
            "mpich",
            INTEL_MPI,
            bindings=("mpif.h", "mpi"),
            fortran_flags=("-I{prefix}/include/mpi/gfortran/11.1.0",),
        ),
        Mpi("abi", "mpich5", "mpich", MPICH, bindings=(), wrapper_suffix="_abi"),
    ]
}
