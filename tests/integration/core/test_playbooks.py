"""configure, power_cap and power_budget, on hosts that need no root."""

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook
from support.power import limits, persistent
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
    assert "Need a reboot: node[1,3]" in run.output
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
    hosts = [persistent(make_host("a100", "a100")) for _ in range(2)]
    hosts[1].fault("lost", gpu=0)
    fleet = with_unreachable(*hosts)
    answers = "gpufleet_power_cap=-30% gpufleet_power_cap_for=2h"
    run = run_playbook(tmp_path, "gpufleet.nvidia.power_cap", "-e", answers, inventory=fleet, ok=False)
    assert statuses(run, "power_cap_status") == {"gone": "unreachable", "node1": "ok", "node2": "partial"}
    assert [host.column("power_limit") for host in hosts] == [[350, 350], [500, 350]]
    assert "Capped 2 of 3 hosts: 450 W shed." in run.output
    assert "Sum of the limits: 1500 W before, 1050 W after. Measured draw: " in run.output
    assert "Not capped on node2: GPU 0 is lost" in run.output
    assert "On node[1-2]: The cap will not end by itself" in run.output
    assert [event["task"] for event in run.events if event["status"] == "unreachable"] == ["Set or lift the cap"]
    run = run_playbook(
        tmp_path, "gpufleet.nvidia.power_cap", "-e", "gpufleet_power_cap=off", "-l", "node*", inventory=fleet
    )
    assert "Lifted the cap on 1 of 2 hosts: 450 W given back." in run.output
    assert "Lift it again later, for a GPU of node2: GPU 0 is lost" in run.output
    assert hosts[0].column("power_limit") == [500, 500]


def test_a_gpu_that_stays_above_the_cap_fails_the_run(make_host, tmp_path):
    host = persistent(make_host("a100"))
    host.fault("fail")
    fleet = inventory(host, make_host("a100", "a100"))
    run = run_playbook(tmp_path, "gpufleet.nvidia.power_cap", "-e", "gpufleet_power_cap=80", inventory=fleet, ok=False)
    assert "Capped 0 of 2 hosts: 0 W shed." in run.output
    assert "Not capped on node2: GPU 0-1: persistence mode is off" in run.output
    assert {event["host"] for event in run.events if event["status"] == "failed"} == {"node1", "node2"}
    assert "Did you mean a percentage, such as 80%?" in run.result("Summary")["msg"][3]


def test_a_budget_raises_nothing_until_every_lowering_is_read_back(make_host, tmp_path, with_unreachable):
    first, second = (persistent(make_host("h100", python=OLDEST.node_python)) for _ in range(2))
    fleet = with_unreachable(first, second)
    fleet.update(rack={"hosts": dict.fromkeys(fleet["gpu"]["hosts"])}, shelf={"hosts": {"node1": None}})

    def share(budgets, *args, ok=False):
        variables = {"gpufleet_power_budgets": budgets}
        run = run_playbook(
            tmp_path, "gpufleet.nvidia.power_budget", *args, inventory=fleet, variables=variables, stack=OLDEST, ok=ok
        )
        return run, limits(first) + limits(second)

    run, watts = share({"rack": "1.6kW", "shelf": 300})
    assert (watts, statuses(run, "power_budget")["gone"]) == ([300, 600], "unreachable")
    assert "counts as the group's largest at its maximum limits, 700 W: gone." in run.output
    second.fault("ignore")
    run, watts = share("shelf: off")
    assert watts == [300, 600]
    assert statuses(run, "power_budget") == {"gone": "unreachable", "node1": "not_raised", "node2": "failed"}
    assert "rack: the budget of 1600 W may be exceeded. Not lowered: node2." in run.output
    second.clear_faults()
    run, watts = share("shelf: off", "--limit", "node1,gone")
    assert "Could not read gone: " in run.output
    assert "covers 2 of the 3 hosts of the group rack" in run.output
    del fleet["rack"]["hosts"]["gone"]
    run, watts = share({"rack": "1kW", "shelf": False}, ok=True)
    assert watts == [500, 500]
    assert statuses(run, "power_budget") == {"gone": "unaffected", "node1": "changed", "node2": "changed"}
    assert "rack: the budget is 1000 W. Sum of the limits: 900 W before, 1000 W after." in run.output


def test_the_summary_of_check_mode_says_that_nothing_happened(make_host, tmp_path):
    host = make_host("a100")
    fleet = inventory(host, gpu_config_policy=POLICY, gpu_config_persist=False)
    run = run_playbook(tmp_path, "gpufleet.nvidia.configure", "--check", inventory=fleet)
    first, second, third = run.result("Summary")["msg"]
    assert first.startswith("Check mode: nothing was changed.")
    assert "Settings changed: 2." in second
    assert third == "Would change persistence_mode, power_limit: node1"
    assert host.writes() == []


@pytest.mark.parametrize(
    ("group", "variables", "args", "message"),
    [
        ("gpu", {"gpufleet_hosts": "node1"}, ["--limit", "node1"], "gpufleet_hosts is set in the inventory"),
        ("gpus", {}, [], "No host matches 'gpu'"),
        ("gpu", {}, ["-e", "gpufleet_power_cap=7000%"], "gpufleet_power_cap '7000%' is no power cap"),
        ("gpu", {}, ["-e", "gpufleet_power_cap_for=2"], "gpufleet_power_cap_for '2' is not allowed"),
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
