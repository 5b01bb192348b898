"""The converged fleet through reboots, faults and changes of policy. The checks run in order."""

import json
import re
import shutil
import subprocess
from collections import Counter

import yaml

from support import ROOT
from support.guests import Guest, play, reboot, wait_until

A100, H100, MIXED = NODES = [Guest(f"node{number}") for number in (1, 2, 3)]
POLICY = yaml.safe_load((ROOT / "extensions/molecule/fleet/inventory.yml").read_text())["gpu"]["vars"][
    "gpu_config_policy"
]
STORED = "cat /var/lib/gpufleet/policy.json"


def configure(tmp_path, guest, ok=True, **variables):
    run = play(tmp_path, "gpufleet.nvidia.configure", "--limit", guest.name, ok=ok, **variables)
    return run.stats["gpufleet_configure"][guest.name]


def role(tmp_path, guest, *names, ok=True, **variables):
    roles = [f"gpufleet.nvidia.{name}" for name in names]
    return play(
        tmp_path, [{"hosts": guest.name, "become": True, "gather_facts": False, "roles": roles}], ok=ok, **variables
    )


def remote_calls(run):
    """For each host, how often Ansible ran SSH, to run a command or to send a file."""
    assert run.tasks("changed") == []
    return Counter(re.findall(r"(?m)^<(\w+)> SSH: EXEC ", run.output))


def test_a_converged_host_costs_one_remote_call_and_two_under_site(tmp_path):
    assert remote_calls(play(tmp_path, "gpufleet.nvidia.configure", "-vvv")) == {"node1": 1, "node2": 1, "node3": 1}
    assert remote_calls(play(tmp_path, "gpufleet.nvidia.site", "-vvv", "--limit", "node2")) == {"node2": 2}
    plays = [{"hosts": "node1", "become": True, "gather_facts": False, "roles": ["gpufleet.nvidia.gpu_config"]}]
    assert remote_calls(play(tmp_path, plays, "-vvv")) == {"node1": 1}


def test_the_command_is_roots_and_status_needs_no_root():
    assert A100.run("stat -c '%U %a' /usr/local/bin/gpufleet") == "root 755"
    assert json.loads(A100.run("runuser -u alice -- gpufleet status --json"))["changes"] == []
    assert "needs root" in A100.run("runuser -u alice -- gpufleet apply 2>&1", status=2)
    assert H100.run("systemd-analyze verify /etc/systemd/system/gpufleet-* 2>&1") == ""


def test_a_reboot_brings_everything_back_before_the_scheduler_even_with_a_dead_gpu(tmp_path):
    play(tmp_path, "gpufleet.nvidia.power_cap", "--limit", "node1", gpufleet_power_cap="70%")
    MIXED.run("gpusim fault lost --gpu 0")
    reboot(*NODES)
    seen = [[gpu["power_limit"] for gpu in json.loads(node.run("cat /run/kubelet.saw"))] for node in NODES]
    assert seen == [[350, 350], [630, 630], [70, 270, 63]]
    assert (A100.column("application_clocks"), A100.column("compute_mode")) == ([[1593, 1410]] * 2, [3, 3])
    assert H100.column("locked_gpu_clocks") == [[1200, 1500]] * 2
    assert [len(instances) for instances in H100.column("mig_instances")] == [3, 3]
    assert A100.run("cat /run/persistenced.arguments") == "--user nvpd --verbose --persistence-mode"
    assert [node.run("systemctl is-failed gpufleet-apply", status=None) for node in NODES] == ["inactive"] * 2 + [
        "failed"
    ]
    assert "GPU 0" in MIXED.run("gpufleet health", status=2)
    MIXED.run("gpusim fault clear; gpufleet apply")


def test_the_cap_outlasts_the_timer_and_configure_until_it_is_lifted(tmp_path):
    assert A100.run("systemctl is-active gpufleet-correct.timer") == "active"
    A100.run("gpusim reload; systemctl start gpufleet-correct.service")
    assert A100.column("power_limit") == [350, 350]
    assert configure(tmp_path, A100)["status"] == "ok"
    play(tmp_path, "gpufleet.nvidia.power_cap", "--limit", "node1", gpufleet_power_cap="off")
    assert A100.column("power_limit") == [450, 450]


