"""A real run applies only what its check showed."""

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.approval import bind_to_check
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.playbooks import PLAYBOOKS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.run import Inventory

HOST = {"gpu_config_policy": {"power_limit": 350, "ecc": True}}
FLEET = {"n1": HOST, "n2": HOST}


def run(hosts, check=False, playbook="configure", **variables):
    """What it publishes."""
    limits = dict.fromkeys(("batch", "max_fail_percentage", "max_out_of_service"))
    settings = {"target": "gpu", "targeted": [], "check_mode": check, **limits}
    started = PLAYBOOKS[playbook].start(list(hosts), settings, Inventory({}, hosts))
    bind_to_check(started, {"gpufleet_require_check": True, **variables})
    return {started.published_as: started.rows}


@pytest.mark.parametrize(
    "edit",
    [
        {"gpu_config_policy": {"power_limit": 100, "ecc": True}},
        {"gpu_config_policy": None},
        {"gpufleet_power_limit": 100},
        {"gpu_config_state": "absent"},
        {"gpu_config_reboot_ok": True},
        {"gpufleet_drain_ok": True},
        {"gpu_operator_drain_force": True},
        {"gpufleet_release": ["n2"]},
    ],
)
def test_an_edit_since_the_check_is_refused(edit):
    with pytest.raises(Invalid, match="The policy of n2 has changed since the check"):
        run({**FLEET, "n2": {**HOST, **edit}}, **run(FLEET, check=True))


def test_a_host_that_joined_since_the_check_is_refused():
    with pytest.raises(Invalid, match="No check has covered n3"):
        run({**FLEET, "n3": HOST}, **run(FLEET, check=True))


def test_fewer_hosts_and_other_edits_pass_and_a_real_run_approves_nothing():
    same = {"gpu_config_policy": {"ecc": True, "power_limit": 350}, "rack": 7}
    applied = run({"n1": same}, **run(FLEET, check=True))
    with pytest.raises(Invalid, match="No check has covered n1"):
        run({"n1": same}, **applied)


def test_no_digest_reads_as_a_number():
    fleet = {f"n{number}": {"gpufleet_power_limit": number} for number in range(5000)}
    digests = [row["policy_digest"] for row in run(fleet, check=True)["gpufleet_configure"].values()]
    assert yaml.safe_load("\n".join(f"- {digest}" for digest in digests)) == digests


def test_a_step_that_the_site_adds_to_the_workflow_is_not_bound():
    assert "policy_digest" not in run(FLEET, playbook="health")["gpufleet_health_status"]["n1"]
