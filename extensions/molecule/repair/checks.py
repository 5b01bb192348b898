"""node1 goes through each kind of fault on real Slurm, while node2 runs a job. The checks run in order."""

import json
import re
from pathlib import Path

import pytest

from support.guests import Guest, play, wait_until
from support.slurm_guest import CONTROLLER, runs, shown, start_job, state

NODE = Guest("node1")
CONSENT = {"gpufleet_drain_ok": True, "gpufleet_reset_ok": True, "gpufleet_reboot_ok": True}


@pytest.fixture(scope="module")
def repair(tmp_path_factory):
    """Gives node1's row. The job on node2 has to live through every run."""
    scratch, job = tmp_path_factory.mktemp("repair"), start_job("node2")

    def run(ok=True, **variables):
        done = play(scratch, "gpufleet.nvidia.repair", ok=ok, **variables)
        assert runs(job)
        assert state("node2") == {"MIXED"}
        return done.stats["gpufleet_repair"]["node1"]

    return run


def inject(fault):
    NODE.run(f"gpusim fault xid --gpu 1 {fault}")
    wait_until(lambda: json.loads(NODE.run("gpufleet health --json", status=None))["status"] == "fail")


def assert_in_service():
    assert (state("node1"), shown("node1", "Reason")) == ({"IDLE"}, "none")
    NODE.run("test ! -e /var/lib/gpufleet/maintenance.json; gpufleet health")
    assert NODE.column("power_limit") == [300, 300]


def test_a_node_that_someone_else_has_drained_is_left_alone(repair):
    start_job("node1")
    inject("--code 119 --cured-by reset")
    CONTROLLER.run("scontrol update nodename=node1 state=drain reason='new fan'")
    assert repair(**CONSENT)["status"] == "not_attempted"
    assert shown("node1", "Reason").startswith("new fan")
    CONTROLLER.run("scontrol update nodename=node1 state=resume")


def test_a_reset_waits_for_the_nodes_jobs(repair):
    row = repair(**CONSENT, gpufleet_drain_timeout=0)
    assert row["status"] == "deferred"
    assert runs(row["jobs"][0]["name"].removeprefix("job "))
    assert "DRAIN" in state("node1")
    assert "XID 119" in shown("node1", "Reason")
    assert "GpuReset" not in NODE.run("gpusim writes")


def test_a_reset_gets_past_the_recorder_and_the_node_returns(repair):
    boot = NODE.boot_id()
    CONTROLLER.run("scancel --nodelist=node1")
    assert repair(**CONSENT)["remedies"] == ["reset"]
    assert NODE.boot_id() == boot
    assert_in_service()
    told = NODE.run("journalctl --unit gpufleet-record --output cat")
    assert re.search(r"let go of the GPUs.*\nRecording 2 GPUs", told)


def test_a_reboot_returns_a_node_that_the_health_hook_has_drained(repair):
    boot, job = NODE.boot_id(), start_job("node1")
    inject("--code 79 --cured-by reboot")
    CONTROLLER.run(f"scancel {job}")
    wait_until(lambda: shown("node1", "Reason").startswith("gpufleet health: "))
    assert repair(**CONSENT)["remedies"] == ["reboot"]
    assert NODE.boot_id() != boot
    assert_in_service()


def test_a_fault_that_nothing_cures_ends_in_quarantine_with_the_serial(repair):
    serial = NODE.column("serial")[1]
    inject("--code 79")
    row = repair(ok=False, **CONSENT)
    assert (row["status"], row["remedies"]) == ("quarantined", ["reboot"])
    assert "DRAIN" in state("node1")
    assert shown("node1", "Reason").startswith(f"gpufleet: quarantine: replace serial {serial}")
    assert serial in (Path(row["evidence"]) / "summary.txt").read_text()


def test_another_card_ends_the_quarantine_and_slurm_offers_it(repair):
    NODE.run("gpusim swap 1 l40s")
    NODE.reboot()
    assert repair()["status"] == "repaired"
    assert_in_service()
    start_job("node1", gres="gpu:l40s:1")
