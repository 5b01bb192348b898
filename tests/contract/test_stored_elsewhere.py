"""Today's code on what a release left on the controller and in Kubernetes."""

import json
import shutil

import pytest

from contract import cluster
from contract.node import Node, role
from support.ansible import run_playbook
from support.operator.actors import PLUGIN
from support.operator.server import NODES, api_server

DAEMON_SETS = f"/apis/apps/v1/namespaces/{cluster.NAMESPACE}/daemonsets"


def within(new, old):
    """The part of `new` that `old` has keys for."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(new[key], old[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, new, old))
    return new


@pytest.fixture
def node(make_host):
    return Node(make_host("a100", "a100", name="node1"))


@pytest.mark.parametrize("source", ["file", "artifact"])
def test_an_audits_report_merges_whole(source, release, tmp_path):
    then = json.loads((release / "report.json").read_text())
    variables = {"gpufleet_audit_reports": str(release / "report.json")}
    if source == "artifact":
        variables = json.loads((release / "audit_slice.json").read_text())
    variables["gpufleet_report_dir"] = str(tmp_path)
    hosts = {"gpu": {"hosts": {"node1": {"ansible_connection": "local"}}}}
    run_playbook(tmp_path, "gpufleet.nvidia.audit_merge", inventory=hosts, variables=variables)
    now = json.loads((tmp_path / "report.json").read_text())
    assert within(now["hosts"], then["hosts"]) == then["hosts"]
    assert within(now["totals"], then["totals"]) == then["totals"]


def test_the_real_gpu_check_writes_the_keys_that_it_wrote(release, node, tmp_path):
    """Only people and their programs read this file."""
    then = json.loads((release / "assumptions.json").read_text())
    node.playbook("gpufleet.nvidia.check_assumptions", gpufleet_report_dir=str(tmp_path))
    now = json.loads((tmp_path / "assumptions-node1.json").read_text())
    assert set(then) <= set(now)
    assert set(then["checks"][0]) <= set(now["checks"][0])


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as api:
        yield api


def test_a_node_that_the_release_cordoned_returns(release, api, stored):
    node = stored("drained_for_policy")  # For maintenance.json, which is the same under either scheduler.
    shutil.rmtree(node.path("/etc/slurm"))
    then = json.loads((release / "cluster/node.json").read_text())
    path = f"{NODES}/cordoned"
    offer = {"nvidia.com/gpu": "2"}
    status = {**then["status"], "capacity": offer, "allocatable": offer}
    api.create(NODES, "cordoned", metadata={"labels": then["metadata"]["labels"]}, status=status)
    (manager,) = (one["manager"] for one in then["metadata"]["managedFields"] if "f:spec" in one["fieldsV1"])
    cordon = {"metadata": {"annotations": then["metadata"]["annotations"]}, "spec": then["spec"]}
    assert api.call("PATCH", path, cordon, "merge-patch+json", fieldManager=manager)["spec"]["unschedulable"]

    node.play(
        role("gpu_operator", "resume"), gpu_operator_kubeconfig=str(api.kubeconfig), gpu_operator_node_name="cordoned"
    )
    now = api.get(path)
    assert "unschedulable" not in now["spec"]
    assert "gpufleet.nvidia/cordoned-v1" not in now["metadata"]["annotations"]


def test_the_operators_record_tells_whether_the_sites_config_map_was_edited(release, api, tmp_path):
    then = json.loads((release / "cluster/record.json").read_text())
    variables = cluster.prepare(api, tmp_path)
    cluster.converge(tmp_path, variables)
    labels = {"app": PLUGIN}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    api.create(DAEMON_SETS, PLUGIN, spec={"selector": {"matchLabels": labels}, "template": template})

    def restarts_after_a_run():
        api.delete(cluster.RECORD)
        metadata = {"labels": then["metadata"].get("labels", {})}
        api.create(cluster.CONFIG_MAPS, then["metadata"]["name"], metadata=metadata, data=then["data"])
        cluster.converge(tmp_path, variables)
        return api.get(f"{DAEMON_SETS}/{PLUGIN}")["metadata"]["generation"] - 1

    assert restarts_after_a_run() == 0
    api.patch(f"{cluster.CONFIG_MAPS}/site-sharing", {"data": cluster.sharing(4)})
    assert restarts_after_a_run() == 1
