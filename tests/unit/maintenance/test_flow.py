"""The controller's side and the node's together, on simulated GPUs. A small scheduler stands in for Kubernetes."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record as records
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import claims, flow, verify
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.node import Node, Settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.operations import operate
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.scheduler import NoScheduler
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import textfile
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node_tool.command import uninstall
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import POLICY
from ansible_collections.gpufleet.nvidia.plugins.modules import _gpu_policy
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.host_action import ModuleFailed
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._maintenance import configure, driver
from support.audit import audited
from support.engine import apply, refusal, roll_out

MIG = {"mig": {"3g.40gb": 2}}
DRAINING = {"gpufleet_scheduler": "kubernetes", "gpufleet_drain_ok": True, "gpufleet_drain_timeout": 0}
JOB = {"name": "train", "ends": 5000.0, "note": "", "stays": False}


class Scheduler(NoScheduler):
    def __init__(self):
        self.drained, self.running, self.refreshed = False, [], 0

    def jobs(self):
        return self.running

    def drain(self, reason):
        assert records.load(), "the record comes before the drain"
        self.drained = True

    def wait(self, seconds):
        return self.running

    def refresh_devices(self):
        self.refreshed += 1

    def resume(self):
        self.drained = False


class Site:
    """What Ansible and the roles do around the actions."""

    def __init__(self, host):
        self.host = host
        self.scheduler = Scheduler()
        self.check_mode = False
        self.variables = {}
        self.calls = []
        self.during_tasks = self.between_tasks = lambda: ""

    def variable(self, name):
        return json.loads(json.dumps({"groups": {"all": ["n0", "n1"]}, **self.variables}.get(name)))

    def call(self, module, arguments):
        self.calls.append(module)
        params = {
            "outcome": None,
            "failure": "",
            "ended_run": "",
            "wait_seconds": 0,
            "slurm": None,
            **json.loads(json.dumps(arguments)),
        }
        try:
            if module == "_gpu_policy":
                reply = _gpu_policy.apply(
                    SimpleNamespace(params=params, nvml_options=NvmlOptions(), check_mode=self.check_mode)
                )
            else:
                reply = operate(Node(Settings.from_json(params["settings"]), NvmlOptions()), params)
        except GpuFleetError as error:
            raise ModuleFailed(str(error), **error.result) from error
        return json.loads(json.dumps(reply))

    def configure(self, policy, plan_only=False, **variables):
        self.variables = {"inventory_hostname": "n1", "gpu_config_persist": False, "gpu_config_policy": policy}
        self.variables.update(variables)
        result = configure.configure(self, plan_only)
        return self._role(result["request"]) if result["request"] else result

    def maintain(self, **variables):
        self.variables = {"inventory_hostname": "n1", "gpufleet_maintain_tasks": __file__, **variables}
        return self._role({"owner": "maintain"})

    def _role(self, request):
        result = driver.drive(self, request)
        while result["next"]:
            self.variables["_maintenance_result"] = result
            self.between_tasks()
            failure = result["needs_empty_node"] and driver.drive(self, request, goes_on=True, confirms=True).get("msg")
            failure = failure or (self.during_tasks() if result["tasks"] else "")
            result = driver.drive(self, request, goes_on=True, failure=failure or "")
        return result


@pytest.fixture
def site(make_host, monkeypatch):
    site = Site(make_host("a100", "a100").activate())
    for module in (configure, driver):
        monkeypatch.setattr(module, "connect", lambda *_: site.scheduler)
    return site


def busy(host, instance=()):
    job = host.start("gpusim", "job", "--gpu", "0", *instance, "--", "sh", "-c", "echo; exec sleep 600", stdout=-1)
    job.stdout.readline()
    return job


def test_a_host_that_needs_no_drain_costs_one_call(site):
    assert site.configure({"power_limit": 300}, **DRAINING)["status"] == "changed"
    assert site.calls == ["_gpu_policy"]


def test_a_repartition_is_drained_for_and_its_devices_are_refreshed(site):
    result = site.configure(MIG, **DRAINING)
    assert result["status"] == "changed"
    assert [change["setting"] for change in result["changes"]] == ["mig", "mig"]
    assert site.scheduler.refreshed == 1
    assert not site.scheduler.drained
    assert records.load() is None


def test_a_plan_names_the_jobs_and_their_end_and_changes_nothing(site):
    site.scheduler.running = [JOB]
    plan = site.configure({"ecc": False}, plan_only=True, gpufleet_reboot_ok=True, **DRAINING)
    assert plan["needs_drain"]
    assert plan["rebooted"]
    assert plan["idle_at"] == 5000
    assert "wait up to 0 s for its jobs (train)" in plan["message"]
    assert site.host.writes() == []
    assert records.load() is None


def test_an_open_record_shows_in_status_in_the_audit_and_as_a_metric_and_blocks_removal(site):
    site.scheduler.running = [JOB]
    result = site.configure(MIG, **DRAINING)
    assert result["status"] == "deferred"
    assert "train" in result["out_of_service"]["why"]
    status = site.host.gpufleet("status")
    assert "Out of service for configure" in status.stdout
    assert status.returncode == 1
    assert 'gpufleet_maintenance{owner="configure",phase="deferred"} 1' in textfile.render(textfile.State(), True, 60)
    assert audited(site.host)["row"]["out_of_service"]["phase"] == "deferred"
    assert "Return the node before you remove" in refusal(_gpu_policy.remove, False).message
    assert "Return the node before you remove" in refusal(uninstall, True).message


def test_the_limit_stops_a_new_drain_and_no_node_that_is_out(site):
    assert site.configure(MIG, _gpufleet_may_drain=False, **DRAINING)["limited"]
    assert not site.scheduler.drained
    site.scheduler.running = [JOB]
    site.configure(MIG, **DRAINING)
    site.scheduler.running = []
    assert site.configure(MIG, _gpufleet_may_drain=False, **DRAINING)["status"] == "changed"


def test_a_fault_that_a_hook_found_blocks_the_return_until_a_later_run_finds_the_node_fit(site):
    site.during_tasks = lambda: records.add_fault("gpufleet health: xid: Xid 79")
    result = site.configure(MIG, gpu_config_before_disruption=__file__, **DRAINING)
    assert result["failed"]
    assert result["status"] == "quarantined"
    assert "Xid 79" in result["message"]
    assert site.scheduler.drained
    assert site.configure(MIG)["status"] == "changed"
    assert not site.scheduler.drained


def test_a_mig_change_that_a_client_blocks_keeps_the_node_out(site):
    apply(**MIG)
    site.host.fault("held", gpu=0)
    result = site.configure({"mig": False}, **DRAINING)
    assert result["status"] == "quarantined"
    assert "gpufleet_reboot_ok" in result["message"]
    assert site.scheduler.drained


def test_an_earlier_quarantine_fails_no_run_and_ends_on_the_admins_word(site):
    site.during_tasks = lambda: site.host.fault("lost", gpu=1)
    site.maintain(**DRAINING)
    again = site.configure({"power_limit": 300})
    assert again["status"] == "quarantined"
    assert "failed" not in again
    site.configure({"power_limit": 300}, gpufleet_release="n[0-1]")
    assert not site.scheduler.drained
    assert records.load() is None


def test_a_gpu_that_is_lost_during_the_work_is_named_as_health_names_it(site):
    roll_out({"power_limit": 300})
    site.during_tasks = lambda: site.host.fault("lost", gpu=1)
    why = site.maintain(**DRAINING)["out_of_service"]["why"]
    assert "GPU 1" in why
    assert "on_lost" not in why
    assert "Nothing was changed" not in why


@pytest.mark.parametrize(("slurmd_runs", "status"), [(False, "changed"), (True, "failed")])
def test_a_slurm_that_cannot_be_asked_stops_a_change_only_once_it_runs(
    site, tmp_path, monkeypatch, slurmd_runs, status
):
    monkeypatch.setattr(flow, "slurmd_runs", lambda: slurmd_runs)
    result = site.configure(MIG, group_names=["slurm_node"], slurm_gres_conf=str(tmp_path / "slurm.conf"))
    assert result["status"] == status
    assert site.host.column("mig") == [not slurmd_runs] * 2


def test_a_repartition_that_slurm_does_not_hear_of_gets_a_warning(site, tmp_path, monkeypatch):
    monkeypatch.setattr(flow, "slurmd_runs", lambda: False)
    plan = site.configure(MIG, True, group_names=["slurm_node"], slurm_gres_conf=str(tmp_path / "slurm.conf"))
    assert any("run the playbook slurm" in warning for warning in plan["warnings"])


def test_a_gpu_that_vanishes_during_the_work_is_noticed_without_a_stated_count(site):
    def pull():
        with site.host.edit() as node:
            del node.state["gpus"][1]

    site.during_tasks = pull
    assert "1 of the 2 expected GPUs" in site.maintain(**DRAINING)["message"]


def test_jobs_on_mig_instances_are_waited_for_and_do_not_stop_the_plan(site):
    apply(**MIG)
    busy(site.host, ("--instance", "0"))
    site.scheduler.running = [JOB]
    assert site.configure({"mig": {"7g.80gb": 1}}, **DRAINING)["status"] == "deferred"


def test_only_a_stated_none_reboots_over_jobs(site):
    busy(site.host)
    result = site.configure({"ecc": False}, gpufleet_reboot_ok=True)
    assert result["status"] == "deferred"
    assert "gpufleet_scheduler" in result["message"]
    assert site.host.writes() == []
    assert site.configure({"ecc": False}, True, gpufleet_reboot_ok=True, gpufleet_scheduler="none")["rebooted"]


def test_a_job_that_starts_on_an_undrained_node_calls_its_reboot_off(site):
    site.between_tasks = lambda: busy(site.host)
    result = site.configure({"ecc": False}, gpufleet_reboot_ok=True)
    assert "A job has started" in result["message"]
    assert not result["rebooted"]


def test_a_change_that_was_undone_leaves_no_record_on_a_host_without_a_scheduler(site):
    site.host.fault("fail", gpu=1, times=1)
    assert site.configure(MIG)["status"] == "failed"
    assert records.load() is None


def test_maintenance_keeps_unattended_runs_off_the_gpus_and_is_done_once_for_an_id(site):
    roll_out({"persistence_mode": True, "power_limit": 300})
    seen = []

    def upgrade():
        site.host.reboot()
        site.host.gpufleet("apply")
        seen.append(site.host.column("power_limit"))

    site.during_tasks = upgrade
    assert site.maintain(gpufleet_maintain_id=580, **DRAINING)["status"] == "changed"
    assert site.host.column("power_limit") == [300, 300]
    assert site.maintain(gpufleet_maintain_id=580, **DRAINING)["status"] == "ok"
    assert seen == [[500, 500]]


@pytest.mark.parametrize("playbook", ["configure", "maintain"])
def test_a_policy_file_of_a_later_release_stops_the_run_before_the_drain(site, playbook):
    POLICY.path.parent.mkdir(exist_ok=True)
    POLICY.path.write_text('{"version": 2}')
    if playbook == "configure":
        result = site.configure({**MIG, "power_limit": 300}, gpu_config_persist=True, **DRAINING)
    else:
        result = site.maintain(**DRAINING)
    assert "policy.json has format version 2" in result["message"]
    assert result["message"].endswith("Nothing was changed.")
    assert (POLICY.path.read_text(), site.host.writes(), records.load()) == ('{"version": 2}', [], None)


def health_with(cause=None):
    rows = [{"check": "fabric", "reason": "no answer", "cause": cause}] if cause else []
    return {"status": "warn" if cause else "pass", "findings": [], "not_checked": rows}


def test_a_check_that_errors_is_no_pass(site):
    site.during_tasks = lambda: site.host.set(0, refusals={"GetTotalEccErrors": 999})
    assert "could not be checked" in site.maintain(**DRAINING)["message"]
    assert site.scheduler.drained


def test_the_verification_waits_for_links_that_are_starting(site, monkeypatch):
    answers = [health_with("starting"), health_with()]
    monkeypatch.setattr(verify, "examine", lambda *_, **__: answers.pop(0))
    assert site.maintain(**DRAINING)["status"] == "changed"
    assert answers == []


def test_a_plan_leaves_a_node_to_a_run_that_lives_and_takes_it_from_one_that_has_ended(site, monkeypatch):
    # Only the controller sees its own processes.
    monkeypatch.setattr(flow, "claims", SimpleNamespace(has_ended=lambda run: False))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        records.save(records.Record(scheduler="kubernetes", run=claims.run_id(other.pid), claimed_until=2.0**40))
        plan = site.configure(MIG, plan_only=True, **DRAINING)
        assert (plan["status"], plan["pending"]) == ("deferred", False)
        assert f"process {other.pid}" in plan["message"]
        other.kill()
    assert site.configure(MIG, plan_only=True, **DRAINING)["pending"]
    assert site.configure(MIG, **DRAINING)["status"] == "changed"


def test_a_run_leaves_a_node_alone_that_another_has_returned_while_it_waited_for_its_batch(site):
    site.between_tasks = lambda: records.save(None)
    site.during_tasks = lambda: pytest.fail("the tasks ran on a node that is in service")
    assert "Another run" in site.maintain(**DRAINING)["message"]


def test_a_change_that_is_called_off_under_jobs_needs_no_diagnostics(site):
    busy(site.host)
    site.scheduler.running = [JOB]
    assert site.configure({"ecc": False}, gpufleet_reboot_ok=True, **DRAINING)["status"] == "deferred"
    assert site.configure({"ecc": True}, gpufleet_verify="quick")["status"] == "changed"
    assert not site.scheduler.drained


def test_check_mode_tells_that_a_release_checks_nothing(site):
    records.save(records.Record(scheduler="kubernetes", phase="quarantined"))
    assert "without any check" in site.configure({}, plan_only=True, gpufleet_release="n1")["message"]
    assert records.load()


def test_a_drain_that_the_sites_own_tasks_make_ends_with_the_flow(site):
    def drain():
        driver.drive(site, {"owner": "configure", "scheduler": "kubernetes", "part": "within"})
        drained.append(site.scheduler.drained)

    drained, site.during_tasks = [], drain
    assert site.configure(MIG, gpu_config_before_disruption=__file__)["status"] == "changed"
    assert (drained, site.scheduler.drained, site.scheduler.refreshed) == ([True], False, 1)


@pytest.mark.parametrize("content", ['{"version": 2}', "{", '{"version": 1, "todo": 3}'])
def test_a_record_that_cannot_be_read_stops_the_run_and_stays(site, content):
    records.RECORD.path.parent.mkdir(exist_ok=True)
    records.RECORD.path.write_text(content)
    result = site.configure({"power_limit": 300})
    assert result["status"] == "failed"
    assert result["out_of_service"]["phase"] == "unreadable"
    assert records.RECORD.path.read_text() == content
    assert site.host.writes() == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gpufleet_scheduler", "pbs"),
        ("gpufleet_drain_ok", "perhaps"),
        ("gpufleet_drain_timeout", "soon"),
        ("gpufleet_release", ["n11"]),
        ("gpufleet_verify", "nothing"),
        ("gpufleet_release", {"n1": True}),
        ("gpu_config_timer_minutes", 10081),
        ("gpu_config_after_disruption", "/no/such/file.yml"),
    ],
)
def test_a_bad_variable_is_named_before_anything_changes(site, name, value):
    result = site.configure(MIG, **{**DRAINING, name: value})
    assert result["message"].startswith(f"{name} ")
    assert result["message"].endswith("Nothing was changed.")
    assert not site.scheduler.drained
    assert site.host.writes() == []
