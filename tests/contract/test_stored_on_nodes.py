"""Today's code on the files that a release left on a node. record.py shows how each case came about."""

import json

import pytest

from contract.node import module, role, show
from support.operator.server import until

STATE = "/var/lib/gpufleet"
DAEMON_JSON = "/etc/docker/daemon.json"


def settings(node, key):
    return [gpu["settings"][key] for gpu in node.json("status", "--json")["gpus"]]


def findings(node, check):
    return [finding for finding in node.json("health", "--json")["findings"] if finding["check"] == check]


def test_the_policy_and_the_cap_come_back_after_a_reboot(stored):
    node = stored("policy")
    assert node.gpufleet("apply").returncode == 0
    assert node.json("status", "--json")["power_cap"] == "70%"
    assert settings(node, "power_limit") == [350, 350]
    assert settings(node, "compute_mode") == ["exclusive_process"] * 2
    assert settings(node, "persistence_mode") == [True, True]
    assert [write["gpu"] for write in node.host.writes() if "SetGpuLockedClocks" in write["call"]] == [0]

    node.play(module("power_cap", limit="off"))
    assert settings(node, "power_limit") == [400, 330]  # The policy's, and the one from before the cap.


def test_the_record_of_clock_locks_tells_what_nvml_cannot(stored):
    node = stored("policy")
    drifted = {change["setting"] for change in node.json("status", "--json")["changes"]}
    assert "locked_gpu_clocks" not in drifted
    node.path("/run/gpufleet/locked_clocks.json").unlink(missing_ok=True)
    drifted = {change["setting"] for change in node.json("status", "--json")["changes"]}
    assert "locked_gpu_clocks" in drifted


def test_health_takes_its_options_from_the_node(stored):
    health = stored("policy").json("health", "--json")
    assert "gpu_count" in [finding["check"] for finding in health["findings"]]
    assert "pcie_width" in [row["check"] for row in health["not_checked"]]


def test_health_reports_what_the_boot_could_not_apply(stored):
    told = [one["index"] for one in findings(stored("misses"), "drift") if "SetPowerManagementLimit" in one["message"]]
    assert told == [1]


def test_a_reboot_that_did_not_help_is_not_repeated(stored):
    # Ansible refuses to reboot a local host, so an attempt would fail the run.
    run = stored("futile_reboot").play(
        role("gpu_config"), show("gpu_config_result"), gpu_config_policy={"ecc": False}, gpu_config_reboot_ok=True
    )
    result = run.result("gpu_config_result")["msg"]
    assert result["reboot_required"] is True
    assert result["rebooted"] is False


def test_the_history_opens_whole(stored, release):
    node = stored("monitor")
    then = json.loads((release / "replay.json").read_text())["records"]
    # The day of the recording, in the folder that monitor.json names.
    now = node.json("replay", "--format=json", "--begin=2026-01-01")["records"]
    assert {"sample", "xid", "process"} <= {record["kind"] for record in then}
    assert len(now) == len(then)
    assert [{key: new.get(key) for key in old} for new, old in zip(now, then)] == then


def test_recorded_xids_count_unless_they_were_cleared(stored):
    (finding,) = findings(stored("monitor"), "xid")
    assert finding["index"] == 1
    assert "95" in finding["message"]


def test_the_recorder_keeps_its_settings_and_its_pause(stored):
    node = stored("monitor")
    textfile = node.path("/var/lib/metrics/gpufleet.prom")
    textfile.unlink(missing_ok=True)
    node.start(*node.host.gpufleet_command("record"))
    until(textfile.exists, "the textfile", 90)
    metrics = dict(line.rsplit(" ", 1) for line in textfile.read_text().splitlines() if not line.startswith("#"))
    assert float(metrics["gpufleet_recorder_paused"]) == 1
    assert float(metrics["gpufleet_textfile_interval_seconds"]) == 45


def test_removing_the_toolkit_gives_docker_its_own_default_back(stored, release):
    node = stored("toolkit")
    node.play(role("container_toolkit"), container_toolkit_state="absent")
    assert json.loads(node.read(DAEMON_JSON)) == json.loads((release / "site/daemon.json").read_text())


def test_a_restart_that_docker_is_owed_is_not_forgotten(stored, release):
    node = stored("toolkit")
    node.write(DAEMON_JSON, (release / "site/daemon.json").read_text())  # So this run has nothing to edit.
    fact = "container_toolkit_restart_required"
    run = node.play(role("container_toolkit"), show(fact), container_toolkit_state="absent")
    assert run.result(fact)["msg"] == ["docker.service"]


def test_genv_is_found_in_the_folder_that_the_site_chose(stored):
    info = stored("genv").play(module("genv_info")).result("genv_info")
    assert info["path"] == "/var/lib/site-genv"
    assert [device["index"] for device in info["devices"]] == [0, 1]


@pytest.mark.parametrize("name", ["policy.json", "power_cap.json"])
def test_a_format_from_a_later_release_is_refused(stored, name):
    node = stored("policy")
    later = json.dumps({**json.loads(node.read(f"{STATE}/{name}")), "version": 999})
    node.write(f"{STATE}/{name}", later)
    done = node.gpufleet("apply")
    assert done.returncode == 2
    assert name in done.stderr
    assert node.read(f"{STATE}/{name}") == later
