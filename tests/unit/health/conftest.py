import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.run import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions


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
    """Without a grace period unless a test gives one, so that this machine's uptime does not count."""

    def run(timeout=60, remember=True, after_mark=False, **options):
        options = {"grace_period": 0, **options}
        result = Result(examine(NvmlOptions(timeout=timeout), options, remember=remember, after_mark=after_mark))
        assert not [row for row in result["not_checked"] if "internal error" in row["reason"]]
        return result

    return run
