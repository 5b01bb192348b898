"""Nodes out of service and back, on real Slurm. The checks run in order, and each run serves one case on each node."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.guests import Guest, play, wait_until
from support.slurm_guest import CONTROLLER, runs, shown, start_job, state

NODES = {name: Guest(name) for name in ("node1", "node2", "node3", "node4")}
CONSENT = {"gpufleet_drain_ok": True, "gpufleet_reboot_ok": True}
ECC_OFF, ECC_ON = {"ecc": False}, {"ecc": True}
NO_SUCH_PROFILE = {"mig": {"3g.20gb": 2}}
OURS = "gpufleet: GPU configuration"
SLURMD_DROP_INS = "/etc/systemd/system/slurmd.service.d"


def run_configure(scratch, policies, *args, ok=True, **variables):
    """Runs the playbook on the nodes that have a policy."""
    variables = {"gpufleet_batch": "100%", "gpu_config_policy": "{{ policies[inventory_hostname] }}", **variables}
    limit = f"--limit={','.join(policies)}"
    return play(scratch, "gpufleet.nvidia.configure", limit, *args, ok=ok, policies=policies, **variables)


def configure(*args, **variables):
    """The run, and what it published of each node."""
    run = run_configure(*args, **variables)
    return run, run.stats["gpufleet_configure"]


def record(node):
    return json.loads(NODES[node].run("cat /var/lib/gpufleet/maintenance.json 2>/dev/null || echo null"))


def slow_boot(node):
    """slurmd comes later than SlurmdTimeout allows. The file that holds it back goes when Slurm has said so."""
    folder = SLURMD_DROP_INS
    wait = "until scontrol show node %H | grep -q 'Reason=.*Not responding'; do sleep 1; done"
    text = f'[Service]\nTimeoutStartSec=300\nExecStartPre=/bin/sh -c "{wait}; rm {folder}/slow.conf"\n'
    NODES[node].run(f"mkdir -p {folder}; cat >{folder}/slow.conf <<'END'\n{text}END")


def assert_in_service(node, base="IDLE"):
    assert state(node) == {base}
    assert shown(node, "Reason") == "none"
    assert record(node) is None


def test_diagnose_waits_for_a_job_and_keeps_out_only_the_node_with_a_fault(tmp_path):
    until_drained = "until sinfo -h -n node3 -o %T | grep -q drain; do sleep 1; done"
    job = CONTROLLER.run(f"cd /; sbatch --parsable -o /dev/null -w node3 --gres=gpu:1 --wrap '{until_drained}'")
    wait_until(lambda: runs(job))
    NODES["node4"].run("gpusim fault bad_memory --gpu 1")
    options = {"gpufleet_diagnose_tests": "memory", "gpufleet_batch": "100%", "gpufleet_report_dir": str(tmp_path)}
    run = play(tmp_path, "gpufleet.nvidia.diagnose", "--limit=node3,node4", ok=False, **CONSENT, **options)

    assert [host["status"] for host in run.stats["gpufleet_diagnose"].values()] == ["pass", "quarantined"]
    assert CONTROLLER.run(f"squeue -h -t all -j {job} -o %T") == "COMPLETED"
    assert_in_service("node3")
    assert "memory on GPU 1: Wrong words in its memory" in shown("node4", "Reason")


def test_a_level_of_verification_runs_the_failed_test_again_and_returns_the_node(tmp_path):
    NODES["node4"].run("gpusim fault clear")
    configure(tmp_path, {"node4": ECC_ON}, gpu_config_persist=False, gpufleet_verify="quick")
    assert_in_service("node4")


@pytest.fixture(scope="module")
def jobs():
    """node1's ends first, and node3's last."""
    return {f"node{number}": start_job(f"node{number}", minutes=60 * number) for number in (1, 2, 3)}


def test_check_mode_tells_of_the_drain_the_jobs_and_the_reboot(tmp_path, jobs):
    run, hosts = configure(tmp_path, {"node1": ECC_OFF, "node4": NO_SUCH_PROFILE}, "--check", ok=False, **CONSENT)

    assert "Would drain: node1" in run.output
    assert "Would reboot: node1" in run.output
    assert re.search(rf"in the way: node1\W+job {jobs['node1']} until ", run.output)
    assert_in_service("node1", "MIXED")
    assert NODES["node1"].column("ecc_pending") == [True, True]
    assert "this board has no profile 3g.20gb" in hosts["node4"]["message"]


@pytest.fixture(scope="module")
def busy(tmp_path_factory, jobs):
    """With consent, and without gpu_config_drain."""
    options = {"gpufleet_batch": 1, "gpufleet_max_fail_percentage": 0, "gpufleet_drain_timeout": 0}
    return configure(tmp_path_factory.mktemp("busy"), dict.fromkeys(jobs, ECC_OFF), ok=False, **CONSENT, **options)[1]


def test_a_busy_slurm_node_is_drained_and_not_rebooted(busy, jobs):
    assert busy["node1"]["status"] == "deferred"
    assert all(map(runs, jobs.values()))
    assert state("node1") == {"MIXED", "DRAIN"}
    assert shown("node1", "Reason") == OURS
    assert record("node1")["phase"] == "deferred"


def test_busy_nodes_stop_the_run_at_the_limit(busy):
    assert state("node2") == {"MIXED", "DRAIN"}
    assert "gpufleet_max_out_of_service" in busy["node3"]["message"]
    assert_in_service("node3", "MIXED")


@pytest.fixture(scope="module")
def idle(tmp_path_factory, busy, jobs):
    scratch = tmp_path_factory.mktemp("idle")
    CONTROLLER.run(f"scancel {jobs['node2']} {jobs['node3']}")
    fault = {"ansible.builtin.command": "gpusim set 0 remap_failed=true", "when": "inventory_hostname == 'node3'"}
    (scratch / "before.yml").write_text(json.dumps([fault]))
    slow_boot("node2")
    policies = {"node2": ECC_OFF, "node3": ECC_OFF, "node4": NO_SUCH_PROFILE}
    options = {"gpufleet_max_fail_percentage": 100, "gpu_config_before_disruption": str(scratch / "before.yml")}
    return configure(scratch, policies, ok=False, **CONSENT, **options)[1]


def test_a_node_returns_from_a_reboot_that_outlasts_slurmd_timeout(idle):
    assert idle["node2"]["rebooted"]
    assert NODES["node2"].run(f"ls {SLURMD_DROP_INS}") == "", "Slurm never gave the node up"
    assert NODES["node2"].column("ecc") == [False, False]
    assert_in_service("node2")


def test_a_node_that_fails_while_it_is_drained_stays_out(idle):
    assert idle["node3"]["status"] == "quarantined"
    assert "DRAIN" in state("node3")
    assert CONTROLLER.run("sinfo -hR -n node3").startswith("gpufleet: quarantine")
    assert "remap" in shown("node3", "Reason")
    assert "quarantined" in NODES["node3"].run("gpufleet status", status=2)


def test_a_profile_that_the_board_lacks_is_refused_before_the_drain(idle):
    assert idle["node4"]["status"] == "failed"
    assert_in_service("node4")
    assert json.loads(NODES["node4"].run("gpusim writes")) == []


@pytest.fixture(scope="module")
def without_consent(tmp_path_factory, idle):
    """node2 is as release 1.0.0 leaves a node that it deferred, and node4 one whose reboot was slow."""
    NODES["node2"].run("""echo '{"version": 1}' >/var/lib/gpufleet/maintenance.json""")
    CONTROLLER.run(f"scontrol update nodename=node2 state=drain reason='{OURS}'")
    CONTROLLER.run(f"scontrol update nodename=node4 state=drain reason='{OURS} : Not responding'")
    policies = {"node1": ECC_ON, "node2": ECC_OFF, "node3": ECC_OFF, "node4": ECC_ON}
    return configure(tmp_path_factory.mktemp("without"), policies)[1]


def test_a_deferred_node_returns_without_consent_when_the_policy_is_reverted(without_consent, jobs):
    assert without_consent["node1"]["status"] == "changed"
    assert_in_service("node1", "MIXED")
    assert runs(jobs["node1"])


def test_a_node_that_the_first_release_left_drained_returns(without_consent):
    assert_in_service("node2")
    assert_in_service("node4")


def test_an_earlier_quarantine_is_listed_and_fails_no_run(without_consent):
    assert without_consent["node3"]["status"] == "quarantined"
    assert "DRAIN" in state("node3")


@pytest.fixture(scope="module")
def rebooted_by_slurm(tmp_path_factory, without_consent, jobs):
    NODES["node3"].run("gpusim set 0 remap_failed=false")
    CONTROLLER.run("scontrol update nodename=node3 state=resume")
    # The jobs keep the nodes from rebooting under the run.
    running = [jobs["node1"], *map(start_job, ("node2", "node3", "node4"))]
    NODES["node4"].run("systemctl disable slurmd")
    boots = {name: node.boot_id() for name, node in NODES.items()}
    policies = {"node1": ECC_OFF, "node2": ECC_ON, "node3": ECC_ON, "node4": ECC_OFF}
    # Without the unit that resumes at boot, only a later run can return node4.
    options = {"slurm_gres_drain_mode": "reboot_asap", "gpu_config_persist": "{{ inventory_hostname != 'node4' }}"}
    run, _ = configure(tmp_path_factory.mktemp("asap"), policies, **CONSENT, **options)
    assert all(map(runs, running))
    NODES["node1"].run("gpusim fault dropped --gpu 1")
    CONTROLLER.run("scontrol update nodename=node2 state=drain reason='new fan'; scancel --user=root")
    wait_until(lambda: all(node.boot_id() not in ("", boots[name]) for name, node in NODES.items()))
    wait_until(lambda: all((record(name) or {}).get("phase") in (None, "quarantined") for name in list(NODES)[:3]))
    return run


def test_a_node_that_slurm_has_rebooted_verifies_itself_and_returns(rebooted_by_slurm):
    assert NODES["node3"].column("ecc") == [True, True]
    assert_in_service("node3")


def test_a_node_that_lost_a_gpu_stays_out_after_slurms_reboot(rebooted_by_slurm):
    assert record("node1")["phase"] == "quarantined"
    assert "GPU 1" in shown("node1", "Reason")
    assert "DRAIN" in state("node1")


def test_an_admins_drain_outlasts_slurms_reboot(rebooted_by_slurm):
    assert "DRAIN" in state("node2")
    assert shown("node2", "Reason").startswith("new fan")


def test_the_next_run_returns_a_node_whose_boot_outlasted_resume_timeout_and_one_on_the_admins_word(
    tmp_path, rebooted_by_slurm
):
    assert "ResumeTimeout is 10 seconds" in rebooted_by_slurm.output
    wait_until(lambda: "timed out" in shown("node4", "Reason"))
    NODES["node4"].run("systemctl enable --now slurmd")
    configure(tmp_path, {"node1": ECC_OFF, "node4": ECC_OFF}, gpu_config_persist=False, gpufleet_release=["node1"])

    assert_in_service("node4")
    assert_in_service("node1")


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory, rebooted_by_slurm):
    """The first run is killed. In the second, an admin resumes node3 when it is about to be rebooted."""
    scratch = tmp_path_factory.mktemp("interrupted")
    policies, tasks = {"node3": ECC_OFF, "node4": ECC_ON}, scratch / "before.yml"
    options = {"gpu_config_before_disruption": str(tasks), "gpufleet_max_fail_percentage": 100, **CONSENT}
    wait = "touch /run/waits; while [ -e /run/waits ]; do sleep 1; done"
    tasks.write_text(json.dumps([{"ansible.builtin.shell": wait}]))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run_configure, scratch, policies, ok=False, **options)
        wait_until(lambda: all(NODES[node].run("ls /run/waits", status=None) for node in policies))
        os.kill(int(record("node4")["run"].rpartition("/")[2]), signal.SIGKILL)
        for node in policies:
            NODES[node].run("rm /run/waits")
        first.result()
    assert all("DRAIN" in state(node) for node in policies)
    resume = "scontrol update nodename=node3 state=resume"
    tasks.write_text(json.dumps([{"ansible.builtin.command": resume, "when": "inventory_hostname == 'node3'"}]))
    boot = NODES["node3"].boot_id()
    return boot, configure(scratch, policies, ok=False, **options)[1]


def test_the_next_run_finishes_what_an_interrupted_one_left(interrupted):
    assert NODES["node4"].column("ecc") == [True, True]
    assert_in_service("node4")


def test_a_node_that_someone_resumes_during_the_work_is_not_rebooted(interrupted):
    boot, hosts = interrupted
    assert "Someone resumed node3" in hosts["node3"]["message"]
    assert NODES["node3"].boot_id() == boot


def test_the_epilog_finds_a_fault_that_no_counter_shows_on_the_jobs_gpu(tmp_path):
    plays = [{"hosts": "gpu", "become": True, "gather_facts": False, "roles": ["gpufleet.nvidia.slurm_health"]}]
    levels = {"prolog": "quick", "epilog": "medium"}
    play(tmp_path, plays, slurm_health_enabled="{{ inventory_hostname == 'node4' }}", slurm_health_diagnostics=levels)
    NODES["node4"].run("gpusim fault bad_memory --gpu 0; gpusim fault bad_memory --gpu 1")
    CONTROLLER.run("cd /; srun -w node4 --gres=gpu:1 true")
    wait_until(lambda: "COMPLETING" not in state("node4"))

    assert "DRAIN" in state("node4")
    assert re.fullmatch(r"gpufleet health: memory: GPU 0 .*Wrong words in its memory: \d+\.", shown("node4", "Reason"))
