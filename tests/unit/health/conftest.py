import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.check import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml import Driver


@pytest.fixture
def node(make_host):
    """Makes an active host whose kernel log is empty."""

    def make(*boards, **options):
        host = make_host(*boards, **options).activate()
        (host.folder / "kmsg").touch()
        return host

    return make


class Result(dict):
    @property
    def found(self):
        return [(row["check"], row["index"], row["severity"], row["remedy"]) for row in self["findings"]]

    def reason(self, check, index=None):
        """Why the check did not run, or None if it did."""
        return next((r["reason"] for r in self["not_checked"] if (r["check"], r["index"]) == (check, index)), None)


@pytest.fixture
def health():
    return lambda timeout=60, **options: Result(examine(Driver(timeout=timeout), options))
