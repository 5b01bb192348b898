import pynvml as nvml
import pytest


@pytest.fixture
def start(make_host):
    """Makes a host and starts NVML on it. Gives the host and the first GPU's handle."""

    def started(*boards, **options):
        host = make_host(*boards, **options).activate()
        nvml.nvmlInit()
        return host, nvml.nvmlDeviceGetHandleByIndex(0)

    yield started
    nvml.nvmlShutdown()
