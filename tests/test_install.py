"""What the installer says on a machine that lacks things."""

import sys

import pytest
from harness import ROOT, run


@pytest.fixture
def install(tmp_path):
    """Runs the installer with an empty folder of tools, and only `tmp_path` on the path."""

    def install(*names):
        env = {"TOOLS": str(tmp_path / "tools"), "PATH": str(tmp_path)}
        command = [sys.executable, ROOT / "scripts/install.py", *names]
        return run(*command, env=env, preload=[], check=False)

    return install


def command(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_it_says_how_to_get_what_it_cannot_install(install):
    job = install("nsys", "gfortran")
    assert job.status == 1
    assert "put micromamba on the path" in job.stdout
    assert "apt-get install gfortran" in job.stdout


def test_it_says_first_what_it_will_install_and_reports_a_failure(install, tmp_path):
    command(tmp_path / "micromamba", "echo no network; exit 1")
    job = install("nsys")
    assert job.status == 1
    assert job.stdout.index("will install nsight-compute") < job.stdout.index("no network")
    assert "Could not install nsys" in job.stdout


def test_the_mpi_and_nsys_on_the_path_serve(install, tmp_path):
    command(tmp_path / "nsys", "echo NVIDIA Nsight Systems version 2025.6.3")
    command(tmp_path / "mpicc", "")
    command(tmp_path / "mpirun", "echo 'mpirun (Open MPI) 5.0.3'")
    job = install("nsys", "openmpi5")
    assert (job.status, job.stdout) == (0, "")
    assert install("mpich5").status == 1
