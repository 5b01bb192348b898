"""Every template and workflow, loaded by the playbook and then launched through ansible-runner."""

import json
import re
import shutil

from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from support import ROOT
from support.ansible import OLDEST, run_playbook
from support.audit import driver_of
from support.awx import Awx
from support.history import write_history
from support.jobs import job_record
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


def test_loader_needs_only_what_every_install_has(site, tmp_path):
    collection = tmp_path / "installed/ansible_collections/gpufleet/nvidia"
    for folder in ("meta", "plugins", "roles", "playbooks"):
        shutil.copytree(ROOT / folder, collection / folder, ignore=shutil.ignore_patterns("collections"))
    with Awx() as awx:
        env = {**awx.env, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed"), "PYTHONPATH": ""}
        run_playbook(tmp_path, "gpufleet.nvidia.awx", variables=site, env=env, stack=OLDEST)
    assert awx.named("gpufleet power cap")["playbook"] == "playbooks/power_cap.yml"


def test_loader_explains_a_wrong_name(site, tmp_path):
    variables = {**site, "gpufleet_awx_credentials": "GPU hosts, Vault", "gpufleet_awx_organization": ""}
    with Awx() as awx:
        run = run_playbook(tmp_path, "gpufleet.nvidia.awx", variables=variables, env=awx.env, stack=OLDEST, ok=False)
    assert re.fullmatch(r".*credentials: 'Vault' .* Nothing was changed\.", run.result("Load the objects")["msg"])


def test_rollout_changes_nothing_before_the_approval(launcher, make_host):
    first, second = make_host("a100"), make_host("a100")
    fleet = inventory(first, second, gpu_config_policy=POLICY, gpu_config_persist=False)
    fleet["gpu"]["hosts"]["node2"]["gpu_config_policy"] = {**POLICY, "power_limit": 250}
    jobs = launcher(fleet)
    jobs.approve = lambda: first.writes() == second.writes() == []
    steps = jobs.launch("gpufleet rollout", gpufleet_hosts=None, gpufleet_batch="2", gpufleet_max_fail_percentage=0)
    assert (list(steps), steps.ok) == (["check", "approval", "apply", "audit"], True), jobs.jobs[-1].output
    assert column(steps["check"], "changes") == column(steps["apply"], "changes") == {"node1": 2, "node2": 2}
    assert column(steps["audit"], "status") == {"node1": "ok", "node2": "ok"}
    assert limits(first, second) == [300, 250]


def test_rollout_fails_when_the_inventory_is_edited_after_the_check(launcher, make_host):
    first, second = make_host("a100"), make_host("a100")
    fleet = inventory(
        first, second, gpu_config_policy={"power_limit": "{{ watts }}"}, gpu_config_persist=False, watts=350
    )
    jobs = launcher(fleet, stack=OLDEST)

    def edit_and_approve():
        fleet["gpu"]["hosts"]["node2"]["watts"] = 100
        return True

    jobs.approve = edit_and_approve
    steps = jobs.launch("gpufleet rollout")
    assert (list(steps), steps.ok) == (["check", "approval", "apply"], False)
    assert "The policy of node2 has changed since the check." in steps["apply"].output
    assert first.writes() == second.writes() == []


def test_rollout_with_a_limit_fails_while_one_of_its_nodes_is_out_of_service(launcher, make_host, project):
    first, second = make_host("a100"), make_host("a100")
    fleet = inventory(first, second, gpu_config_policy=POLICY, gpu_config_persist=False, gpufleet_scheduler="none")
    apply(POLICY, driver_of(first))
    (project / "bad.yml").write_text("- ansible.builtin.fail: {msg: The firmware is bad.}")
    jobs = launcher(fleet, stack=OLDEST)
    job = jobs.launch("gpufleet maintain", limit="node1", gpufleet_maintain_tasks="bad.yml", gpufleet_maintain_id="1")
    assert (job.ok, job.artifacts["gpufleet_maintain"]["node1"]["status"]) == (False, "quarantined")

    steps = jobs.launch("gpufleet rollout", limit="node1")
    assert (steps["apply"].ok, steps.ok) == (True, False)
    assert column(steps["audit"], "status", ok=False) == {"node1": "ok"}
    assert second.writes() == []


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
    host, other = make_host("a100"), make_host("a100")
    apply(POLICY, driver_of(host))
    job = launcher(inventory(host, other), stack=OLDEST).launch(
        "gpufleet power cap", limit="node1", gpufleet_power_cap="40%", gpufleet_power_cap_for="2h", gpufleet_hosts=""
    )
    assert "The cap will not end by itself" in job.output
    assert (column(job, "watts_shed"), limits(host), other.writes()) == ({"node1": 100}, [200], [])
    jobs = launcher(inventory(host, gpu_config_policy=POLICY, gpufleet_audit_strict="power_cap"), stack=OLDEST)
    assert column(jobs.launch("gpufleet audit"), "power_cap", ok=False) == {"node1": "40%"}
    assert column(jobs.launch("gpufleet audit", gpufleet_strict="false"), "status") == {"node1": "ok"}
    job = jobs.launch("gpufleet power cap", gpufleet_power_cap="off", gpufleet_power_cap_for=None)
    assert (column(job, "power_cap"), limits(host)) == ({"node1": None}, [300])


def test_power_budget_takes_the_lines_of_its_survey(launcher, make_host):
    host = make_host("a100")
    apply(POLICY, driver_of(host))
    jobs = launcher(inventory(host))
    job = jobs.launch("gpufleet power budget", gpufleet_power_budgets="gpu: 0.25 kW\r\n", gpufleet_hosts="")
    assert (column(job, "power_budgets"), limits(host)) == ({"node1": {"gpu": 250}}, [250])


def test_nightly_audit_merges_its_slices_into_one_report(awx, launcher, make_host, tmp_path):
    hosts = [make_host("t4", driver=driver) for driver in ("575", "535", "575")]
    fleet = inventory(*hosts)
    fleet["web"] = {"hosts": {"web": hosts[0].vars}}  # It is all that the fourth slice gets.
    fleet["all"] = {"vars": {"gpufleet_report_host": "web", "gpufleet_report_host_dir": str(tmp_path / "www")}}
    jobs = launcher(fleet, stack=OLDEST)
    schedule = awx.named("gpufleet nightly audit")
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


def test_diagnose(launcher, make_host):
    sound, sick = make_host("t4"), make_host("t4")
    sick.fault("wrong_math")
    blank = {"gpufleet_hosts": "", "gpufleet_diagnose_duration": "", "gpufleet_batch": None}
    job = launcher(inventory(sound, sick)).launch("gpufleet diagnose", gpufleet_diagnose_level="medium", **blank)
    assert column(job, "status", ok=False) == {"node1": "pass", "node2": "fail"}


def test_job_stats_names_the_host_that_its_total_lacks(launcher, make_host, tmp_path):
    hosts = [make_host("a100") for _ in range(3)]
    write_history(hosts[0].state_dir / "jobs", [[job_record(7, account="{{ 6 * 7 }}"), job_record(8, start=9)]])
    write_history(hosts[1].state_dir / "jobs", [[job_record(7, throttled_s="much")]])
    jobs = launcher(inventory(*hosts, gpufleet_report_dir=str(tmp_path / "report")), stack=OLDEST)
    job = jobs.launch("gpufleet job stats", gpufleet_job="7", gpufleet_since="", gpufleet_until=None)
    assert column(job, "status", ok=False) == {"node1": "ok", "node2": "failed", "node3": "ok"}
    assert column(job, "job_count", ok=False) == {"node1": 1, "node2": 0, "node3": 0}
    assert "Job 7 (alice, {{ 6 * 7 }}) had 1 GPU on 1 host" in job.output
    assert "Incomplete: records of node2 could not be read." in (tmp_path / "report/job-7.html").read_text()


def test_repair_resets_a_gpu_and_its_evidence_outlives_the_job(launcher, make_host, tmp_path):
    host = make_host("t4")
    host.hide_services()
    host.fault("xid", 0, code=119, cured_by="reset")
    fleet = inventory(host, gpufleet_report_host="node1", gpufleet_report_host_dir=str(tmp_path / "www"))
    job = launcher(fleet, stack=OLDEST).launch("gpufleet repair", gpufleet_reset_ok="true", gpufleet_hosts="")
    assert column(job, "remedies") == {"node1": ["reset"]}
    (page,) = tmp_path.glob("www/evidence/node1-*/summary.txt")
    assert host.column("serial")[0] in page.read_text()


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


def test_gpu_operator_refuses_a_limit_that_would_skip_it(launcher, make_host):
    job = launcher(inventory(make_host("t4")), stack=OLDEST).launch("gpufleet gpu operator", limit="node1")
    assert not job.ok
    assert "The limit is node1, but the GPU Operator is set up for a whole cluster" in job.output
