"""Two users' mistakes, under every rule of the enforcer. Each test ends by asking which processes are alive."""

import json
import re
import shlex
from pathlib import Path

import pytest

from support.ansible import run_playbook
from support.genv_guest import SERVICES, STACK, Shell, eventually, lives, metrics, root, ssh, unit

INVENTORY = Path(__file__).with_name("inventory.yml")
UNGUARDED = "/opt/gpufleet/genv/current/bin/genv"
# It writes over its arguments and variables, as the library setproctitle does.
SETPROCTITLE = """\
import ctypes, time
fields = open("/proc/self/stat").read().split()
ctypes.memset(int(fields[47]), 0, int(fields[50]) - int(fields[47]))
ctypes.CDLL(None).prctl(15, b"worker")
time.sleep(900)"""


@pytest.fixture(scope="module", autouse=True)
def lab(tmp_path_factory, alice, bob):
    for shell in (alice, bob):
        shell("jobs -p | xargs -r kill; wait")
    root(f"genv devices --reset; usermod --append --groups gpu-users bob; gpusim create {'a100 ' * 4}")
    variables = {
        **SERVICES,
        "genv_enforce_interval": 1,
        "genv_monitor_interval": 2,
        "genv_group": "gpu-users",
        "genv_enforce_max_devices_per_user": 2,
        "genv_enforce_non_env_processes": True,
        "genv_ssh_accept_env": True,
    }
    folder = tmp_path_factory.mktemp("role")
    run_playbook(folder, "gpufleet.nvidia.genv", inventory=INVENTORY, variables=variables, stack=STACK)


@pytest.fixture
def login():
    """New logins, which have bob's new group."""
    shells = []

    def start(user):
        shells.append(Shell(user, "-o", "ControlPath=none"))
        return shells[-1]

    yield start
    for shell in shells:
        if shell.process.poll() is None:
            shell('jobs -p | xargs -r kill -9; wait; [ -z "$GENV_ENVIRONMENT_ID" ] || genv deactivate')
            shell.close()


def enforcer_has_looked(login):
    """It has ended a job outside genv that started after all the others."""
    pid = login("bob")("gpusim job --gpu 2 --memory 1 -- sleep 900 >&- 2>&- & echo $!")
    eventually(lambda: not lives(pid))
    return pid


def holders():
    devices = json.loads(root("flock /var/tmp/genv/genv.lock cat /var/tmp/genv/devices.json"))["devices"]
    return [device["index"] for device in devices if device["attachments"]]


def test_a_request_over_the_quota_is_refused_and_the_running_job_stays(login):
    first, second = login("alice"), login("alice")
    first("genv activate --gpus 2")
    job = first.job(gpu=0)
    for command in ("genv pick 1", "genv attach --index 3", "genv run 1 -- true"):
        assert "alice may attach 2 GPUs, has GPUs 0, 1" in second(command, ok=False)
    stray = enforcer_has_looked(login)
    assert (lives(job), holders()) == (True, [0, 1])
    assert re.search(f"Sent SIGTERM to process {stray} .* because it runs outside genv", login("bob")("genv why"))


def test_a_job_survives_whatever_another_user_does_to_the_state(login):
    alice, bob = login("alice"), login("bob")
    alice("genv activate --gpus 1 --id train")
    job, started = alice.job(), unit("enforce", "MainPID")
    for command in ("genv devices --reset", "genv envs --reset", "genv devices detach --eid train"):
        assert "of alice, which only root may do" in bob(command, ok=False)
    assert "The id train is that of an environment of alice" in bob("genv activate --id train", ok=False)
    assert "Traceback" not in bob("(ulimit -f 0; genv envs) 2>&1 | cat")
    for command in (
        "rm /var/tmp/genv/devices.json",
        f"{UNGUARDED} devices --reset",
        f"{UNGUARDED} envs --reset",
        f"(ulimit -f 0; {UNGUARDED} envs) 2>&1 | cat",
    ):
        bob(command)
        assert bob("genv devices find --eid train 2>/dev/null") == "0", command
    bob(": >/var/tmp/genv/envs.json")
    enforcer_has_looked(login)
    assert '"train"' in root("cat /var/tmp/genv/envs.json"), "the enforcer repairs it too"
    assert (lives(job), holders(), unit("enforce", "MainPID")) == (True, [0], started)


