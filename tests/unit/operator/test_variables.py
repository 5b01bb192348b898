import contextlib
import csv
import dataclasses
import io
import re

import pytest
import yaml
from hypothesis import HealthCheck, given
from hypothesis import settings as search
from hypothesis import strategies as st

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._dcgm import counters, dashboard, fields
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator import (
    manifests,
    olm,
)
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.desired import DesiredState
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.mig_owners import turns_mig_on
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.problems import unknown_key
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.settings import (
    MAINTENANCE_VARIABLES,
    Settings,
    misspelt,
    read_settings,
)
from support import ROOT, shared_data
from support.operator import FAULTS


def desire(**settings):
    desired = DesiredState(read_settings(settings))
    desired.check_policy(desired.values, desired.labels)
    return desired


def profile(content):
    return {"sharing_profiles": {"p": content}}


def layout(content):
    return {"nodes": {"n": {"mig": content}}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"state": "presnt"}, "Did you mean present?"),
        ({"state": "rendered"}, "gpu_operator_output_dir"),
        ({"version": 26.7}, "is not one release"),
        ({"namespace": "a/b"}, "is not a name"),
        ({"disruption_ok": "maybe"}, "Allowed: true or false"),
        ({"timeout": "-1"}, "a whole number"),
        ({"values": "driver.enabled=false"}, "Allowed: a mapping"),
        ({"counters": ["x"] * 30_000}, "up to 20000"),
        ({"presets": ["mikrok8s"]}, "Did you mean microk8s?"),
        ({"presets": "k3s, rke2"}, "cannot be both k3s and rke2"),
        ({"values": {"toolkit": {"env": [{"name": "CONTAINERD_CONFIG", "value": "config.toml.tmpl"}]}}}, "template"),
        ({"values": {"mig": {"strategy": "none"}}, "mig_strategy": "mixed"}, "so does gpu_operator_mig_strategy"),
        (profile({"time_slicing": 1}), "at least 2 replicas"),
        (profile({"time_slicing": True}), "a whole number"),
        (profile({"time_slicing": {}}), "a whole number"),
        (profile({"timeslicing": 4}), "Did you mean time_slicing?"),
        (profile({"time_slicing": 2, "mps": 2}), "one of time_slicing and mps"),
        (profile({"time_slicing": {"amd.com/gpu": 2}}), "Allowed: gpu, or a MIG profile"),
        (profile({"mps": 49}), "from 2 to 48"),
        (profile({"mps": {"1g.10gb": 2}}), "MPS cannot share MIG"),
        ({**profile({"mps": 2}), "sharing_default": "p", **layout({"1g.10gb": 7})}, "both MIG and MPS"),
        ({**profile({"mps": 2}), "mig_strategy": "mixed", "nodes": {"n": {"sharing": "p"}}}, "n.mig_strategy: none"),
        ({"nodes": {"n": {"mig_strategy": "mixd"}}}, "Did you mean mixed?"),
        ({"nodes": {"n": {"mig_strategy": "none", "mig": {"1g.10gb": 7}}}}, "strategy none"),
        ({"sharing_profiles": {"mig-none": {}}, "nodes": {"n": {"mig_strategy": "none"}}}, "Rename it"),
        (
            {"values": {"devicePlugin": {"config": {"name": "own"}}}, "nodes": {"n": {"mig_strategy": "none"}}},
            "and so does gpu_operator_nodes.*.mig_strategy",
        ),
        ({"sharing_profiles": {"a b": {}}}, "cannot be a node label's value"),
        ({"sharing_profiles": {"shared": {}}, "sharing_default": "share"}, "Did you mean shared?"),
        ({"nodes": {"n": {"sharing": "four"}}}, "gpu_operator_sharing_profiles does not define"),
        ({"nodes": {"n": {"shraing": "four"}}}, "Did you mean sharing?"),
        ({"nodes": {"n; reboot": {}}}, "kubectl get nodes"),
        ({"mig_layouts": {"balanced": {"1g.10gb": 7}}, **layout("balancd")}, "Did you mean balanced?"),
        ({"mig_layouts": {"mine": True}, **layout("all-1g.10gb")}, "replace the built-in ones"),
        ({"mig_layouts": {"1g.10gb+me": True}}, "cannot be a node label's value"),
        ({"mig_layouts": {"all-disabled": True}}, "the operator's own"),
        (layout({"1g10gb": 7}), "not the name of a MIG profile"),
        (layout([{"gpus": [0], "mig": True}, {"gpus": [0, 1], "mig": False}]), "an earlier item"),
        (layout([{"gpus": ["GPU-1"], "mig": True}]), "Allowed: all, rest, or a list of indices"),
        (layout([{"gpus": [0]}]), "needs both gpus and mig"),
        (layout([{"gpus": [0], "mig": {"1g.10gb": 7}}, {"gpus": "rest", "mig": False}]), "strategy single"),
        (layout("all-balanced"), "gpu_operator_mig_strategy: mixed"),
        ({**layout({"1g.10gb": 7}), "mig_strategy": "none"}, "strategy none"),
        ({**layout(False), "values": {"migManager": {"enabled": False}}}, "needs the MIG manager"),
        ({"counters": ["DCGM_FI_DEV_GPU_TMEP"]}, "Did you mean DCGM_FI_DEV_GPU_TEMP?"),
        ({"counters": ["DCGM_FI_DEV_GPU_UTIL_RATIO"], "version": "v26.3.3"}, "needs DCGM 4.6"),
        ({"counters": [{"name": "DCGM_FI_DEV_FAN_SPEED", "type": "guage"}]}, "Did you mean gauge?"),
        ({"counters": [{"name": "DCGM_FI_DEV_FAN_SPEED", "help": "Fan, in %"}]}, "no comma"),
        ({"counters": [{"name": "DCGM_FI_DEV_FAN_SPEED", "help": "a\nb"}]}, "one line"),
        ({"counters_mode": "replace"}, "is empty"),
        ({"counters": dashboard.FIELDS[1:], "counters_mode": "replace"}, f"does not give: {dashboard.FIELDS[0]}."),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        desire(**settings)


