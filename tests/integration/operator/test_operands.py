"""Sharing, MIG, metrics and readiness."""

import yaml

from support.operator import FAULTS
from support.operator.actors import DRIVER, LAYOUT, MANAGER, PLUGIN, RUNS_MANAGER, SHARING, VERDICT, add_pod
from support.operator.server import NODES, POLICIES

MAPS = "/api/v1/namespaces/gpu-operator/configmaps"
PLUGINS = {PLUGIN, "gpu-feature-discovery", "nvidia-device-plugin-mps-control-daemon"}


def restarted(role, **settings):
    before = role.operator.starts.copy()
    result = role(**settings)
    return set(role.operator.starts - before), result["summary"]["nodes"]


def test_changed_configuration_restarts_its_readers_and_never_the_driver(role, api):
    profiles = {"four": {"time_slicing": 4}, "mps": {"mps": 2, "rename": True}, "whole": {}, "idle": {"mps": 3}}
    nodes = {"a100-1": {"sharing": "mps"}, "a100-2": {"sharing": "whole"}}
    role.common.update(sharing_profiles=profiles, sharing_default="four", nodes=nodes)
    result = role()
    assert result["summary"]["nodes"] == {
        "t4": {"nvidia.com/gpu": 32},
        "a100-1": {"nvidia.com/gpu.shared": 4},
        "a100-2": {"nvidia.com/gpu": 2},
    }
    assert result["msg"] == "Pods ask for nvidia.com/gpu (34 in all) or nvidia.com/gpu.shared (4 in all)."
    assert ["profile idle has no effect" in warning for warning in result["warnings"]] == [True]

    # The ClusterPolicy still says ready, and 32 is a multiple of 2: neither may end the wait.
    profiles["four"] = {"time_slicing": 2}
    add_pod(api, "client", "a100-1", gpu=True)
    assert "MPS would take the GPUs from default/client" in role.refuses()
    api.delete("/api/v1/namespaces/default/pods/client")
    pods, offers = restarted(role)
    assert (pods, offers["t4"]) == (PLUGINS, {"nvidia.com/gpu": 16})
    (name,) = [name for name in api.names(MAPS) if "sharing" in name]

    data = api.get(f"{MAPS}/{name}")["data"]
    api.patch(f"{MAPS}/{name}", {"data": {"four": "version: v1", "added": "version: v1"}})
    assert restarted(role)[0] == PLUGINS
    assert api.get(f"{MAPS}/{name}")["data"] == data

    role.common["counters"] = ["DCGM_FI_DEV_FAN_SPEED"]
    assert restarted(role)[0] == {"nvidia-dcgm-exporter"}
    rows = api.get(f"{MAPS}/{role.spec['dcgmExporter']['config']['name']}")["data"]["dcgm-metrics.csv"]
    assert "DCGM_FI_DEV_FAN_SPEED,gauge," in rows and "DCGM_FI_DEV_GPU_TEMP,gauge," in rows

    del nodes["a100-2"]
    pods, offers = restarted(role)
    assert (pods, offers["a100-2"]) == (set(), {"nvidia.com/gpu": 4})
    assert SHARING not in role.labels("a100-2")
    assert role.operator.starts[DRIVER] == 1
    assert not role()["changed"]

    role(state="absent")
    assert SHARING not in role.labels("a100-1")
    assert api.names(MAPS) == []


def test_the_sites_own_config_map_takes_effect_after_an_edit(role, api):
    api.create("/api/v1/namespaces", "gpu-operator")
    text = "sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 2}]}}"
    api.create(MAPS, "slicing", data={"any": text})
    role.common["values"] = {"devicePlugin": {"config": {"name": "slicing", "default": "any"}}}
    role()
    api.patch(f"{MAPS}/slicing", {"data": {"any": text.replace("2", "3")}})
    assert restarted(role)[0] == PLUGINS
    assert not role()["changed"]
    role.settle()
    assert api.get(f"{NODES}/t4")["status"]["allocatable"] == {"nvidia.com/gpu": "24"}