def test_titles_and_odd_bytes_neither_end_a_job_nor_crash_the_enforcer(login):
    alice, started = login("alice"), unit("enforce", "MainPID")
    alice("genv activate --gpus 1 --name 'bert (v2)'; mkdir -p $'caf\\xe9' .genv")
    assert alice("echo $GENV_ENVIRONMENT_NAME") == "bert (v2)"
    alice("echo 4G >.genv/gpu-memory")
    assert "genv cannot read the size '4G'" in alice("genv config --load", ok=False)
    alice("rm -r .genv; cd $'caf\\xe9'")
    jobs = [
        alice.job(),
        alice.job(command=f"python3 -c {shlex.quote(SETPROCTITLE)}", name="worker"),
        alice.job(command="""perl -e '$0 = "title"; sleep 900'""", name="title"),
    ]
    assert not any("GENV" in root(f"cat /proc/{pid}/environ") for pid in jobs[1:])
    enforcer_has_looked(login)
    assert ([lives(pid) for pid in jobs], unit("enforce", "MainPID")) == ([True] * 3, started)


def test_the_gpu_of_a_job_that_outlives_its_login_is_handed_to_nobody(login):
    alice, bob = login("alice"), login("bob")
    alice("genv activate --gpus 1")
    job = alice.job(command="setsid sleep 900")
    shell = alice("echo $$")
    alice.close()
    eventually(lambda: not lives(shell))
    try:
        assert bob("genv activate --gpus 1; echo $CUDA_VISIBLE_DEVICES") == "1"
        assert "Running a job outside genv: 0." in bob("genv attach --index 0", ok=False)
        enforcer_has_looked(login)
        assert lives(job)
    finally:
        root(f"kill {job}")


def test_a_stopped_holder_of_the_lock_is_named(login):
    alice, bob = login("alice"), login("bob")
    alice("genv activate --gpus 1")
    job = alice.job()
    holder = bob("flock --no-fork /var/tmp/genv/genv.lock sh -c 'kill -STOP $$' >&- 2>&- & echo $!")
    eventually(lambda: root(f"ps -o state= -p {holder}") == "T")
    alice("genv envs >said 2>&1 &")
    eventually(lambda: f"held by process {holder} (sh) of bob, which is stopped" in alice("cat said"))
    bob(f"kill -CONT {holder}")
    eventually(lambda: "alice" in alice("cat said"))
    assert lives(job)


def test_run_holds_its_gpus_for_the_commands_life_from_any_shell(login):
    alice, bob = login("alice"), login("bob")
    cron = "env -i PATH=/usr/bin:/bin"
    shown = alice(
        f"{cron} dash -c '/usr/local/bin/genv run 2 -- sh -c \"echo \\$CUDA_VISIBLE_DEVICES; exit 7\"; echo $?'"
    )
    assert re.fullmatch(r"\d,\d\n7", shown)
    recipe = 'eval "$(/usr/local/bin/genv shell --init)"; genv pick 1'
    assert alice(f"{cron} bash --norc -c {shlex.quote(recipe)}").startswith("Attached GPUs: ")
    assert "genv run N -- COMMAND" in alice("zsh -c 'genv activate'", ok=False)
    assert re.search(r"activate.*pick N.*run N.*why", alice("genv --help"), re.DOTALL)

    work = shlex.quote('exec gpusim job --gpu "${CUDA_VISIBLE_DEVICES%%,*}" -- sleep 900')
    jobs = [shell(f"nohup genv run 2 -- sh -c {work} >/dev/null 2>&1 & echo $!") for shell in (alice, bob)]
    eventually(lambda: all(root(f"cat /proc/{pid}/comm") == "sleep" for pid in jobs))
    assert "Too few GPUs are free: 0 of 4" in bob("genv run 1 -- true", ok=False)
    bob("genv run 1 --wait -- echo started >waited 2>&1 &")
    eventually(lambda: "Waiting." in bob("cat waited"))
    enforcer_has_looked(login)
    assert all(map(lives, jobs))
    bob(f"kill {jobs[1]}")
    eventually(lambda: bob("cat waited").endswith("started"))
    assert lives(jobs[0])


