"""Counters over time. The mock sysfs follows the kernel's Documentation/ABI."""

import os
import subprocess

import pytest
from harness import ROOT, build, tool
from harness.launch import new_folder
from recording import record, report

PORT = "class/infiniband/mlx5_0/ports/1"
RAPL = "class/powercap/intel-rapl"
# Each file before and after.
SYSFS = {
    f"{RAPL}/enabled": ["1"],
    f"{RAPL}:0/name": ["package-0"],
    f"{RAPL}:0/max_energy_range_uj": ["262000000000"],
    f"{RAPL}:0/energy_uj": ["261990000000", "30000000"],
    f"{RAPL}:0:0/name": ["dram"],
    f"{RAPL}:0:0/max_energy_range_uj": ["65000000000"],
    f"{RAPL}:0:0/energy_uj": ["1000000", "6000000"],
    f"{RAPL}-mmio:0/name": ["package-0"],
    f"{RAPL}-mmio:0/max_energy_range_uj": ["262000000000"],
    f"{RAPL}-mmio:0/energy_uj": ["0", "41000000"],
    "cray/pm_counters/energy": ["5000 J 1700000000 us", "5100 J 1700000001 us"],
    "cray/pm_counters/power": ["300 W 1700000000 us", "450 W 1700000001 us"],
    "cray/pm_counters/power_cap": ["0 W"],
    f"{PORT}/state": ["4: ACTIVE"],
    f"{PORT}/counters/port_xmit_data": ["100", "1100"],
    f"{PORT}/counters/port_rcv_data": ["4294967295"],
    f"{PORT}/counters/port_rcv_errors": ["0", "2"],
    f"{PORT}/counters/port_xmit_wait": ["0", "9"],
    "class/net/eth0/carrier": ["1"],
    "class/net/eth0/statistics/rx_bytes": ["900", "70"],
    "class/net/eth1/carrier": ["0"],
    "class/net/eth1/statistics/rx_bytes": ["0"],
}


def traffic(mpi, *arguments, flags, **options):
    program = build("sources/traffic.c", mpi=mpi)
    job = record(program, *arguments, mpi=mpi, ranks=2, flags=flags, **options)
    assert job.stdout.count("unchanged") == 2
    result = report(job)
    return job, result, {row["name"]: row for row in result["counters"]}


def mock_sysfs(files):
    """The environment for a job, and a command that moves the counters on."""
    root, changes = new_folder(), ["true"]
    for name, (before, *after) in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{before}\n")
        changes += [f"echo '{text}' > next && mv next {root / name}" for text in after]
    return {"MPINVTX_SYSFS": str(root)}, " && ".join(changes)


def test_the_counters_of_a_host_are_read_once(one_mpi):
    env, change = mock_sysfs(SYSFS)
    job, result, counters = traffic(one_mpi, change, flags=["--sources=default,network"], env=env)
    energy = {row["zone"]: row["joules"] for row in result["energy"]}
    assert energy == pytest.approx({"node": 100, "package-0": 40, "package-0/dram": 5})
    assert result["energy"][0]["peak_watts"] == 450
    assert counters["power.package-0.watts"]["most"] > 0
    network = {name: it["total"] for name, it in counters.items() if name.startswith(("ib", "net"))}
    expected = {"ib.mlx5_0:1.tx_bytes": 4000, "ib.mlx5_0:1.rx_errors": 2, "net.eth0.rx_bytes": 70}
    assert network == expected
    assert "ib.mlx5_0:1.rx_bytes" in job.stderr.partition("Not measured: ")[2]
    memory = counters["memory.resident_bytes"]
    assert memory["readers"] == 2
    assert memory["most"] - memory["least"] >= 64 << 20


def test_globs_choose_up_to_a_limit_and_what_is_lacking_is_named(one_mpi):
    env, _ = mock_sysfs({f"class/net/eth{n}/statistics/collisions": ["0"] for n in range(100)})
    job, result, counters = traffic(one_mpi, flags=["--counters=net.*.coll*"], env=env)
    assert sum(name.endswith("collisions") for name in counters) == 64
    assert result["energy"] == []
    assert "Energy" not in job.stderr
    assert "energy (no powercap or pm_counters in sysfs)" in result["not_measured"]
    assert any("past the first 64" in text for text in result["not_measured"])


def test_real_traffic_between_two_hosts(one_mpi):
    hosts = ROOT / "tests/hosts.sh"
    tool("iproute2")
    if subprocess.run([hosts, "true"], capture_output=True).returncode and not os.getenv("CI"):
        pytest.skip("this user may not make namespaces")
    env = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "hub"}
    env |= {"PRTE_MCA_plm_ssh_agent": str(hosts), "PRTE_MCA_plm_ssh_no_tree_spawn": "1"}
    program = build("sources/traffic.c", mpi=one_mpi)
    words = ["-host", "10.77.0.2,10.77.0.3", "--map-by", "node", program]
    flags = ["--sources=network"]
    job = record(*words, mpi=one_mpi, ranks=2, around=[hosts], flags=flags, env=env)
    counters = {row["name"]: row for row in report(job)["counters"]}
    for way, host in [("rx", "host2"), ("tx", "host3")]:
        counter = counters[f"net.hub.{way}_bytes"]
        assert (counter["readers"], counter["most_on"]) == (2, host)
        assert 8 << 20 < counter["most"] < 9 << 20
    assert counters["net.hub.rx_errors"]["total"] == 0


def test_queues_of_open_mpi(one_mpi):
    _, _, counters = traffic(one_mpi, flags=["--sources=mpit"])
    queue = counters["mpit.pml_ob1_unexpected_msgq_length"]
    assert 5 <= queue["most"] <= 6
    assert queue["most_on"] == "rank 0"
    assert queue["least"] == 0


def test_every_variable_can_be_asked_for(every_mpi):
    _, result, counters = traffic(every_mpi, flags=["--sources=none", "--counters=mpit.*"])
    assert counters or any(text.startswith("mpit counters") for text in result["not_measured"])


@pytest.mark.parametrize("is_active", [True, False])
def test_statistics_of_ucx(one_mpi, is_active):
    env = {"UCX_STATS_DEST": "stdout"} if is_active else {}
    ucs = build("sources/ucs.c", name="libmock.so")
    _, result, counters = traffic(one_mpi, flags=["--sources=ucx"], env=env, preload=[ucs])
    if is_active:
        assert 20 <= counters["ucx.uct_ep.bytes_short"]["total"] < 1000
        assert counters["ucx.ucp_worker.rx_eager_msg"]["total"] == 0
    else:
        assert not counters
        assert "UCX_STATS_DEST" in result["not_measured"][0]
