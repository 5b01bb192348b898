"""InfiniBand, and the error counters of NVLink and PCIe, which count by their rise."""

import json
import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.findings import starting
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.observations import OBSERVATIONS
from support import shared_data
from support.health import age_counters, write_sysfs

WARNING, FAILURE = [("infiniband", None, "warn", "none")], [("infiniband", None, "fail", "none")]
DOWN = {"state": "1: DOWN", "rate": "10 Gb/sec (4X SDR)"}


@pytest.fixture
def host(node):
    """With the ports of a real H100 machine: eight of NDR, and an Ethernet bond."""
    host = node("t4")
    tree = json.loads(shared_data("health", "infiniband-h100.json").read_text())
    write_sysfs(host, {f"class/infiniband/{name}": text for name, text in tree.items() if "hw_counters" not in name})
    return host


def set_port(host, values, device="mlx5_4"):
    write_sysfs(host, {f"class/infiniband/{device}/ports/1/{name}": value for name, value in values.items()})


def test_a_real_machine_passes_with_its_old_errors(host, health):
    assert health().found == []
    result = health(min_infiniband_ports=8, min_infiniband_rate="400 Gb/s")
    assert result.found == []
    assert "at its ceiling" in result.reason("infiniband")
    assert health(min_infiniband_ports=9).found == FAILURE


def test_an_unused_port_and_a_virtual_function_are_no_finding(host, health):
    set_port(host, DOWN)
    write_sysfs(host, {"class/infiniband/mlx5_5/device/physfn": ""})
    set_port(host, {"rate": "100 Gb/sec (4X EDR)"}, "mlx5_5")
    assert health(min_infiniband_rate=400).found == []
    (finding,) = health(min_infiniband_ports=7)["findings"]
    assert finding["message"] == "6 InfiniBand ports are active, below min_infiniband_ports 7: mlx5_4/1 is DOWN."


@pytest.mark.parametrize("change", [DOWN, {"rate": "200 Gb/sec (2X NDR)"}], ids=["down", "slow"])
def test_a_port_that_gets_worse_warns_and_fails_the_sites_minimum_even_without_a_driver(host, health, change):
    health()
    set_port(host, change)
    result = health()
    assert result.found == WARNING
    assert "mlx5_4/1" in result["findings"][0]["message"]
    assert health(fail_checks="infiniband").found == FAILURE
    host.fault("unloaded")
    assert health(min_infiniband_ports=8, min_infiniband_rate=400).found[1:] == FAILURE


def test_slower_ports_beside_enough_fast_ones_are_no_fault(host, health):
    set_port(host, {"rate": "100 Gb/sec (4X EDR)"})
    assert health(min_infiniband_ports=7, min_infiniband_rate=400).found == []
    assert health(min_infiniband_rate=400).found == FAILURE


def test_ports_may_come_up_within_the_grace_period_after_boot(host, health, monkeypatch):
    set_port(host, {"state": "2: INIT"})
    monkeypatch.setattr(time, "monotonic", lambda: 100.0)
    result = health(min_infiniband_ports=8, grace_period=600)
    assert result.found == WARNING
    assert [row["check"] for row in starting(result)] == ["infiniband"]


@pytest.mark.parametrize(
    ("counter", "value", "found"),
    [("link_downed", 1, WARNING), ("symbol_error", 120, []), ("symbol_error", 121, WARNING)],
)
def test_the_errors_of_a_port_count_by_their_rise(host, health, counter, value, found):
    health()
    set_port(host, {f"counters/{counter}": value})
    assert health().found == found


@pytest.mark.parametrize(
    ("board", "check", "readings", "harmless", "harmful"),
    [
        ("h100", "nvlink_errors", lambda n: {"volatile_nvlink_errors": {"crc": {3: n}}}, 360_000, 360_001),
        ("a100", "nvlink_errors", lambda n: {"volatile_nvlink_errors": {"recovery": {3: n}}}, 0, 1),
        ("b200", "nvlink_errors", lambda n: {"volatile_nvlink_errors": {"recovery_events": {3: n}}}, 0, 1),
        ("b200", "nvlink_errors", lambda n: {"volatile_nvlink_errors": {"symbol": {3: n}}}, 5, 10**6),
        ("h100", "pcie_errors", lambda n: {"volatile_pcie_errors": {"fatal": n}}, 0, 1),
        ("h100", "pcie_errors", lambda n: {"volatile_pcie_errors": {"correctable": n}}, 1843, 1844),
        ("t4", "pcie_errors", lambda n: {"volatile_pcie_replays": n}, 461, 462),
    ],
)
def test_a_gpus_link_errors_count_by_their_rise(node, health, board, check, readings, harmless, harmful):
    host, old = node(board, board, driver="580"), 10**7
    host.set(1, **readings(old))
    for rise, found in ((0, []), (harmless, []), (harmful, [(check, 1, "warn", "none")])):
        host.set(1, **readings(old + rise))
        assert health(skip_checks="pcie_replays").found == found


def test_a_rise_is_a_rate_that_ends_after_an_hour_and_a_reset_starts_anew(node, health):
    host = node("t4")
    health()
    age_counters(2 * 3600)
    host.set(0, volatile_pcie_replays=900)
    assert health().found == []
    assert health(max_pcie_errors=400)["status"] == "warn"
    age_counters(3600)
    assert health(max_pcie_errors=0).found == []
    host.set(0, volatile_pcie_replays=5)
    assert health(max_pcie_errors=0).found == []
    host.set(0, volatile_pcie_replays=6)
    assert health(max_pcie_errors=0)["status"] == "warn"


def test_readings_do_not_pile_up(node, health):
    node("t4")
    for _ in range(6):
        health()
        age_counters(1900)
    assert len(OBSERVATIONS.load()["snapshots"]) == 3
