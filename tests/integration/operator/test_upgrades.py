"""A change counts as done only when the operator has carried it out. Until it looks, it goes on saying ready."""

import pytest

from support.operator.actors import DRIVER
from support.operator.server import NODES

GPU_NODES = ("a100-1", "a100-2", "t4")


@pytest.fixture
def installed(role):
    role()
    role.common["timeout"] = 60
    return role


def cordoned(api):
    return [node["metadata"]["name"] for node in api.items(NODES) if node["spec"].get("unschedulable")]


def test_a_new_driver_is_awaited_on_every_node_for_as_long_as_it_makes_progress(installed, api):
    role = installed
    role.operator.lag, started = 12, role.now
    role(values={"driver": {"version": "595.91"}}, disruption_ok=True)
    assert {role.operator.upgrades.image(node) for node in GPU_NODES} == {f"{DRIVER}:595.91-ubuntu24.04"}
    assert cordoned(api) == []
    assert role.now - started > 2 * role.common["timeout"]
    assert any("the driver upgrade of node a100-2" in line for line in role.reports)


def test_a_driver_that_cannot_be_pulled_fails_with_its_node_and_the_brake_needs_no_consent(installed, api):
    role, driver = installed, {"version": "580.missing"}
    role.operator.lag = 5
    message = role.fails(values={"driver": driver}, disruption_ok=True)
    assert "the driver upgrade of node a100-1 is at pod-restart-required, and the node is cordoned" in message
    assert f"ImagePullBackOff with {DRIVER}:580.missing" in message
    assert "node t4 waits for its driver upgrade" in message
    assert "node a100-1" in role.fails(values={"driver": driver}, timeout=0)

    stopped = {**driver, "upgradePolicy": {"autoUpgrade": False}}
    assert "driver.version restarts" in role.refuses(values={"driver": {**stopped, "version": "1"}})
    (warning,) = role(values={"driver": stopped})["warnings"]
    assert "Driver upgrades are stopped" in warning
    assert "Cordoned nodes: a100-1." in warning
    assert api.names(NODES, labelSelector="nvidia.com/gpu-driver-upgrade-state") == []
    assert "replaced only when you delete it" in role.fails(values={"driver": stopped}, timeout=0)
    assert "driver.upgradePolicy.autoUpgrade restarts" in role.refuses(values={"driver": driver})


def test_an_operator_that_cannot_be_pulled_fails(installed):
    message = installed.fails(values={"operator": {"version": "missing"}})
    assert "Deployment gpu-operator has not rolled out (a pod is in ImagePullBackOff with stand-in:missing)" in message


def test_a_change_that_shows_in_no_image_is_awaited_too(installed):
    role = installed
    role.operator.lag = 8
    role(values={"daemonsets": {"annotations": {"team": "ml"}}}, disruption_ok=True)
    assert role.operator.starts["nvidia-dcgm-exporter"] == 2
    started = role.now
    role(values={"daemonsets": {"annotations": {"team": "ml"}}})
    assert role.now == started
