"""The playbook diagnose on simulated hosts. The scenario maintenance has it drain a node of a real Slurm."""

import json

from support.ansible import OLDEST, run_playbook
from support.diagnostics import diagnose
from support.simulator import inventory


def column(run, key):
    return {name: row.get(key) for name, row in run.stats["gpufleet_diagnose"].items()}


def test_idle_hosts_are_tested_and_compared_and_a_busy_one_is_left_alone(make_host, tmp_path):
    sound, slow, broken, busy = hosts = [make_host("h100", "h100") for _ in range(4)]
    slow.activate()
    diagnose(tests="pcie")
    slow.set(1, pcie_speed=0.92)
    broken.fault("bad_memory", gpu=0)
    busy.job(1)
    variables = {"gpufleet_diagnose_tests": "pcie,memory", "gpufleet_report_dir": str(tmp_path / "out")}
    options = {"inventory": inventory(*hosts), "variables": variables, "stack": OLDEST}

    check = run_playbook(tmp_path, "gpufleet.nvidia.diagnose", "--check", **options)
    assert "Would test: node[1-3]" in check.result("Summary")["msg"]
    assert not (tmp_path / "out").exists()
    assert not sound.state_dir.exists()

    run = run_playbook(tmp_path, "gpufleet.nvidia.diagnose", ok=False, **options)
    assert column(run, "status") == {"node1": "pass", "node2": "warn", "node3": "fail", "node4": "deferred"}
    assert set(column(run, "out_of_service").values()) == {None}
    assert not busy.state_dir.exists()
    found = [(one["index"], one["against"], one["below"]) for one in column(run, "outliers")["node2"]]
    assert found == [(1, "like_boards", 8.0), (1, "own_past", 8.0)]
    assert [one["check"] for one in column(run, "findings")["node3"]] == ["memory"]
    assert run.result("Summary")["msg"][0] == "Of 4 hosts, 1 pass, 1 warn, 1 fail and 1 are not proved."
    report = json.loads((tmp_path / "out/diagnose.json").read_text())
    assert (report["status"], report["gpus"]) == ("fail", 6)
    assert "node2 GPU 1, \N{MINUS SIGN}8.0%" in (tmp_path / "out/diagnose.html").read_text()


def test_a_burn_in_on_drained_nodes_keeps_out_only_the_one_that_failed(make_host, tmp_path):
    _, broken, unproved = hosts = [make_host("t4") for _ in range(3)]
    broken.fault("wrong_math")
    unproved.fault("fail", call="cuInit", code=100)
    (tmp_path / "drain.yml").write_text("- {name: The site drains, ansible.builtin.debug: {}}\n")
    variables = {
        "gpufleet_diagnose_tests": ["stress"],
        "gpufleet_diagnose_duration": 1,
        "gpufleet_drain_ok": True,
        "gpufleet_batch": "100%",
        "gpu_config_before_disruption": str(tmp_path / "drain.yml"),
        "ansible_async_dir": str(tmp_path / "async"),
    }
    run = run_playbook(tmp_path, "gpufleet.nvidia.diagnose", inventory=inventory(*hosts), variables=variables, ok=False)
    assert run.tasks("ok").count("The site drains") == 3
    assert column(run, "status") == {"node1": "pass", "node2": "quarantined", "node3": "not_run"}
    assert "Wrong fp32 results" in column(run, "message")["node2"]
    assert [(host.state_dir / "maintenance.json").exists() for host in hosts] == [False, True, False]
    assert list((tmp_path / "async").iterdir()) == []
