"""configure and power_cap, on hosts that need no root."""

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory

POLICY = {"persistence_mode": True, "power_limit": 300}
# An SSH that finds no host, without a network.
GONE = {"ansible_connection": "ssh", "ansible_ssh_executable": "{{ gone }}"}


@pytest.fixture
def with_unreachable(tmp_path):
    script = tmp_path / "no-ssh"
    script.write_text("#!/bin/sh\necho 'No route to host' >&2\nexit 255\n")
    script.chmod(0o755)

    def fleet(*hosts, **variables):
        found = inventory(*hosts, gone=str(script), **variables)
        found["gpu"]["hosts"] = {"gone": GONE, **found["gpu"]["hosts"]}
        return found

    return fleet


def statuses(run, playbook):
    return {name: row["status"] for name, row in run.stats[f"gpufleet_{playbook}"].items()}


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_a_rollout_stops_when_its_budget_is_spent(make_host, tmp_path, with_unreachable, stack):
    boards = ["a100", "t4", "a100", "t4", "a100"]
    hosts = [make_host(board, python=stack.node_python) for board in boards]
    hosts[0].activate()
    fleet = with_unreachable(*hosts, gpu_config_policy={**POLICY, "ecc": False}, gpu_config_reboot_ok=True)
    answers = {"gpufleet_batch": "1", "gpufleet_max_fail_percentage": "20%", "gpufleet_reboot_ok": "false"}
    variables = {**answers, "gpu_config_persist": False}
    run = run_playbook(
        tmp_path, "gpufleet.nvidia.configure", inventory=fleet, variables=variables, stack=stack, ok=False
    )
    assert statuses(run, "configure") == {
        "gone": "unreachable",
        "node1": "reboot_required",
        "node2": "failed",
        "node3": "reboot_required",
        "node4": "failed",
        "node5": "not_attempted",
    }
    assert [host.column("power_limit")[0] for host in hosts] == [300, 70, 300, 70, 500]
    assert "Need a reboot: node1, node3" in run.output
    assert "Unreachable: gone" in run.output
    assert "outside 60-70 W" in run.stats["gpufleet_configure"]["node2"]["message"]
    assert not any(host.state_dir.exists() for host in hosts)


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_hooks_run_around_a_repartition_and_can_call_it_off(make_host, tmp_path, stack):
    hosts = [make_host("h100", name=name, python=stack.node_python) for name in ("idle", "busy", "plain")]
    before, after = tmp_path / "before.yml", tmp_path / "after.yml"
    before.write_text(
        "- {name: before, gpufleet.nvidia.gpu_facts: }\n"
        "- ansible.builtin.set_fact: {gpu_config_deferred: \"{{ inventory_hostname == 'busy' }}\"}\n"
    )
    after.write_text("- {name: after, gpufleet.nvidia.gpu_facts: }\n")
    fleet = inventory(
        *hosts,
        gpu_config_policy={**POLICY, "mig": {"7g.80gb": 1}},
        gpu_config_persist=False,
        gpu_config_before_disruption=str(before),
        gpu_config_after_disruption=str(after),
    )
    fleet["gpu"]["hosts"]["plain"]["gpu_config_policy"] = POLICY
    run = run_playbook(
        tmp_path, "gpufleet.nvidia.configure", inventory=fleet, variables={"gpufleet_batch": "100%"}, stack=stack
    )
    assert statuses(run, "configure") == {"idle": "changed", "busy": "deferred", "plain": "changed"}
    seen = [run.result(name, "idle")["ansible_facts"]["gpufleet"]["gpus"][0] for name in ("before", "after")]
    assert [gpu["settings"]["mig"] for gpu in seen] == [False, {"7g.80gb": 1}]
    assert hosts[1].writes() == []
    assert "before" not in run.tasks("ok", "plain")


def test_a_cap_takes_one_remote_task_and_lists_what_it_missed(make_host, tmp_path, with_unreachable):
    hosts = [make_host("a100", "a100") for _ in range(2)]
    for host in hosts:
        with host.edit() as node:
            for gpu in node.gpus:
                gpu["persistence"] = True
    hosts[1].fault("lost", gpu=0)
    fleet = with_unreachable(*hosts)
    run = run_playbook(tmp_path, "gpufleet.nvidia.power_cap", "-e", "gpufleet_power_cap=70%", inventory=fleet, ok=False)
    assert statuses(run, "power_cap_status") == {"gone": "unreachable", "node1": "ok", "node2": "partial"}
    assert [host.column("power_limit") for host in hosts] == [[350, 350], [500, 350]]
    assert "Capped 2 of 3 hosts: 450 W shed." in run.output
    assert "Not capped on node2: GPU 0 is lost" in run.output
    assert [event["task"] for event in run.events if event["status"] == "unreachable"] == ["Set or lift the cap"]
    run = run_playbook(
        tmp_path, "gpufleet.nvidia.power_cap", "-e", "gpufleet_power_cap=off", "-l", "node*", inventory=fleet
    )
    assert "Lifted the cap on 2 of 2 hosts: 450 W given back." in run.output
    assert hosts[0].column("power_limit") == [500, 500]


def test_the_summary_of_check_mode_says_that_nothing_happened(make_host, tmp_path):
    host = make_host("a100")
    fleet = inventory(host, gpu_config_policy=POLICY, gpu_config_persist=False)
    run = run_playbook(tmp_path, "gpufleet.nvidia.configure", "--check", inventory=fleet)
    first, second = run.result("Sum up")["lines"]
    assert (first.startswith("Check mode: nothing was changed."), "Settings changed: 2." in second) == (True, True)
    assert host.writes() == []


@pytest.mark.parametrize(
    ("group", "variables", "args", "message"),
    [
        ("gpu", {"gpufleet_hosts": "node1"}, ["--limit", "node1"], "gpufleet_hosts is set in the inventory"),
        ("gpus", {}, [], "No host matches 'gpu'"),
        ("gpu", {}, ["-e", "gpufleet_power_cap=7000%"], "gpufleet_power_cap '7000%' is no power cap"),
    ],
)
def test_a_bad_target_or_cap_stops_the_run_before_any_host(make_host, tmp_path, group, variables, args, message):
    host = make_host("a100")
    fleet = inventory(host, group=group, **variables)
    run = run_playbook(
        tmp_path, "gpufleet.nvidia.power_cap", "-e", "gpufleet_power_cap=70%", *args, inventory=fleet, ok=False
    )
    assert message in run.output
    assert host.writes() == []
