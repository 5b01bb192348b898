"""Whole repairs of a simulated host without a scheduler."""

import gzip
import itertools
import json
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record as records
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Busy
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health import ledger
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.run import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import flow
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import repair as node_steps
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair.case import CASE
from gpusim.build import write_script
from support.engine import apply, roll_out
from support.health import log, xid
from support.power import cap, limits, share
from support.repair import CONSENT, Repairer

# Most cases are not about the diagnostics, which take the most time.
QUICKLY = {**CONSENT, "gpufleet_verify": "health"}
SYSTEMCTL = """#!/bin/sh
for unit; do :; done
case $1 in
is-active) test -e "$0.units/$unit" && echo active ;;
stop) echo "$1 $unit" >>"$0.log"; rm -f "$0.units/$unit" ;;
start) echo "$1 $unit" >>"$0.log"; touch "$0.units/$unit" ;;
esac
"""
SERVICES = ["nvidia-dcgm-exporter", "nvidia-dcgm", "nvidia-persistenced", "nvidia-fabricmanager"]


class Killed(BaseException):
    pass


@pytest.fixture
def site(make_host, tmp_path, monkeypatch):
    return Repairer(make_host("t4", "t4"), tmp_path, monkeypatch)


@pytest.fixture
def services(site):
    """The names of those that run."""
    program = site.host.folder / "bin/systemctl"
    write_script(program, SYSTEMCTL)
    units = Path(f"{program}.units")
    units.mkdir()
    for name in SERVICES:
        (units / f"{name}.service").touch()
    return lambda: {path.stem for path in units.iterdir()}


def health():
    return examine(NvmlOptions())["status"]


def test_a_healthy_host_costs_one_call(site):
    assert site.repair(**CONSENT)["status"] == "ok"
    assert site.calls == ["_repair"]


@pytest.mark.parametrize(("check", "consent", "status"), [(False, {}, "needs_consent"), (True, CONSENT, "repaired")])
def test_without_consent_and_in_check_mode_it_only_plans(site, check, consent, status):
    site.host.fault("xid", 1, code=79, cured_by="reboot")
    result = site.repair(check, **consent)
    assert (result["status"], result["remedy"], result["rebooted"]) == (status, "reboot", check)
    assert "XID 79" in result["fault"]
    assert (records.load(), site.restarts, site.host.writes(), site.evidence.exists()) == (None, [], [], False)


def test_a_reset_cures_its_gpu_and_every_setting_comes_back(site):
    roll_out({"persistence_mode": True, "power_limit": 65})
    apply(compute_mode="exclusive_process")
    site.host.fault("xid", 1, code=119, cured_by="reset")

    result = site.repair(gpufleet_reset_ok=True)
    assert (result["status"], result["remedies"]) == ("repaired", ["reset"])
    assert (site.resets(), site.restarts, records.load(), health()) == ([1], [], None, "pass")
    assert site.host.column("power_limit") == [65, 65]
    assert site.host.column("persistence") == [True, True]
    assert site.host.column("compute_mode") == [3, 3]
    assert ledger.load().boards[site.host.column("uuid")[1]]["tests"]["context"]["status"] == "pass"


def test_a_mig_layout_comes_back_after_a_reset(make_host, tmp_path, monkeypatch):
    site = Repairer(make_host("a100", "a100"), tmp_path, monkeypatch)
    roll_out({"persistence_mode": True, "mig": {"3g.40gb": 2}})
    site.host.fault("xid", 0, code=95, cured_by="reset")
    assert site.repair(**CONSENT)["status"] == "repaired"
    assert [len(instances) for instances in site.host.column("mig_instances")] == [2, 2]


@pytest.mark.parametrize(
    ("cure", "remedies"), [("reboot", ["reset", "reboot"]), ("power_cycle", ["reset", "reboot", "power_cycle"])]
)
def test_it_climbs_until_the_fault_is_gone(site, cure, remedies):
    site.host.fault("xid", 1, code=119, cured_by=cure)
    result = site.repair(**QUICKLY, gpufleet_power_cycle_tasks=__file__)
    assert (result["status"], result["remedies"], site.restarts) == ("repaired", remedies, remedies[1:])
    stages = sorted(path.name for path in Path(result["evidence"]).iterdir() if path.is_dir())
    assert stages == ["01-fault", "02-after-reset", "03-after-reboot"][: len(remedies)]


