"""Every template and workflow, loaded by the playbook and then launched through ansible-runner."""

import json
import re

from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine import apply
from support import ROOT
from support.ansible import OLDEST, run_playbook
from support.audit import driver_of
from support.awx import Awx
from support.simulator import inventory

POLICY = {"persistence_mode": True, "power_limit": 300}
GUIDE = (ROOT / "docs/awx.md").read_text()


def summary(job, ok=True):
    """The job's one artifact, which the guide must name."""
    assert job.ok == ok, job.output
    ((name, by_host),) = job.artifacts.items()
    assert f"| `{name}` |" in GUIDE
    return by_host


def column(job, key, ok=True):
    return {name: row[key] for name, row in summary(job, ok).items()}


def limits(*hosts):
    return [host.column("power_limit")[0] for host in hosts]


def test_loader_explains_a_wrong_name(site, tmp_path):
    variables = {**site, "gpufleet_awx_credentials": "GPU hosts, Vault", "gpufleet_awx_organization": ""}
    with Awx() as awx:
        run = run_playbook(tmp_path, "gpufleet.nvidia.awx", variables=variables, env=awx.env, stack=OLDEST, ok=False)
    assert re.fullmatch(r".*credentials: 'Vault' .* Nothing was changed\.", run.result("Load extensions/awx")["msg"])


def test_rollout_changes_nothing_before_the_approval(launcher, make_host):
    first, second = make_host("a100"), make_host("a100")
    fleet = inventory(first, second, gpu_config_policy=POLICY, gpu_config_persist=False)
    fleet["gpu"]["hosts"]["node2"]["gpu_config_policy"] = {**POLICY, "power_limit": 250}
    jobs = launcher(fleet)
    jobs.approve = lambda: first.writes() == second.writes() == []
    steps = jobs.launch("gpufleet rollout", gpufleet_hosts=None, gpufleet_batch="2", gpufleet_max_fail_percentage=0)
    assert list(steps) == ["check", "approval", "apply", "audit"]
    assert column(steps["check"], "changes") == column(steps["apply"], "changes") == {"node1": 2, "node2": 2}
    assert column(steps["audit"], "status") == {"node1": "ok", "node2": "ok"}
    assert limits(first, second) == [300, 250]


def test_configure_takes_false_as_false_and_blank_as_unset(launcher, make_host):
    host = make_host("a100")
    policy = {**POLICY, "ecc": False}
    jobs = launcher(
        inventory(host, gpu_config_policy=policy, gpu_config_persist=False, gpu_config_reboot_ok=True), stack=OLDEST
    )
    blank = {"gpufleet_hosts": "", "gpufleet_power_limit": None, "gpufleet_batch": None}
    job = jobs.launch("gpufleet configure", gpufleet_reboot_ok="false", **blank)
    assert (column(job, "status"), limits(host)) == ({"node1": "reboot_required"}, [300])
    job = jobs.launch("gpufleet configure", gpufleet_reboot_ok="false", gpufleet_power_limit="50%")
    assert (column(job, "rebooted"), limits(host)) == ({"node1": False}, [250])


def test_power_cap_is_set_shows_in_the_audit_and_is_lifted(launcher, make_host):
    host = make_host("a100")
    apply(POLICY, driver_of(host))
    jobs = launcher(inventory(host, gpu_config_policy=POLICY, gpufleet_audit_strict="power_cap"), stack=OLDEST)
    job = jobs.launch("gpufleet power cap", gpufleet_power_cap="40%", gpufleet_hosts="")
    assert (column(job, "watts_shed"), limits(host)) == ({"node1": 100}, [200])
    assert column(jobs.launch("gpufleet audit"), "power_cap", ok=False) == {"node1": "40%"}
    assert column(jobs.launch("gpufleet audit", gpufleet_strict="false"), "status") == {"node1": "ok"}
    job = jobs.launch("gpufleet power cap", gpufleet_power_cap="off")
    assert (column(job, "power_cap"), limits(host)) == ({"node1": None}, [300])


def test_nightly_audit_merges_its_slices_into_one_report(awx, launcher, make_host, tmp_path):
    hosts = [make_host("t4", driver=driver) for driver in ("575", "535", "575")]
    fleet = inventory(*hosts)
    fleet["web"] = {"hosts": {"web": hosts[0].vars}}  # It is all that the fourth slice gets.
    fleet["all"] = {"vars": {"gpufleet_report_host": "web", "gpufleet_report_host_dir": str(tmp_path / "www")}}
    jobs = launcher(fleet, stack=OLDEST)
    (schedule,) = awx.all("schedules")
    steps = jobs.launch(awx.objects[schedule["unified_job_template"]]["name"], **schedule["extra_data"])
    assert [job.ok for job in jobs.jobs] == [True, True, True, False, False]
    assert "odd: node2." in steps["merge"].output
    assert column(steps["merge"], "status", ok=False) == {"node1": "ok", "node2": "ok", "node3": "ok"}
    report = json.loads((tmp_path / "www/report.json").read_text())
    assert [row["gpus"][0]["uuid"] for row in report["hosts"].values()] == [host.column("uuid")[0] for host in hosts]
    assert "2 of 3 like hosts" in (tmp_path / "www/report.html").read_text()


def test_health(launcher, make_host):
    sick = make_host("a100")
    sick.fault("lost", gpu=0)
    job = launcher(inventory(sick, make_host("t4"))).launch("gpufleet health", gpufleet_health_fail_on="never")
    assert column(job, "status") == {"node1": "fail", "node2": "pass"}


def test_genv_as_a_check(launcher, make_host, tmp_path):
    fleet = inventory(make_host("t4", "t4"), make_host("t4"), genv_tmpdir=str(tmp_path / "genv"))
    job = launcher(fleet).launch("gpufleet genv", job_type="check", gpufleet_hosts="node1")
    assert column(job, "environments") == {"node1": 0}
    assert not (tmp_path / "genv").exists()


def test_gpu_operator_takes_the_variables_of_the_inventory(launcher, tmp_path):
    variables = {"gpu_operator_state": "rendered", "gpu_operator_output_dir": str(tmp_path / "manifests")}
    variables["gpu_operator_platform"] = "openshift"  # It needs no chart.
    job = launcher({"all": {"vars": variables}}).launch("gpufleet gpu operator", gpu_operator_disruption_ok="false")
    assert column(job, "state") == {"localhost": "rendered"}
    assert list((tmp_path / "manifests").iterdir())
