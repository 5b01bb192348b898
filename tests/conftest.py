import signal
import sys

import pytest

from gpusim.boards import DEFAULT_DRIVER
from support.simulator import Fleet, load_into_this_process

# A shell starts a background job with Ctrl-C ignored. The programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def fleet(tmp_path_factory):
    """No test reaches a real driver: without a simulated host, NVML says that its driver is not loaded."""
    load_into_this_process(str(tmp_path_factory.mktemp("library")))
    return Fleet(tmp_path_factory.mktemp("libraries"))


@pytest.fixture
def make_host(fleet, tmp_path, monkeypatch):
    hosts = []

    def make(*boards, name=None, driver=DEFAULT_DRIVER, python=sys.executable, compiled=True):
        folder = tmp_path / "hosts" / (name or f"node{len(hosts) + 1}")
        hosts.append(
            fleet.host(folder, boards, driver=driver, python=python, compiled=compiled, setenv=monkeypatch.setenv)
        )
        return hosts[-1]

    yield make
    for host in hosts:
        host.close()
