"""The playbooks audit and audit_merge, run by ansible-playbook on simulated hosts."""

import json
import re
import socket

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from support import ROOT
from support.ansible import NEWEST, OLDEST, run_playbook
from support.audit import driver_of
from support.simulator import inventory

AUDIT = "gpufleet.nvidia.audit"
POLICY = {"persistence_mode": True, "power_limit": 300}


def read(folder):
    return json.loads((folder / "report.json").read_text())


def statuses(report):
    return {name: row["status"] for name, row in report["hosts"].items()}


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield {"ansible_host": "127.0.0.1", "ansible_port": held.getsockname()[1]}


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_every_host_is_a_row_whatever_its_state(make_host, tmp_path, closed_port, stack):
    good, drifted, typo = (
        make_host("a100", name=name, python=stack.node_python) for name in ("good", "drifted", "typo")
    )
    cpu = make_host(name="cpu", python=stack.node_python)
    cpu.fault("not_installed")
    apply(POLICY, driver_of(good))
    drifted.set(0, vbios="{{ 7 * 7 }}")
    fleet = inventory(good, drifted, typo, cpu, gpu_config_policy=POLICY)
    hosts = fleet["gpu"]["hosts"]
    hosts["cpu"]["gpufleet_expected_gpus"] = 0
    hosts["typo"]["gpu_config_policy"] = {"power_limit": "{{ not_defined }}"}
    hosts["a-down"] = closed_port
    # A broken host comes first, where run_once picks it.
    fleet["gpu"]["hosts"] = {"no-python": {**good.vars, "ansible_python_interpreter": str(tmp_path / "none")}, **hosts}
    writes = good.writes()

    run = run_playbook(tmp_path, AUDIT, inventory=fleet, stack=stack)

    report = read(tmp_path / "gpufleet-report")
    assert report["version"] == 1
    assert statuses(report) == {
        "a-down": "unreachable",
        "cpu": "ok",
        "drifted": "drift",
        "good": "ok",
        "no-python": "error",
        "typo": "error",
    }
    assert "not_defined" in report["hosts"]["typo"]["error"]
    assert report["hosts"]["drifted"]["gpus"][0]["vbios"] == "{{ 7 * 7 }}"
    assert statuses({"hosts": run.stats["gpufleet_audit"]}) == statuses(report)
    assert run.stats["gpufleet_audit"]["drifted"] == {
        "status": "drift",
        "has_policy": True,
        "changes": 2,
        "health": "pass",
    }
    assert "6 hosts, 2 GPUs: 1 in policy, 1 without GPUs, 1 drifted, 2 in error, 1 unreachable." in run.output
    assert "drifted" in (tmp_path / "gpufleet-report/report.html").read_text()
    assert (good.writes(), drifted.writes(), run.tasks("changed")) == (writes, [], [])
    assert not drifted.state_dir.exists()
    on_host = [event["action"] for event in run.events if event.get("host") == "good"]
    assert on_host == ["gpufleet.nvidia._audit_host"]


def test_inventory_of_the_guide_and_a_strict_audit_with_a_limit(make_host, tmp_path):
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.DOTALL)
    first, second = make_host("a100"), make_host("a100")
    fleet = inventory(first, second, **yaml.safe_load(example))
    variables = {"gpufleet_report_dir": "deep/er"}
    run = run_playbook(tmp_path, AUDIT, "--check", "--limit=node2", inventory=fleet, variables=variables, ok=False)
    assert "error: node2; health: node2." in run.result("Fail on findings")["msg"]
    assert statuses(read(tmp_path / "deep/er")) == {"node2": "error"}
    assert list(run.stats["gpufleet_audit"]) == ["node2"]


def test_reports_of_separate_runs_merge(make_host, tmp_path):
    fleet = inventory(make_host("t4"), make_host("t4"), make_host("t4"), gpu_config_policy={"persistence_mode": True})
    for name in ("node1", "node2"):
        variables = {"gpufleet_hosts": name, "gpufleet_report_dir": name}
        run_playbook(tmp_path, AUDIT, inventory=fleet, variables=variables, stack=OLDEST)
    arguments = ["gpufleet.nvidia.audit_merge", "-e", "gpufleet_audit_reports=node1,node2/report.json"]
    run_playbook(tmp_path, *arguments, inventory=fleet, stack=OLDEST)
    assert statuses(read(tmp_path / "gpufleet-report")) == {"node1": "drift", "node2": "drift", "node3": "error"}