def test_mig_waits_for_a_fresh_verdict(role, api):
    layouts = {"balanced": {"3g.40gb": 1, "2g.20gb": 2}}
    half = [{"gpus": [0], "mig": {"1g.10gb": 6, "1g.10gb+me": 1}}, {"gpus": "rest", "mig": False}]
    nodes = {"a100-1": {"mig": "balanced"}, "a100-2": {"mig": half, "sharing": "slices"}, "t4": {"mig": False}}
    profiles = {"slices": {"time_slicing": {"1g.10gb": 2}}}
    role.common.update(mig_strategy="mixed", mig_layouts=layouts, nodes=nodes, sharing_profiles=profiles)
    assert role()["summary"]["nodes"] == {
        "a100-1": {"nvidia.com/mig-3g.40gb": 2, "nvidia.com/mig-2g.20gb": 4},
        "a100-2": {"nvidia.com/mig-1g.10gb": 12, "nvidia.com/mig-1g.10gb.me": 1, "nvidia.com/gpu": 1},
        "t4": {"nvidia.com/gpu": 8},
    }
    assert not role()["changed"]

    # An edit under the same name, which the node's old resources and old verdict would both satisfy.
    layouts["balanced"] = {"3g.40gb": 1, "2g.20gb": 1}
    add_pod(api, "elsewhere", "a100-2", gpu=True)
    add_pod(api, "training", "a100-1", gpu=True)
    assert "would take the GPUs from default/training." in role.refuses()
    pods, offers = restarted(role, disruption_ok=True)
    assert (pods, offers["a100-1"]) == ({MANAGER}, {"nvidia.com/mig-3g.40gb": 2, "nvidia.com/mig-2g.20gb": 2})
    role.common["disruption_ok"] = True

    # The new manager says failed about the old label, which is no longer defined. That is not the verdict.
    nodes["a100-2"] = {"mig": {"7g.80gb": 1}}
    assert role()["summary"]["nodes"]["a100-2"] == {"nvidia.com/mig-7g.80gb": 2}
    unlisted = {"a100-1": nodes["a100-1"]}
    assert "Node a100-2 would have the label nvidia.com/mig.config=layout-" in role.refuses(nodes=unlisted)

    role.operator.busy.add("a100-1")
    nodes["a100-1"] = {"mig": False}
    started = role.now
    assert "reports failed on a100-1 (layout all-disabled)" in role.fails()
    assert role.now - started < 10
    role.operator.busy.clear()
    assert role()["summary"]["nodes"]["a100-1"] == {"nvidia.com/gpu": 2}
    assert role.labels("a100-1")[VERDICT] == "success"


def test_readiness_says_what_is_missing(role, api):
    role.operator.broken.add(PLUGIN)
    message = role.fails(timeout=30)
    assert "After 30 seconds without progress" in message and "the ClusterPolicy is notReady" in message
    assert f"{PLUGIN} has 0 of 1 pods ready" in message and DRIVER not in message

    role.actors.clear()
    api.delete(f"/apis/apps/v1/namespaces/gpu-operator/daemonsets/{PLUGIN}")
    api.patch(f"{POLICIES}/cluster-policy/status", {"status": {"state": "ready"}})
    assert "node t4 offers no GPU, and should offer nvidia.com/gpu" in role.fails(timeout=0)
    assert not role(wait="no")["changed"]

    role.actors.append(role.operator)
    role.operator.broken.clear()
    assert role(nodes={"a100-1": {"mig": "all-1g.10gb"}})["summary"]["resources"]
    assert (role.labels("a100-1")[LAYOUT], role.operator.slices["a100-1"][1]) == ("all-1g.10gb", {"1g.10gb": 7})

    api.delete(NODES)
    assert "shows 0 GPU nodes" in role.fails(timeout=0)
    assert role(min_nodes=0)["msg"] == "No node offers a GPU."