def test_the_node_lifts_a_timed_cap_by_itself_after_a_reboot(tmp_path):
    timed = {"gpufleet_power_cap": "-20%", "gpufleet_power_cap_for": "15s"}
    run = play(tmp_path, "gpufleet.nvidia.power_cap", "--limit", "node1", **timed)
    assert run.stats["gpufleet_power_cap_status"]["node1"]["watts_shed"] == 180
    assert "The cap ends by itself at 20" in run.output
    A100.reboot()
    wait_until(lambda: not A100.run("find /etc/systemd/system /var/lib/gpufleet -name '*-end-cap*' -o -name 'power_*'"))
    assert A100.column("power_limit") == [450, 450]


def test_the_policy_follows_a_driver_that_is_reloaded_or_late():
    triggers = [
        "systemctl restart nvidia-persistenced",
        "mkdir -p /run/nvidia/validations; touch /run/nvidia/validations/driver-ready",
        # A guest has no udev, so this runs the rule's command.
        """eval "$(sed -n 's/.*RUN+="\\(.*\\)"/\\1/p' /etc/udev/rules.d/90-gpufleet.rules)" """,
        "gpusim fault unloaded; systemctl start --no-block gpufleet-apply; sleep 3; gpusim fault clear",
    ]
    for trigger in triggers:
        MIXED.run(f"gpusim reload; {trigger}")
        wait_until(lambda: MIXED.column("power_limit") == [63, 270, 63])
        wait_until(lambda: MIXED.run("systemctl is-active gpufleet-apply", status=None) == "inactive")


def test_a_bad_policy_leaves_the_stored_one(tmp_path):
    before = MIXED.run(STORED)
    assert "outside 60-70 W" in configure(tmp_path, MIXED, ok=False, gpu_config_policy={"power_limit": 200})["message"]
    assert (MIXED.run(STORED), MIXED.column("power_limit")) == (before, [63, 270, 63])


def test_ecc_reboots_only_with_consent_and_only_once(tmp_path):
    boot, policy = MIXED.boot_id(), {**POLICY, "ecc": False}
    assert (
        configure(tmp_path, MIXED, gpu_config_policy=policy, gpu_config_reboot_ok="false")["status"]
        == "reboot_required"
    )
    assert (MIXED.boot_id(), MIXED.column("ecc")) == (boot, [True] * 3)
    assert configure(tmp_path, MIXED, gpu_config_policy=policy, gpu_config_reboot_ok=True)["rebooted"]
    assert (MIXED.column("ecc"), MIXED.column("power_limit")) == ([False] * 3, [63, 270, 63])
    assert MIXED.boot_id() != boot
    boot = MIXED.boot_id()
    assert configure(tmp_path, MIXED, gpu_config_policy=policy, gpu_config_reboot_ok=True)["status"] == "ok"
    assert MIXED.boot_id() == boot


def upgrade_driver(tmp_path, version, fabric_manager, ok=True):
    """The example, on two nodes of which the first has NVSwitches."""
    for guest in (A100, MIXED):
        guest.run(f"set -- {version} {fabric_manager}\n{(ROOT / 'extensions/molecule/fleet/offer-driver').read_text()}")
    shutil.copytree(ROOT / "examples/driver-upgrade", tmp_path / "driver-upgrade")
    arguments = ("--limit", "node1,node3", "--extra-vars", "@driver-upgrade/vars.yml")
    variables = {"driver_version": version, "driver_needs_fabric_manager": "{{ inventory_hostname == 'node1' }}"}
    run = play(tmp_path, "gpufleet.nvidia.maintain", *arguments, ok=ok, gpufleet_reboot_ok=True, **variables)
    return run.stats["gpufleet_maintain"]


