"""Every capture of a real machine, as a host of one run: facts, health, gres_conf, and configure --check."""

import json
import os
import re
import subprocess
import sys

import pytest

from gpusim.machine import Machine
from support import ROOT
from support.ansible import run_playbook
from support.captures import CAPTURES, capture

PLAYS = [
    {
        "hosts": "gpu",
        "gather_facts": False,
        "tasks": [
            {"name": "Facts", "gpufleet.nvidia.gpu_facts": None},
            {"name": "Health", "gpufleet.nvidia.gpu_health_info": None},
            {
                "name": "Derive",
                "ansible.builtin.set_fact": {
                    "gres": "{{ ansible_facts.gpufleet | gpufleet.nvidia.gres_conf }}",
                    "gpu_config_policy": "{{ ansible_facts.gpufleet.gpus[0].settings }}",
                },
            },
        ],
    },
    {"ansible.builtin.import_playbook": "gpufleet.nvidia.configure"},
]
FAULTY = {
    "a10": [("row_remapping", 0, "fail", "reset")],
    "h100-braked": [("slowdown", 2, "fail", "none"), ("slowdown", 2, "warn", "none")],
}
MIG_DEVICES = {"a100-mig": 4, "h100-mig": 4}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    hosts = [f"{name}=@{capture(name)}" for name in CAPTURES]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "roles/simulator/files")}
    subprocess.run([sys.executable, "-B", "-m", "gpusim", "fleet", folder, *hosts], env=environment, check=True)
    return folder


@pytest.fixture(scope="module")
def run(lab):
    return run_playbook(lab, PLAYS, "--check", inventory=lab / "inventory.json", variables={"gpufleet_batch": "100%"})


def test_facts_describe_every_gpu(lab, run):
    hosts = json.loads((lab / "inventory.json").read_text())["gpu"]["hosts"]
    for name in CAPTURES:
        facts = run.result("Facts", name)["ansible_facts"]["gpufleet"]
        assert re.search(
            rf"(Driver Version +: |<driver_version>){facts['driver_version']}\b", capture(name).read_text()
        )
        assert [gpu["uuid"] for gpu in facts["gpus"]] == hosts[name]["simulator_uuids"]
        assert {gpu["error"] for gpu in facts["gpus"]} == {None}
        assert len(facts["gpus"][0]["mig_devices"]) == MIG_DEVICES.get(name, 0)


@pytest.mark.parametrize("name", CAPTURES)
def test_a_machine_has_its_own_faults_and_no_other_finding(run, name):
    result = run.result("Health", name)
    found = [(one["check"], one["index"], one["severity"], one["remedy"]) for one in result["findings"]]
    assert found == FAULTY.get(name, [])
    assert [row for row in result["not_checked"] if row["cause"] == "error"] == []


def test_a_machines_own_settings_are_a_policy_that_changes_nothing(lab, run):
    hosts = run.stats["gpufleet_configure"]
    assert {name: host["status"] for name, host in hosts.items()} == dict.fromkeys(CAPTURES, "ok")
    for name in CAPTURES:
        assert "power_limit" in run.result("Derive", name)["ansible_facts"]["gpu_config_policy"]
        assert Machine(lab / "hosts" / name / "sim").writes() == []


def test_gres_conf_names_each_gpus_device_file(lab, run):
    for name in CAPTURES.keys() - MIG_DEVICES.keys():
        text = run.result("Derive", name)["ansible_facts"]["gres"]
        minors = [str(gpu["minor"]) for gpu in Machine(lab / "hosts" / name / "sim").snapshot()]
        assert re.findall(r"File=/dev/nvidia(\d+)", text) == minors


def test_gres_conf_has_a_line_for_each_mig_device(run):
    text = run.result("Derive", "h100-mig")["ansible_facts"]["gres"]
    assert re.findall(r"Type=\S+_(\S+) MultipleFiles", text) == ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
    assert run.result("Derive", "a100-mig")["ansible_facts"]["gres"].count("_1g.20gb MultipleFiles=/dev/nvidia1,") == 4
