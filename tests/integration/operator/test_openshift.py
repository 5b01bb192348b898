import json

import pytest
import yaml

from support.operator.olm import OLM, PACKAGE, Olm, add_olm
from support.operator.server import POLICIES

HOME = f"{OLM}/namespaces/nvidia-gpu-operator"
GROUPS = "/apis/operators.coreos.com/v1/operatorgroups"
NFD = "/apis/nfd.openshift.io/v1/nodefeaturediscoveries"
CONSOLE = "/api/v1/namespaces/openshift-config-managed/configmaps"


@pytest.fixture
def openshift(role, api):
    add_olm(api)
    role.actors.append(Olm(api))
    role.common.update(platform="openshift", helm="not-needed")
    return role


def approved(api):
    plans = api.items(f"{HOME}/installplans")
    return {plan["spec"]["clusterServiceVersionNames"][0].partition(".")[2]: plan["spec"]["approved"] for plan in plans}


def test_install_upgrade_repair_and_remove(openshift, api):
    role = openshift
    role.drop_crds()
    assert "Did you mean driver.enabled?" in role.refuses(values={"driver": {"enabeld": False}})
    assert "Did you mean stable?" in role.refuses(channel="stabel")
    assert "is not in the channel v26.7: v26.7.0, v26.7.1" in role.refuses(version="v26.7.5")
    assert "does not offer the package nfd" in role.refuses(nfd_catalog="mirror")
    role.common.update(
        sharing_profiles={"two": {"time_slicing": 2}},
        sharing_default="two",
        nodes={"a100-1": {"mig": {"3g.40gb": 2}}},
        counters=["DCGM_FI_DEV_FAN_SPEED"],
        values={"driver": {"upgradePolicy": {"gpuPodDeletion": {"force": True}}}},
    )
    empty = role.snapshot()
    assert "create Subscription openshift-nfd/nfd" in role(check=True)["changes"]
    assert role.snapshot() == empty

    assert role(version="v26.3.3")["summary"]["nodes"]["a100-1"] == {"nvidia.com/gpu": 8}
    assert (api.names(NFD), api.names(POLICIES)) == (["nfd-instance"], ["gpu-cluster-policy"])
    assert role.spec["driver"]["upgradePolicy"]["podDeletion"]["force"] is True
    assert role.spec["devicePlugin"]["mps"] == {"root": "/run/nvidia/mps"}, "from the bundle's example"
    (dashboard,) = api.items(CONSOLE, labelSelector="console.openshift.io/dashboard=true")
    assert json.loads(dashboard["data"]["gpufleet-nvidia.json"])["rows"]
    assert not role(version="v26.3.3")["changed"]
    assert approved(api) == {"v26.3.3": True, "v26.7.0": False}

    assert "gpu_operator_disruption_ok" in role.refuses()
    assert "is for gpu-operator-certified.v26.7.0, and stays unapproved" in role.fails(
        version="v26.7.1", disruption_ok=True, timeout=1
    )
    role(disruption_ok=True)
    role.settle()
    assert not role()["changed"]
    assert approved(api) == {"v26.3.3": True, "v26.7.0": True, "v26.7.1": False}
    assert "cannot downgrade" in role.refuses(version="v26.3.3")

    wanted = role.spec
    api.patch(f"{POLICIES}/gpu-cluster-policy", {"spec": {"gfd": {"enabled": False}}})
    assert [diff["before_header"] for diff in role(check=True)["diff"]] == ["update ClusterPolicy gpu-cluster-policy"]
    role()
    assert role.spec == wanted

    role(state="absent")
    assert [api.names(path) for path in (POLICIES, NFD, GROUPS, CONSOLE, f"{OLM}/subscriptions")] == [[]] * 5
    assert f"{PACKAGE}.v26.7.0" not in api.names(f"{HOME}/clusterserviceversions")
    assert not role(state="absent")["changed"]


def test_adopts_the_operator_and_leaves_the_sites_nfd_alone(openshift, api):
    role, olm = openshift, {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription"}
    for namespace, package, pin in (("labels", "nfd", {}), ("gpus", PACKAGE, {"startingCSV": f"{PACKAGE}.v26.7.0"})):
        api.create("/api/v1/namespaces", namespace)
        groups = f"/apis/operators.coreos.com/v1/namespaces/{namespace}/operatorgroups"
        api.create(groups, "from-console", apiVersion="operators.coreos.com/v1", kind="OperatorGroup")
        spec = {"name": package, "source": "x", "sourceNamespace": "y", "installPlanApproval": "Automatic", **pin}
        api.create(f"{OLM}/namespaces/{namespace}/subscriptions", "theirs", **olm, spec=spec)
    role.sleep(1)
    parts = ("daemonsets", "dcgm", "dcgmExporter", "devicePlugin", "gfd", "nodeStatusExporter", "operator", "toolkit")
    spec = {**{part: {} for part in parts}, "driver": {"rdma": {"enabled": True}}}
    api.create(POLICIES, "theirs", apiVersion="nvidia.com/v1", kind="ClusterPolicy", spec=spec)

    assert "would drop: driver.rdma.enabled." in role.refuses()
    role(overwrite_ok=True, disruption_ok=True)
    assert api.names(GROUPS) == ["from-console"] * 2
    assert (api.names(POLICIES), api.names(f"{OLM}/subscriptions")) == (["theirs"], ["theirs"] * 2)
    assert api.get(f"{OLM}/namespaces/gpus/subscriptions/theirs")["spec"]["installPlanApproval"] == "Manual"
    role(state="absent")
    assert [item["spec"]["name"] for item in api.items(f"{OLM}/subscriptions")] == ["nfd"]
    assert api.names(NFD) == [], "the instance was ours, though the subscription was not"


@pytest.mark.parametrize("platform", ["kubernetes", "openshift"])
def test_rendered_manifests_pass_strict_validation(role, api, tmp_path, platform):
    if platform == "openshift":
        add_olm(api)
        api.add_crd("nfd/nodefeaturediscoveries.crd.yaml")
        api.add_crd("gpu-operator/v26.7.0/clusterpolicies.crd.yaml")
    settings = {"platform": platform, "sharing_profiles": {"two": {"mps": 2}}, "sharing_default": "two"}
    role(state="rendered", output_dir=str(tmp_path / "out"), kubeconfig="/no/cluster", **settings)
    for file in sorted((tmp_path / "out").glob("*.yaml")):
        for item in yaml.load_all(file.read_text(), yaml.CSafeLoader):
            if item["kind"] == "CustomResourceDefinition":
                api.add_crd(item)
                continue
            group = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
            resource = next(found for found in api.get(group)["resources"] if found["kind"] == item["kind"])
            place = f"namespaces/{item['metadata']['namespace']}/" if resource["namespaced"] else ""
            api.call("POST", f"{group}/{place}{resource['name']}", item, fieldValidation="Strict")
    assert role.spec["devicePlugin"]["config"]["name"] in api.names("/api/v1/configmaps")
