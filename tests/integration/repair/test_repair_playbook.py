"""The playbook repair on simulated hosts without a scheduler, with the oldest Ansible and Python.

Reboots, and the newest Ansible, are left to the scenario.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpusim.build import commands, write_script
from support.ansible import OLDEST, run_playbook
from support.simulator import inventory


@pytest.fixture
def hosts(make_host):
    found = [make_host("t4", python=OLDEST.node_python) for _ in range(4)]
    for host in found:
        host.hide_services()
        # The simulator's nvidia-smi needs pynvml, which a node's bare Python lacks.
        write_script(host.folder / "bin/nvidia-smi", commands(sys.executable)["nvidia-smi"])
    return found


def repair(scratch, fleet, *flags, ok=True, **variables):
    run = run_playbook(
        scratch, "gpufleet.nvidia.repair", *flags, inventory=fleet, variables=variables, ok=ok, stack=OLDEST
    )
    rows = run.stats["gpufleet_repair"]
    return [row["status"] for row in rows.values()], rows, " ".join(run.output.split())


def test_a_morning_with_three_faults(hosts, tmp_path):
    _, curable, worn, busy = hosts
    curable.fault("xid", 0, code=119, cured_by="reset")
    worn.set(0, retired_pages_uncorrected=70)
    busy.fault("xid", 0, code=119, cured_by="reset")
    job = busy.job(0)
    fleet = inventory(*hosts, gpufleet_batch="100%")
    consent = {"gpufleet_drain_ok": True, "gpufleet_reset_ok": True}

    statuses, _, output = repair(tmp_path, fleet)
    assert statuses == ["ok", *["needs_consent"] * 3]
    assert "XID 119" in output
    assert "Remedy: reset. Jobs in the way: " in output
    assert str(job.pid) in output

    statuses, _, output = repair(tmp_path, fleet, "--check", ok=False, **consent)
    assert statuses == ["ok", "repaired", "quarantined", "deferred"]
    assert not any(host.writes() or (host.state_dir / "maintenance.json").exists() for host in hosts)
    assert not (tmp_path / "gpufleet-report").exists()

    statuses, rows, output = repair(tmp_path, fleet, ok=False, **consent)
    assert statuses == ["ok", "repaired", "quarantined", "deferred"]
    assert [host.gpufleet("health").returncode for host in hosts] == [0, 0, 2, 2]
    assert job.poll() is None
    assert worn.column("serial")[0] in json.loads((worn.state_dir / "maintenance.json").read_text())["why"]
    assert worn.column("serial")[0] in (Path(rows["node3"]["evidence"]) / "summary.txt").read_text()


def test_the_breaker_starts_no_repair(hosts, tmp_path):
    for host in hosts:
        host.fault("xid", 0, code=119, cured_by="reset")
    statuses, _, output = repair(tmp_path, inventory(*hosts), ok=False, gpufleet_reset_ok=True)
    assert statuses == ["not_attempted"] * 4
    assert "They share xid 119" in output
    assert not any(host.writes() for host in hosts)


def test_two_runs_at_once_reset_a_gpu_once(hosts, tmp_path):
    host = hosts[0]
    host.fault("xid", 0, code=119, cured_by="reset")

    def run(name):
        (tmp_path / name).mkdir()
        return repair(tmp_path / name, inventory(host), gpufleet_reset_ok=True, gpufleet_verify="health")[0][0]

    with ThreadPoolExecutor() as pool:
        assert "repaired" in list(pool.map(run, ("first", "second")))
    assert [write["call"] for write in host.writes()].count("GpuReset") == 1
    assert host.gpufleet("health").returncode == 0
