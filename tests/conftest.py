import os

import pytest
from harness import MPIS, MissingToolError, lifelike


def mpi_fixture(*names):
    @pytest.fixture(scope="session", params=names)
    def fixture(request):
        return MPIS[request.param]

    return fixture


every_mpi = mpi_fixture(*MPIS)
each_family = mpi_fixture("openmpi5", "mpich5")
one_mpi = mpi_fixture("openmpi5")


@pytest.fixture(scope="session")
def simulated():
    """A trace of 8 ranks on 4 hosts: 60 regions a rank, each with 10 calls and 4 sends."""
    return lifelike(ranks=8, calls=4800, hosts=4)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from skip_if_a_tool_is_missing())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from skip_if_a_tool_is_missing())


def skip_if_a_tool_is_missing():
    try:
        return (yield)
    except MissingToolError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))