WORDS = st.sampled_from(
    ["", "nfd", "driver", "toolkit", "env", "name", "enabled", "mig", "gpus", "rest", "mps", "sharing", "1g.10gb"]
)
ANYTHING = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-1, 9) | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
)


@search(max_examples=400, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["values", "nodes", "sharing_profiles", "mig_layouts"]), WORDS, ANYTHING)
def test_any_shape_of_input_gives_a_policy_or_a_message(variable, key, value):
    with contextlib.suppress(Invalid):
        assert olm.offline_policy(desire(**{variable: {key: value}}))["spec"]


@pytest.mark.parametrize("blank", [None, "", " "])
def test_a_blank_answer_is_the_default(blank):
    assert read_settings(dict.fromkeys(dataclasses.asdict(Settings()), blank)) == Settings()


def test_the_role_has_the_same_variables_and_defaults():
    def read(path):
        return yaml.safe_load((ROOT / "roles/gpu_operator" / path).read_text())

    ours = {f"gpu_operator_{key}": None if value == "" else value for key, value in vars(Settings()).items()}
    options = read("meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    defaults = read("defaults/main.yml")
    assert defaults == {name: option.get("default") for name, option in options.items()}
    assert defaults.keys() - ours.keys() == {f"gpu_operator_{key}" for key in MAINTENANCE_VARIABLES}
    assert ours.items() <= defaults.items()
    passed = {key: text for group in read("vars/main.yml").values() for key, text in group.items()}
    assert {f"gpu_operator_{key}": text.split()[1] for key, text in passed.items()} == {name: name for name in ours}


def test_a_misspelt_variable_gets_a_warning():
    (warning,) = misspelt(["gpu_operator_sharing_defualt", "gpu_operator_state", "gpu_operator_result", "other"])
    assert warning.endswith("Did you mean gpu_operator_sharing_default?")


def test_profiles_are_what_nvidia_documents():
    example = yaml.safe_load(shared_data("kubernetes/docs-examples/time-slicing-config-all.yaml").read_text())
    theirs = yaml.safe_load(example["data"]["any"])["sharing"]["timeSlicing"]["resources"]
    files = desire(sharing_profiles={"any": {"time_slicing": "4", "one_per_container": "yes"}, "whole": None}).data
    ours = {name: yaml.safe_load(text) for name, text in files[manifests.SHARING].items()}
    flags = {"renameByDefault": False, "failRequestsGreaterThanOne": True}
    assert ours == {
        "any": {"version": "v1", "sharing": {"timeSlicing": {**flags, "resources": theirs}}},
        "whole": {"version": "v1"},
    }


def test_layouts_are_what_nvidia_documents():
    example = yaml.safe_load(shared_data("kubernetes/docs-examples/custom-mig-config.yaml").read_text())
    theirs = yaml.safe_load(example["data"]["config.yaml"])["mig-configs"]
    layouts = {
        name: [{"gpus": entry["devices"], "mig": entry.get("mig-devices", False)} for entry in entries]
        for name, entries in theirs.items()
        if name != "all-disabled"
    }
    ours = yaml.safe_load(desire(mig_layouts=layouts).data[manifests.MIG]["config.yaml"])["mig-configs"]
    assert layouts and {name: ours[name] for name in theirs} == theirs


def test_the_order_of_keys_does_not_restart_pods():
    first, second = ({"a": {"1g.10gb": 1, "2g.20gb": 1}, "b": True}, {"b": "on", "a": {"2g.20gb": 1, "1G.10GB": "1"}})
    assert desire(mig_layouts=first).values == desire(mig_layouts=second).values


def test_counters_extend_or_replace_the_default():
    def rows(**settings):
        return list(csv.reader(io.StringIO(desire(**settings).data[manifests.COUNTERS]["dcgm-metrics.csv"])))

    chosen = [" dcgm_fi_dev_gpu_temp", {"name": "DCGM_EXP_XID_ERRORS_COUNT", "type": "Counter", "help": "XIDs"}]
    replaced = rows(counters=chosen, counters_mode="replace", dashboard=False)
    assert [row[:2] for row in replaced] == [
        ["DCGM_FI_DEV_GPU_TEMP", "gauge"],
        ["DCGM_EXP_XID_ERRORS_COUNT", "counter"],
    ]
    extended = rows(counters=chosen)
    assert [row[0] for row in extended] == [*counters.DEFAULT, "DCGM_EXP_XID_ERRORS_COUNT"]
    assert {len(row) for row in extended} == {3}


def test_default_counters_are_the_exporters_and_cover_the_dashboard():
    lines = shared_data("kubernetes/dcgm/dcp-metrics-included.csv").read_text().splitlines()
    theirs = {row[0].strip(): row[1].strip() for row in csv.reader(lines) if row and row[0].startswith("DCGM")}
    assert {name: kind for name, (kind, _) in counters.DEFAULT.items()} == theirs
    assert set(re.findall(r"DCGM_\w+", str([dashboard.grafana(), dashboard.console()]))) <= set(theirs)


def test_field_names_are_dcgms():
    def names(file):
        return set(shared_data("kubernetes/dcgm", file).read_text().split())

    own = names("exporter-field-names.txt")
    assert names("field-names-exporter-4.8.2.txt") | own == fields.PORTABLE
    assert names("field-names-dcgm-4.6.txt") | own == fields.PORTABLE | fields.FROM_4_6


def test_microk8s_preset_and_own_variables_merge_by_name():
    own = {"toolkit": {"env": [{"name": "CONTAINERD_SOCKET", "value": "/s"}]}}
    values = desire(presets=["MicroK8s", "preinstalled_driver"], values=own).values
    assert values["driver"] == {"enabled": False}
    assert {item["name"]: item["value"] for item in values["toolkit"]["env"]} == {
        "CONTAINERD_CONFIG": "/var/snap/microk8s/current/args/containerd-template.toml",
        "RUNTIME_CONFIG_SOURCE": "file=/var/snap/microk8s/current/args/containerd.toml",
        "CONTAINERD_SOCKET": "/s",
    }


def test_a_profile_that_matches_no_resource_of_its_node_gets_a_warning():
    settings = yaml.safe_load((FAULTS / "operator-sharing-without-effect.yml").read_text())["settings"]
    assert desire(**settings).warnings == [
        "The sharing profile four shares nothing on n1: it is for nvidia.com/gpu, and the GPUs there are offered as "
        "nvidia.com/mig-3g.40gb."
    ]
    settings["nodes"]["n1"]["mig_strategy"] = "single"
    assert desire(**settings).warnings == []


def test_under_the_strategy_single_a_profile_for_a_mig_device_shares_nothing():
    nodes = {"n": {"mig": {"1g.10gb": 7}, "sharing": "p"}}
    (warning,) = desire(**profile({"time_slicing": {"1g.10gb": 2}}), nodes=nodes).warnings
    assert "shares nothing on n" in warning


@pytest.mark.parametrize("cluster", [{"mig_strategy": "mixed"}, {"values": {"mig": {"strategy": "mixed"}}}])
def test_where_nodes_differ_the_strategy_moves_from_the_cluster_policy_to_the_profiles(cluster):
    desired = desire(**cluster, nodes={"a": {"mig_strategy": "Single"}, "b": {"mig_strategy": "mixed"}})
    spec = olm.offline_policy(desired)["spec"]
    files = {name: yaml.safe_load(text) for name, text in desired.data[manifests.SHARING].items()}
    assert spec["mig"] == {}
    assert files[spec["devicePlugin"]["config"]["default"]]["flags"] == {"migStrategy": "mixed"}
    assert files[desired.labels["a"]["nvidia.com/device-plugin.config"]]["flags"] == {"migStrategy": "single"}
    assert desired.labels["b"] == {}


@pytest.mark.parametrize(
    ("typed", "name", "hinted"),
    [
        ("enabeld", "enabled", True),
        ("nmae", "name", True),
        ("image_pull_policy", "imagePullPolicy", True),
        ("defaultRuntime", "defaultGPUMode", False),
        ("maxUnavailable", "minAvailable", False),
        ("repoConfig", "certConfig", False),
        ("psp", "psa", False),
    ],
)
def test_only_a_near_match_is_hinted_at(typed, name, hinted):
    assert ("Did you mean" in unknown_key("", typed, [name]).text) == hinted


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"mig": {"1g.10gb": 7}}, True),
        ({"overrides": [{"gpus": [0], "mig": "on"}]}, True),
        ({"mig": "off", "ecc": True}, False),
        ({"mig": None, "overrides": "nonsense"}, False),
        (None, False),
    ],
)
def test_which_policies_have_a_layout_to_lose(policy, expected):
    assert turns_mig_on(policy) == expected
