"""Jobs on several hosts, which are namespaces whose clocks lie seconds apart."""

import os
import subprocess

import pytest
from harness import MPIS, ROOT, run, tool
from recording import COMMAND, assert_ledger, ledger, record, report

HOSTS = ROOT / "tests/hosts.sh"
# UCX hangs between these hosts, with or without us.
MPICH_ON_TCP = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "hub"}


@pytest.mark.parametrize("name", ["openmpi4", "openmpi5", "mpich5"])
def test_three_hosts_whose_clocks_differ(name):
    mpi = MPIS[name]
    tool("iproute2")
    if subprocess.run([HOSTS, "true"], capture_output=True).returncode and not os.getenv("CI"):
        pytest.skip("this user may not make namespaces")
    env = MPICH_ON_TCP | {
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_btl_tcp_if_include": "hub",
        "OMPI_MCA_oob_tcp_if_include": "hub",
        "OMPI_MCA_plm_rsh_agent": str(HOSTS),
        "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
        "PRTE_MCA_plm_ssh_agent": str(HOSTS),
        "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": "node",
        "HYDRA_LAUNCHER": "ssh",
        "HYDRA_LAUNCHER_EXEC": str(HOSTS),
        "HYDRA_IFACE": "hub",
    }
    words = ["-host", "10.77.0.1,10.77.0.2,10.77.0.3", ledger(mpi), "10"]
    job = record(*words, mpi=mpi, ranks=3, around=[HOSTS], flags=["--trace"], env=env)
    hosts = sorted(file.name.split("-")[0] for file in (job.folder / "run").iterdir())
    assert hosts == ["host1", "host2", "host3"]
    result = report(job)
    assert result["complete"]
    assert_ledger(result, 3, 10)
    trace = result["trace"]
    assert (trace["matched_messages"], trace["reversed_messages"]) == (30, 0)
    offsets = {clock["host"]: clock["offset_seconds"] for clock in trace["clocks"]}
    ahead = [offsets.get("host1", 0) - offsets.get(host, 0) for host in ["host2", "host3"]]
    assert ahead == pytest.approx([5, 10], abs=0.5)


def test_slurm_passes_the_settings_on():
    mpi, prefix = MPIS["mpich5"], tool("slurm").parents[1]
    tool("iproute2")
    if os.geteuid() != 0 and not os.getenv("CI"):
        pytest.skip("only root may start Slurm")
    program = f"/usr/bin/env {' '.join(map('='.join, MPICH_ON_TCP.items()))} {ledger(mpi)}"
    steps = f"""
        {COMMAND} run --trace -o run -- sh -c 'srun {program} 10; srun {program} 20'
        {COMMAND} run -o bare -- srun --export=NONE {program} 30
        srun {COMMAND} run -o inside {program} 50
        SLURM_EXPORT_ENV=NONE {COMMAND} run -o batched -- srun {program} 40
    """
    job = run(
        ROOT / "tests/slurm.sh", prefix, "salloc", "-N2", "sh", "-ec", steps, preload=[], timeout=60
    )
    assert_ledger(report(job, "--job", "1"), 2, 10)
    for folder, count in {"run": 20, "bare": 30, "batched": 40, "inside": 50}.items():
        assert_ledger(report(job, folder=folder), 2, count)
    assert job.messages.count("mpinvtx: recorded in inside") == 1