def test_readiness_follows_the_workload_that_the_cluster_policy_gives_each_node(role, api):
    settings = yaml.safe_load((FAULTS / "operator-vm-workload-never-ready.yml").read_text())["settings"]
    api.patch(f"{NODES}/t4", {"metadata": {"labels": {"nvidia.com/gpu.workload.config": "container"}}})
    assert role(**settings)["summary"]["resources"] == {"nvidia.com/GA102GL_A10": 4, "nvidia.com/gpu": 8}


def test_each_node_may_have_its_own_mig_strategy(role):
    nodes = {
        "a100-1": {"mig": {"3g.40gb": 1, "2g.20gb": 1}, "mig_strategy": "mixed"},
        "a100-2": {"mig": {"3g.40gb": 2}},
        "t4": {"sharing": "mps"},
    }
    role(wait=False)  # Helm 4 makes this release server-side.
    role.common.update(
        nodes=nodes, sharing_profiles={"two": {"time_slicing": 2}, "mps": {"mps": 3}}, sharing_default="two"
    )
    result = role()
    assert result["summary"]["nodes"] == {
        "a100-1": {"nvidia.com/mig-3g.40gb": 2, "nvidia.com/mig-2g.20gb": 2},
        "a100-2": {"nvidia.com/gpu": 8},
        "t4": {"nvidia.com/gpu": 24},
    }
    (warning,) = result["warnings"]
    assert "profile two shares nothing on a100-1" in warning
    assert not role()["changed"]


def test_a_first_install_removes_no_mig_layout(role, api):
    for node in ("a100-1", "a100-2"):
        role.operator.slices[node] = {0: {"1g.10gb": 7}, 1: {"1g.10gb": 7}}
    api.patch(f"{NODES}/a100-1", {"metadata": {"labels": {"nvidia.com/gpu.product": "A100-MIG-1g.10gb"}}})
    role.mig_policies.add("a100-2")
    assert "labels a100-1, a100-2 nvidia.com/mig.config=all-disabled" in role.refuses()
    assert "removes the MIG layout" in role(check=True, disruption_ok=True)["warnings"][0]

    api.patch(f"{NODES}/a100-2", {"metadata": {"labels": {RUNS_MANAGER: "false"}}})
    role.common["nodes"] = {"a100-1": {"mig": "all-1g.10gb"}}
    result = role()
    assert result["changes"].index("label Node a100-1") < result["changes"].index("create ClusterPolicy cluster-policy")
    assert result["summary"]["resources"] == {"nvidia.com/gpu": 8 + 14 + 14}
    assert result["warnings"] == []

    role.mig_policies.add("a100-1")
    assert "MIG has two owners on a100-1:" in role(check=True)["warnings"][0]


def test_a_pod_with_a_dra_claim_holds_a_gpu(role, api):
    role(wait=False)
    claim, pod = yaml.safe_load_all((FAULTS / "kubernetes-dra-pod.yml").read_text().replace("n2", "t4"))
    claims = "/apis/resource.k8s.io/v1/namespaces/ml/resourceclaims"
    api.create("/api/v1/namespaces", "ml")
    api.call("POST", claims, claim)
    api.call("POST", "/api/v1/namespaces/ml/pods", pod)
    assert "would take the GPUs from ml/dra." in role.refuses(state="absent")

    card = {"request": "g", "driver": "nic.example.org", "pool": "t4", "device": "port-0"}
    api.patch(f"{claims}/gpu/status", {"status": {"allocation": {"devices": {"results": [card]}}}})
    assert role(state="absent", check=True)["warnings"] == []


def test_a_policy_with_mig_does_not_stop_the_run_for_a_node_that_has_no_mig(role):
    role.mig_policies.add("t4")
    assert role()["warnings"] == []