def test_the_next_step_has_its_own_consent_and_a_failed_reset_clears_no_xid(site):
    roll_out({"persistence_mode": True, "power_limit": 65})
    site.host.fault("xid", 1, code=119, cured_by="reboot")
    result = site.repair(**{**QUICKLY, "gpufleet_reboot_ok": False})
    assert (result["status"], result["remedy"], site.restarts) == ("needs_consent", "reboot", [])
    assert "gpufleet_reboot_ok" in result["message"]
    assert "2 times" in examine(NvmlOptions())["findings"][0]["message"]
    assert site.host.column("power_limit") == [65, 65]

    assert site.repair(**QUICKLY)["remedies"] == ["reset", "reboot"]
    assert site.resets() == [1]


def test_a_fault_that_nothing_cures_is_quarantined_until_the_board_is_replaced(site):
    serial = site.host.column("serial")[1]
    health()
    site.host.fault("xid", 1, code=79)
    result = site.repair(**QUICKLY)
    assert (result["status"], site.restarts) == ("quarantined", ["reboot"])
    assert records.load().why.startswith(f"replace serial {serial}: a reboot did not cure it")

    site.host.clear_faults()
    site.host.reboot()
    assert health() == "pass"
    assert site.repair(**QUICKLY)["status"] == "quarantined"
    assert site.configure()["status"] == "quarantined"
    assert site.restarts == ["reboot"]

    site.host.swap(1)
    result = site.repair()
    assert (result["status"], records.load()) == ("repaired", None)
    assert "new board" in result["message"]

    site.host.fault("xid", 0, code=119, cured_by="reset")
    assert site.repair(**QUICKLY)["message"] == "It passes after a reset, and has returned."


def test_a_writer_that_holds_the_lock_defers_the_reset_and_causes_no_reboot(site, monkeypatch):
    def busy():
        raise Busy("Another gpufleet run is at work.")

    monkeypatch.setattr(node_steps, "writer_lock", busy)
    site.host.fault("xid", 1, code=119, cured_by="reset")
    assert (site.repair(**QUICKLY)["status"], site.restarts) == ("deferred", [])


def test_the_admins_word_ends_a_quarantine(site):
    site.host.set(0, sram_threshold_exceeded=True, retired_pages_uncorrected=70)
    assert site.repair(**QUICKLY)["status"] == "quarantined"
    assert (site.resets(), site.restarts) == ([], [])
    assert site.repair(gpufleet_release=[site.host.name])["status"] == "repaired"
    assert records.load() is None


def test_a_board_that_vanishes_in_the_reboot_is_no_cure(site, monkeypatch):
    def restart(_):
        site.host.reboot()
        with site.host.edit() as node:
            node.state["gpus"].pop()

    monkeypatch.setattr(site, "restart", restart)
    site.host.fault("xid", 1, code=79, cured_by="reboot")
    assert site.repair(**QUICKLY)["status"] == "quarantined"
    assert "does not list it" in records.load().hold


def test_a_fault_that_keeps_coming_back_is_quarantined_after_two_reboots(site):
    results = []
    for _ in range(3):
        site.host.fault("xid", 1, code=79, cured_by="reboot")
        results.append(site.repair(**QUICKLY))
    assert [result["status"] for result in results] == ["repaired", "repaired", "quarantined"]
    assert "came back after 2 reboots in 3d" in results[-1]["message"]
    assert site.restarts == ["reboot", "reboot"]

    # It was reseated, says the admin.
    site.host.gpufleet("ledger", "--forget", site.host.column("serial")[1])
    site.repair(gpufleet_release=[site.host.name])
    assert site.repair()["remedy"] == "reboot"


def test_the_remedy_none_never_resets_or_reboots(site):
    site.host.fault("xid", 0, code=54)
    site.host.fault("xid", 1, code=119, cured_by="reset")
    assert site.repair(**QUICKLY)["status"] == "quarantined"
    assert (site.resets(), site.restarts, records.load().hold) == ([], [], "")
    site.host.clear_faults()
    site.host.reboot()
    assert site.repair(gpufleet_verify="health")["status"] == "repaired"


