"""The ClusterPolicy's schema, and what counts as ready."""

import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._kubernetes import trees
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator import offers, olm, policy_fields, schema
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.desired import DesiredState
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.installer import Installer
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.settings import read_settings
from support import shared_data


def real_schema(version):
    text = shared_data("kubernetes/gpu-operator", version, "clusterpolicies.crd.yaml").read_text()
    return schema.spec_schema(trees.load_all(text)[0])


def test_known_field_names_are_the_crds():
    def compare(ours, theirs):
        if "properties" in ours:
            assert ours["properties"].keys() == theirs["properties"].keys()
            for key, part in ours["properties"].items():
                compare(part, theirs["properties"][key])

    compare(policy_fields.known_schema(), real_schema("v26.7.0"))


@pytest.mark.parametrize("version", ["v26.3.3", "v26.7.0"])
def test_nvidias_example_conforms_and_gains_defaults(version):
    examples = json.loads(shared_data("kubernetes/gpu-operator", version, "alm-examples.json").read_text())
    problems = []
    spec = schema.conform(
        next(e["spec"] for e in examples if e["kind"] == "ClusterPolicy"), real_schema(version), problems
    )
    assert problems == []
    assert spec["operator"] == {"use_ocp_driver_toolkit": True, "runtimeClass": "nvidia", **spec["operator"]}
    assert spec["toolkit"]["installDir"] == "/usr/local/nvidia"


def test_openshift_leaves_a_later_releases_fields_to_its_crd():
    desired = DesiredState(read_settings({"version": "v27.3.0", "values": {"future": {"enabled": True}}}))
    assert olm.offline_policy(desired)["spec"]["future"] == {"enabled": True}
    assert "unknown key future" in desired.warnings[0]


def test_openshift_names_every_unknown_field():
    desired = DesiredState(read_settings({"values": {"drivr": {}, "gfd": {"enable": True}}}))
    with pytest.raises(Invalid, match=r"(?s)2 problems.*gfd\.enable\. .*drivr\. "):
        olm.offline_policy(desired)


def test_an_upgrade_may_not_skip_a_series():
    class Installed:
        settings = read_settings({})
        installed_version = "v25.3.4"

    with pytest.raises(Invalid, match=r"Go through v25\.10, v26\.3 first"):
        Installer.check_upgrade(Installed())


@pytest.mark.parametrize(
    ("strategy", "layout", "count", "allocatable", "ready"),
    [
        ("single", None, "8", {"gpu": "32"}, True),
        ("single", None, "8", {"gpu": "28"}, False),
        ("single", None, "250", {"gpu": "1k"}, True),
        ("single", None, None, {"gpu": "8"}, True),
        ("single", None, None, {"gpu": "2"}, False),
        ("single", None, "8", {"gpu": "0", "gpu.shared": "32"}, False),
        ("single", {"1g.10gb": 7}, "14", {"gpu": "56"}, True),
        ("single", {"1g.10gb": 7}, "2", {"gpu": "8"}, False),
        ("mixed", {"1g.10gb": 1}, "2", {"mig-1g.10gb": "2"}, True),
        ("mixed", {"1g.10gb": 1}, "2", {"mig-1g.10gb": "14"}, False),
        ("mixed", [{"gpus": [0, 1], "mig": {"1g.10gb": 7}}], "8", {"mig-1g.10gb": "14", "gpu": "24"}, True),
        ("mixed", [{"gpus": [0], "mig": True}, {"gpus": "rest", "mig": False}], "8", {"gpu": "28"}, True),
        ("mixed", True, "8", {}, True),
    ],
)
def test_expected_resources(strategy, layout, count, allocatable, ready):
    settings = {"sharing_profiles": {"p": {"time_slicing": 4}}, "sharing_default": "p", "nodes": {"n": {"mig": layout}}}
    desired = DesiredState(read_settings({**settings, "mig_strategy": strategy}))
    labels = {**desired.labels["n"], **({"nvidia.com/gpu.count": count} if count else {})}
    node = {"status": {"allocatable": {"cpu": "500m", **{f"nvidia.com/{k}": v for k, v in allocatable.items()}}}}
    found = offers.node_obstacles("n", offers.offered(node), offers.expected(desired, desired.values, labels))
    assert (found == []) == ready
