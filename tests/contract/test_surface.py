"""Adding to the public surface is free. Losing any of it fails."""

import pytest

from contract import surface


@pytest.mark.parametrize("kind", surface.KINDS)
def test_nothing_that_a_release_offered_is_lost(kind, release, make_host):
    released = (release / "surface" / f"{kind}.txt").read_text().splitlines()
    today = surface.KINDS[kind](make_host)
    # An option that lists no choices today takes every value that it took.
    unrestricted = today - {line.partition(" = ")[0] for line in today if " = " in line}
    assert released
    assert [line for line in released if line not in today and line.partition(" = ")[0] not in unrestricted] == []


def test_the_exit_codes_keep_their_meanings(make_host):
    host = make_host("t4", "t4")

    def code(command):
        return host.gpufleet(*command.split()).returncode

    for fine in ("status", "health", "apply", "topo --pick 2", "watch --count 1"):
        assert code(fine) == 0, fine
    for misuse in ("no-such-command", "status --no-such-flag", "health --expected-gpus many", "replay"):
        assert code(misuse) == 3, misuse
    assert code("topo --pick 3") == 1
    assert code("health --expected-gpus 3") == 2
    host.fault("unloaded")
    assert code("status") == 2
    assert code("health") == 2


def test_drift_exits_with_1_and_a_setting_that_cannot_be_applied_with_2(stored):
    node = stored("misses")
    assert node.gpufleet("status").returncode == 1
    assert node.gpufleet("health").returncode == 1
    assert node.gpufleet("apply", "--check").returncode == 1
    node.host.fault("fail", gpu=1, call="SetPowerManagementLimit")
    assert node.gpufleet("apply").returncode == 2