def test_a_test_that_had_failed_must_pass(site):
    site.host.fault("bad_memory", 1, cured_by="reboot")
    assert site.host.gpufleet("diagnose", "--gpus", 1, "--tests", "memory").returncode == 2
    result = site.repair(**QUICKLY)
    assert (result["status"], result["remedies"]) == ("repaired", ["reset", "reboot"])


def test_a_node_whose_diagnostics_cannot_run_stays_out(site):
    roll_out({"persistence_mode": True, "compute_mode": "prohibited"})
    site.host.fault("xid", 1, code=119, cured_by="reset")
    result = site.repair(**CONSENT)
    assert (result["status"], health()) == ("quarantined", "fail")
    assert "could not be verified" in result["message"]


def test_a_holder_is_named_and_lives_and_the_known_clients_start_again(site, services):
    holder = site.host.client()
    site.host.fault("xid", 1, code=119, cured_by="reset")
    consent = {**QUICKLY, "gpufleet_reboot_ok": False}
    result = site.repair(**consent)
    assert (result["status"], holder.poll(), health()) == ("needs_consent", None, "fail")
    assert f"(pid {holder.pid})" in result["message"]
    calls = (site.host.folder / "bin/systemctl.log").read_text().replace(".service", "").splitlines()
    assert calls[:6] == [*(f"stop {name}" for name in SERVICES[:3]), *(f"start {name}" for name in SERVICES[2::-1])]
    assert services() == set(SERVICES)

    holder.kill()
    holder.wait()
    assert site.repair(**consent)["remedies"] == ["reset"]


def test_without_nvidia_smi_the_next_step_is_a_reboot(site, monkeypatch):
    (site.host.folder / "bin/nvidia-smi").unlink()
    monkeypatch.setenv("PATH", str(site.host.folder / "bin"))
    site.host.fault("xid", 1, code=119)
    result = site.repair(gpufleet_reset_ok=True)
    assert (result["status"], result["remedy"]) == ("needs_consent", "reboot")
    assert "nvidia-smi is not on the node's PATH" in result["message"]


def test_a_busy_node_is_neither_reset_nor_rebooted(site):
    job = site.host.job(0)
    site.host.fault("xid", 1, code=119, cured_by="reset")
    result = site.repair(**QUICKLY)
    assert (result["status"], site.resets(), site.restarts) == ("deferred", [], [])
    assert str(job.pid) in result["jobs"][0]["name"]


def test_power_cycle_tasks_that_do_not_restart_the_node_end_in_quarantine(site, monkeypatch):
    monkeypatch.setattr(site, "restart", lambda step: step == "reboot" and site.host.reboot())
    site.host.fault("xid", 1, code=79, cured_by="power_cycle")
    result = site.repair(**QUICKLY, gpufleet_power_cycle_tasks=__file__)
    assert (result["status"], result["remedies"]) == ("quarantined", ["reboot"])
    assert "without a restart" in result["message"]


def test_a_node_that_another_run_has_is_not_even_looked_at(site):
    site.host.fault("xid", 1, code=119, cured_by="reset")
    records.save(records.Record("repair", "none", run="elsewhere/1/1", claimed_until=time.time() + 600))
    result = site.repair(**QUICKLY)
    assert (result["status"], result["fault"], site.calls) == ("deferred", "", ["_repair"])


def test_killed_at_any_step_the_next_run_carries_on(site, monkeypatch):
    """Each run gets one step further than the last, and only the steps that it has seen through count."""
    site.host.fault("xid", 1, code=119, cured_by="reboot")
    move = flow._move
    for last in itertools.count(1):
        moves = itertools.count(1)

        def killing(*args, last=last, moves=moves):
            if next(moves) == last:
                raise Killed
            return move(*args)

        monkeypatch.setattr(flow, "_move", killing)
        try:
            result = site.repair(**QUICKLY)
            break
        except Killed:
            assert last < 40
    assert (result["status"], site.resets(), site.restarts) == ("repaired", [1], ["reboot"])
    assert (records.load(), health()) == (None, "pass")