def test_a_fabric_manager_of_another_version_stops_a_driver_upgrade_at_the_canary(tmp_path):
    boot = A100.boot_id()
    rows = upgrade_driver(tmp_path, "580.95.05", "595.58.03", ok=False)
    assert [row["status"] for row in rows.values()] == ["quarantined", "not_attempted"]
    assert "The fabric manager is 595.58.03, and the driver is 580.95.05." in rows["node1"]["message"]
    assert A100.boot_id() == boot
    MIXED.run("dpkg -s nvidia-open", status=1)


def test_a_driver_upgrade_returns_each_node_with_the_new_driver_and_its_policy(tmp_path):
    rows = upgrade_driver(tmp_path, "590.48.01", "590.48.01")
    assert [(row["status"], row["rebooted"]) for row in rows.values()] == [("changed", True)] * 2
    for guest in (A100, MIXED):
        assert "590.48.01" in guest.run("nvidia-smi; gpufleet status")
    assert [guest.column("power_limit") for guest in (A100, MIXED)] == [[450, 450], [63, 270, 63]]
    assert A100.run("systemctl is-active nvidia-fabricmanager gpufleet-correct.timer").split() == ["active"] * 2
    MIXED.run("dpkg -s nvidia-fabricmanager", status=1)


def stall_an_apply(guest):
    """Starts an apply that hangs at its fourth write. Gives the process, and the number of earlier writes."""
    earlier = len(json.loads(guest.run("gpusim reload; gpusim fault hang --skip 3 --times 1; gpusim writes")))
    process = subprocess.Popen(guest.command("echo $$ > /run/apply.pid; exec gpufleet apply --timeout 600"))
    wait_until(lambda: len(json.loads(guest.run("gpusim writes"))) == earlier + 4)
    return process, earlier


def test_after_kill_9_the_next_run_converges():
    process, _ = stall_an_apply(A100)
    A100.run("kill -9 $(cat /run/apply.pid)")
    assert process.wait(60) != 0
    assert A100.column("power_limit") == [450, 500]
    A100.run("gpufleet apply; gpufleet apply --check; gpusim fault clear")
    assert A100.column("power_limit") == [450, 450]


def test_two_writers_do_not_interleave():
    first, earlier = stall_an_apply(A100)
    second = subprocess.Popen(A100.command("echo $$ > /run/second.pid; exec gpufleet apply"))
    wait_until(lambda: "gpufleet/lock" in A100.run("ls -l /proc/$(cat /run/second.pid)/fd", status=None))
    A100.run("sleep 1; gpusim fault clear")
    assert (first.wait(120), second.wait(120)) == (0, 0)
    assert len({write["pid"] for write in json.loads(A100.run("gpusim writes"))[earlier:]}) == 1


def test_removal_leaves_the_gpus_and_only_the_machines_own_records(tmp_path):
    refused = role(tmp_path, A100, "node_tool", ok=False, node_tool_state="absent")
    assert "still used by /etc/systemd/system/gpufleet-apply.service" in refused.output
    run = role(tmp_path, A100, "gpu_config", "node_tool", gpu_config_state="absent", node_tool_state="absent")
    assert "A reboot returns them to their defaults" in run.output
    assert A100.column("power_limit") == [450, 450]
    A100.run("cd /var/lib; rm gpufleet/maintained.json; rm -f gpufleet/ledger.json; rmdir gpufleet")
    assert (
        A100.run("find /etc /run /usr/local /var/lib -iname '*gpufleet*'; systemctl list-units --all -q 'gpufleet*'")
        == ""
    )


def test_an_image_needs_no_gpu_and_no_running_systemd(tmp_path):
    A100.run(
        'printf \'#!/bin/sh\\nexec unshare -m sh -c \\047mount -t tmpfs none /run; exec python3 "$@"\\047 - "$@"\\n\''
        " > /image-python; chmod +x /image-python; gpusim reload; gpusim fault not_installed"
    )
    role(tmp_path, A100, "gpu_config", gpu_config_image=True, ansible_python_interpreter="/image-python")
    assert A100.run("systemctl is-active gpufleet-apply.path", status=None) == "inactive"
    A100.run("gpusim fault clear")
    A100.reboot()
    assert A100.column("power_limit") == [450, 450]
    assert A100.run("systemctl is-active gpufleet-apply.path gpufleet-correct.timer").split() == ["active"] * 2
