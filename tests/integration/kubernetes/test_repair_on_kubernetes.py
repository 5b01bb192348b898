"""Repairs of simulated hosts that are nodes of a real control plane."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import repair as node_steps
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._kubernetes.gpus import UPGRADE_STATE
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._kubernetes.marks import CONDITION, TAINT
from support.ansible import run_playbook
from support.operator.server import NODES, until
from support.repair import CONSENT, Repairer
from support.simulator import inventory

PODS = "/api/v1/namespaces/ml/pods"
SITES_TAINT = {"key": "example.org/team", "effect": "PreferNoSchedule"}
TRAINER = """
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: on-NODE}
spec:
  selector: {matchLabels: {app: on-NODE}}
  template:
    metadata: {labels: {app: on-NODE}}
    spec:
      nodeSelector: {kubernetes.io/hostname: NODE}
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 1}}}]
"""


@pytest.fixture
def variables(cluster):
    return {
        "gpu_operator_kubeconfig": str(cluster.api.kubeconfig),
        "gpufleet_scheduler": "kubernetes",
        "gpu_repair_taint": True,
    }


@pytest.fixture
def site(cluster, make_host, tmp_path, monkeypatch, variables):
    """n1, in the test's own process, since Ansible cannot reboot a simulated local host."""
    cluster.add_node("n1")
    cluster.api.patch(f"{NODES}/n1", {"spec": {"taints": [SITES_TAINT]}})
    return Repairer(make_host("t4", "t4", name="n1"), tmp_path, monkeypatch, **variables)


def start_trainer(cluster, name):
    cluster.load(TRAINER.replace("NODE", name))
    until(lambda: cluster.running(name), f"the pod on {name}")
    return cluster.running(name)


def condition(cluster, name="n1"):
    return next((one for one in cluster.node(name)["status"]["conditions"] if one["type"] == CONDITION), None)


def taints(cluster, name="n1"):
    keys = [taint["key"] for taint in cluster.node(name)["spec"].get("taints", [])]
    return [key for key in keys if not key.startswith("node.kubernetes.io/")]


def assert_in_service(cluster):
    assert not cluster.cordoned("n1")
    assert (condition(cluster), taints(cluster), cluster.notes("n1")) == (None, [SITES_TAINT["key"]], {})
    assert cluster.offer("n1") == {"nvidia.com/gpu": 2}


def test_a_node_goes_through_each_kind_of_fault_while_its_neighbour_works(cluster, site, monkeypatch):
    cluster.add_node("n2")
    neighbours = start_trainer(cluster, "n2")
    start_trainer(cluster, "n1")
    at_the_reset, reset = [], node_steps.reset

    def watched(*args):
        at_the_reset.append((cluster.cordoned("n1"), cluster.running("n1"), cluster.clients("n1"), condition(cluster)))
        reset(*args)

    monkeypatch.setattr(node_steps, "reset", watched)
    site.host.fault("xid", 1, code=119, cured_by="reset")
    assert site.repair(**CONSENT)["remedies"] == ["reset"]
    ((cordoned, pods, clients, told),) = at_the_reset
    assert (cordoned, pods, clients, told["reason"]) == (True, [], [], "Repairing")
    assert "XID 119" in told["message"]
    assert_in_service(cluster)

    site.host.fault("xid", 1, code=79, cured_by="reboot")
    assert site.repair(**CONSENT)["remedies"] == ["reboot"]
    assert_in_service(cluster)

    site.host.fault("xid", 1, code=79)
    assert site.repair(**CONSENT)["status"] == "quarantined"
    assert cluster.cordoned("n1")
    assert (condition(cluster)["reason"], taints(cluster)) == ("Quarantined", [SITES_TAINT["key"], TAINT])
    assert site.host.column("serial")[1] in condition(cluster)["message"]

    site.host.swap(1)
    assert site.repair()["status"] == "repaired"
    assert_in_service(cluster)
    assert cluster.running("n2") == neighbours


@pytest.mark.parametrize(
    ("patch", "status"),
    [
        ({"metadata": {"labels": {UPGRADE_STATE: "pod-restart-required"}}}, "deferred"),
        ({"spec": {"unschedulable": True}}, "not_attempted"),
    ],
)
def test_a_driver_upgrade_and_someone_elses_cordon_are_left_alone(cluster, site, patch, status):
    cluster.api.patch(f"{NODES}/n1", patch)
    site.host.fault("xid", 1, code=119, cured_by="reset")
    result = site.repair(**CONSENT)
    assert (result["status"], result["new"]) == (status, False)
    assert (site.resets(), condition(cluster), taints(cluster)) == ([], None, [SITES_TAINT["key"]])


def test_a_node_that_cannot_be_drained_is_marked_and_counts_toward_the_limit(
    cluster, site, make_host, tmp_path, variables
):
    # Without a controller, it would be lost.
    cluster.api.create(PODS, "notebook", spec={"nodeName": "n1", "containers": [{"name": "main", "image": "any"}]})
    until(lambda: cluster.running("n1"), "the pod")
    site.host.fault("xid", 1, code=119, cured_by="reset")
    assert site.repair(**CONSENT)["status"] == "deferred"
    assert (cluster.cordoned("n1"), cluster.running("n1")) == (False, ["notebook"])
    assert (condition(cluster)["reason"], taints(cluster)) == ("Deferred", [SITES_TAINT["key"], TAINT])

    second = make_host("t4", "t4", name="n2")
    second.hide_services()
    second.fault("xid", 1, code=119, cured_by="reset")
    cluster.add_node("n2")
    fleet = inventory(site.host, second, **variables)
    # n1 lacks the consent, so it stays as it is.
    fleet["gpu"]["hosts"]["n2"].update(CONSENT)
    limit = {"gpufleet_max_out_of_service": 1}
    run = run_playbook(tmp_path, "gpufleet.nvidia.repair", inventory=fleet, variables=limit, ok=False)
    assert "gpufleet_max_out_of_service is 1" in run.stats["gpufleet_repair"]["n2"]["message"]
    assert (cluster.cordoned("n2"), condition(cluster, "n2")) == (False, None)

    site.host.reboot()
    assert site.repair()["status"] == "repaired"
    assert_in_service(cluster)
