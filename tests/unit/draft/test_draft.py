"""From simulated hosts to the draft's files, and from those back through the engine."""

import re

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.merge import merged_policy
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.observed import observe
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.power_records import CAP
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._draft import folder, text, votes
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._draft.groups import like_machines
from gpusim.boards import BOARDS
from support.engine import apply, changed

H100S = "group_vars/gpu_2x_h100_80gb_hbm3.yml"


def observed(host):
    host.activate()
    return observe(NvmlOptions())


def drafted(**hosts):
    return text.files([votes.draft(group) for group in like_machines({n: observed(h) for n, h in hosts.items()})])


def policy_of(files):
    (group,) = [content for name, content in files.items() if name.startswith("group_vars/")]
    return yaml.safe_load(group)["gpu_config_policy"]


def changes(host, policy):
    host.activate()
    return changed(apply(check=True, **policy))


@pytest.fixture
def tuned(make_host):
    def make(*boards, driver="575", **policy):
        host = make_host(*(boards or ["h100"] * 2), driver=driver).activate()
        apply(persistence_mode=True, **policy)
        return host

    return make


@pytest.mark.parametrize("board", BOARDS)
def test_the_draft_of_any_board_changes_nothing(make_host, board):
    host = make_host(board)
    assert changes(host, policy_of(drafted(node=host))) == []


def test_a_uniform_fleet_with_several_models_and_settings_by_gpu_is_no_change(tuned):
    overrides = [{"gpus": 0, "mig": ["3g.40gb", "2g.20gb"]}, {"gpus": 3, "power_limit": 60, "locked_gpu_clocks": 900}]
    hosts = {name: tuned("a100", "a100", "a100", "t4", accounting=True, overrides=overrides) for name in "ab"}
    files = drafted(**hosts)
    assert not any(name.startswith("host_vars") for name in files)
    assert changes(hosts["a"], policy_of(files)) == []
    assert {(0, "mig"), (3, "power_limit"), (3, "locked_gpu_clocks")} < set(
        changes(tuned("a100", "a100", "a100", "t4"), policy_of(files))
    )


def test_the_most_common_value_wins_and_a_host_that_differs_can_be_kept(tuned):
    odd = tuned(power_limit=400, overrides=[{"gpus": 1, "compute_mode": "prohibited"}])
    files = drafted(a=tuned(power_limit=600), b=tuned(power_limit=600), odd=odd)
    assert "  power_limit: 600  # 4 of 6 GPUs\n" in files[H100S]
    assert "odd: GPU 0: power_limit 400 in place of 600; GPU 1:" in files[H100S]
    assert yaml.safe_load(files["host_vars/odd.yml"]) is None
    assert changes(odd, policy_of(files)) == [(0, "power_limit"), (1, "power_limit"), (1, "compute_mode")]

    kept = yaml.safe_load(re.sub(r"(?m)^# ", "", files["host_vars/odd.yml"].partition("\n\n")[2]))
    assert changes(odd, merged_policy(policy_of(files), kept["gpu_config_host_policy"])) == []


def test_what_one_driver_of_the_group_has_deprecated_is_left_out(tuned):
    old, new = tuned(application_clocks="max", power_limit=500), tuned(driver="580")
    assert "api_restriction" in policy_of(drafted(a=old))
    files = drafted(a=old, b=old, c=new)
    assert "application_clocks" not in files[H100S]
    assert re.search(r"expected_driver: 575\S+  # 2 of 3 hosts\n.*c: driver 580\S+, not 575", files[H100S], re.DOTALL)


def test_a_power_cap_does_not_become_the_policy(tuned):
    host = tuned(power_limit=600)
    CAP.lasting.save({"limit": "300", "before": {}})
    apply(power_limit=600)
    assert (host.column("power_limit"), policy_of(drafted(a=host))["power_limit"]) == ([300, 300], 600)


def test_a_host_that_lacks_a_gpu_stays_in_its_group_and_a_smaller_machine_does_not(make_host):
    hosts = {name: make_host(*["t4"] * count) for name, count in (("a", 4), ("b", 4), ("short", 3), ("small", 2))}
    hosts["b"].fault("lost", gpu=1)
    files = drafted(**hosts)
    groups = yaml.safe_load(files["inventory.yml"])["gpu"]["children"]
    assert {name: list(group["hosts"]) for name, group in groups.items()} == {
        "gpu_2x_tesla_t4": ["small"],
        "gpu_4x_tesla_t4": ["a", "b", "short"],
    }
    assert "short: 3 GPUs, not 4" in files["group_vars/gpu_4x_tesla_t4.yml"]
    assert "b: GPU 1 is lost" in files["group_vars/gpu_4x_tesla_t4.yml"]


def test_host_names_stay_text(tuned):
    names = ["no", "010", "a: b #c", "../up"]
    files = drafted(**dict.fromkeys(names[:3], tuned()), **{names[3]: tuned(power_limit=400)})
    assert list(yaml.safe_load(files["inventory.yml"])["gpu"]["children"]["gpu_2x_h100_80gb_hbm3"]["hosts"]) == names
    assert list(files) == ["inventory.yml", H100S]


def test_a_later_draft_replaces_only_what_nobody_edited(tmp_path):
    draft = tmp_path / "draft"
    names = ["inventory.yml", "group_vars/edited.yml", "host_vars/gone.yml", "host_vars/edited_and_gone.yml"]
    folder.save(dict.fromkeys(names, "old: 1\n"), draft, check=False)
    for name in names[1::2]:
        (draft / name).write_text((draft / name).read_text().replace("old", "mine"))
    (draft / "group_vars/all.yml").write_text("mine: 1\n")

    saved = folder.save(dict.fromkeys(names[:2], "new: 1\n"), draft, check=False)

    assert saved.kept == ["group_vars/edited.yml"]
    assert {
        str(path.relative_to(tmp_path)): list(yaml.safe_load(path.read_text())) for path in tmp_path.rglob("*.yml")
    } == {
        "draft/inventory.yml": ["new"],
        "draft/group_vars/all.yml": ["mine"],
        "draft/group_vars/edited.yml": ["mine"],
        "draft/host_vars/edited_and_gone.yml": ["mine"],
        "draft-new/group_vars/edited.yml": ["new"],
    }