def test_the_clients_that_a_killed_run_left_stopped_start_without_any_consent(site, services, monkeypatch):
    def kill(*_):
        raise Killed

    site.host.fault("xid", 1, code=119, cured_by="reset")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(node_steps, "reset", kill)
        patch.setattr(node_steps._Repair, "_start_clients", kill)
        site.repair(**QUICKLY)
    assert services() == {"nvidia-fabricmanager"}

    assert site.repair()["status"] == "needs_consent"
    assert (services(), site.resets(), records.clients_stopped()) == (set(SERVICES), [], False)


def test_the_evidence_has_what_the_reset_cleared_and_its_summary_names_no_process(site):
    log(site.host, xid(48, text="pid=4711, name=secret_model, DBE"))
    site.host.set(1, volatile_ecc_uncorrected=3)
    folder = Path(site.repair(**QUICKLY)["evidence"])

    facts = json.loads((folder / "01-fault/evidence.json").read_text())
    assert facts["gpus"][1]["counters"]["ecc_uncorrected_since_reset"] == 3
    assert "secret_model" in (folder / "01-fault/kernel.log").read_text()
    assert b"Tesla T4" in gzip.decompress((folder / "01-fault/nvidia-bug-report.log.gz").read_bytes())
    summary = " ".join((folder / "summary.txt").read_text().split())
    for text in (site.host.column("serial")[1], "part number 900-", "driver 575.57.08", "48, DBE", "after a reset"):
        assert text in summary
    assert "secret_model" not in summary
    assert len((folder / "summary.txt").read_text().splitlines()) < 60


def test_a_bug_report_that_hangs_costs_only_its_time_limit(site):
    write_script(site.host.folder / "bin/nvidia-bug-report.sh", "#!/bin/sh\nexec sleep 600\n")
    site.host.fault("xid", 1, code=119, cured_by="reset")
    result = site.repair(**QUICKLY, gpu_repair_bug_report_timeout=0.2)
    assert result["status"] == "repaired"
    assert "did not end within 0.2 seconds" in " ".join((Path(result["evidence"]) / "summary.txt").read_text().split())


@pytest.mark.parametrize(
    ("variables", "told"),
    [
        ({"gpu_repair_max_reboots": 0}, "gpu_repair_max_reboots is 0. Allowed"),
        ({"gpufleet_reset_ok": "perhaps"}, "gpufleet_reset_ok is 'perhaps'"),
        ({"gpufleet_power_cycle_tasks": "missing.yml"}, "a task file that exists"),
        ({"gpufleet_report_dir": f"{__file__}/below"}, "Cannot create"),
    ],
)
def test_bad_input_is_refused_before_anything_changes(site, variables, told):
    site.host.fault("xid", 1, code=119, cured_by="reset")
    result = site.repair(**{**QUICKLY, **variables})
    assert (result["status"], records.load(), site.resets()) == ("failed", None, [])
    assert told in result["message"]


@pytest.mark.parametrize("document", [ledger.LEDGER, CASE])
def test_nothing_is_rebooted_while_its_history_cannot_be_read(site, document):
    site.host.state_dir.mkdir(exist_ok=True)
    document.path.write_text('{"version": 9}')
    site.host.fault("xid", 1, code=79, cured_by="reboot")
    assert site.repair(**QUICKLY)["status"] == "failed"
    assert (site.restarts, document.path.read_text()) == ([], '{"version": 9}')


@pytest.mark.parametrize("cure", ["reset", "reboot"])
@pytest.mark.parametrize(("capped_at", "watts"), [(None, [68, 62]), (64, [64, 62]), (61, [61, 61])])
def test_the_budget_and_the_cap_come_back_after_a_remedy(site, cure, capped_at, watts):
    roll_out({"persistence_mode": True})
    share(site.host, [68, 62])
    if capped_at:
        cap(capped_at)
    site.host.fault("xid", 1, code=119, cured_by=cure)
    result = site.repair(**QUICKLY)
    assert (result["status"], result["remedies"][-1]) == ("repaired", cure)
    assert limits(site.host) == watts