def test_sshd_passes_on_what_genv_remote_sends():
    sent = "SetEnv=GENV_PREACTIVATE=1 GENV_PREACTIVATE_GPUS=1"
    shown = ssh("alice", "echo 'echo $CUDA_VISIBLE_DEVICES' | bash -li", "-o", "ControlPath=none", "-o", sent).stdout
    assert shown == "0\n"


def test_mig_waits_for_a_reservation_and_a_service_that_is_down_shows(login, tmp_path):
    alice = login("alice")
    alice("genv activate --name bert; genv attach --index 1")
    root("systemctl stop gpufleet-genv-monitor")
    plays = [
        {"import_playbook": "gpufleet.nvidia.audit"},
        {
            "hosts": "gpu",
            "become": True,
            "gather_facts": False,
            "tasks": [{"name": "info", "gpufleet.nvidia.genv_info": None}],
        },
        {"import_playbook": "gpufleet.nvidia.configure"},
    ]
    variables = {
        "gpufleet_report_dir": str(tmp_path),
        "gpu_config_policy": {"gpus": 1, "mig": True},
        "gpu_config_persist": False,
    }
    run = run_playbook(tmp_path, plays, inventory=INVENTORY, variables=variables, stack=STACK, ok=None)
    root("systemctl start gpufleet-genv-monitor")
    assert run.stats["gpufleet_configure"]["node1"]["status"] == "deferred"
    assert "GPU 1 reserved in genv by alice (bert)" in run.output
    assert "Enabled" not in root("nvidia-smi --query-gpu=mig.mode.pending --format=csv")
    assert run.result("info")["services"] == {"enforce": True, "monitor": False}
    page = (tmp_path / "report.html").read_text()
    assert "gpufleet-genv-monitor.service is down" in run.result("info")["problem"]
    assert "gpufleet-genv-monitor.service is down" in page
    assert re.search(r"GPU 1:</b> alice \(bert\), for \d", page)


def test_the_other_gpus_are_served_beside_one_in_mig_mode_and_one_that_is_lost(login, tmp_path):
    tasks = [{"gpufleet.nvidia.mig": {"gpus": 0, "layout": True}}, {"name": "info", "gpufleet.nvidia.genv_info": None}]
    play = {"hosts": "gpu", "become": True, "gather_facts": False, "tasks": tasks}
    root("systemctl stop gpufleet-genv-enforce gpufleet-genv-monitor")
    run = run_playbook(tmp_path, [play], inventory=INVENTORY, stack=STACK)
    assert "GPU 0 is in MIG mode" in run.result("info")["problem"]
    root("gpusim fault lost --gpu 1; systemctl start gpufleet-genv-enforce gpufleet-genv-monitor")
    try:
        started = [unit(name, "MainPID") for name in ("enforce", "monitor")]
        alice = login("alice")
        assert alice("genv activate --gpus 2; echo $CUDA_VISIBLE_DEVICES") == "2,3"
        assert "Lost or in MIG mode: 0, 1." in login("bob")("genv activate --gpus 1", ok=False)
        job = alice.job()
        enforcer_has_looked(login)
        eventually(lambda: 'genv_user_attached_devices_total{username="alice"} 2.0' in metrics())
        assert re.findall(r'^genv_device_utilization{index="(\d)"}', metrics(), re.MULTILINE) == ["2", "3"]
        assert (lives(job), [unit(name, "MainPID") for name in ("enforce", "monitor")]) == (True, started)
    finally:
        root("gpusim fault clear")
