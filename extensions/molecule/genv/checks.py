"""A machine's life with genv, from the first login on. The tests run in order, and share two shells."""

import re
import shlex
import shutil
import subprocess

import pytest

from support import CACHE
from support.genv_guest import (
    NOTE,
    SERVICES,
    SSH,
    assert_other_shells_work,
    eventually,
    lives,
    metrics,
    root,
    ssh,
    table,
    unit,
)


def test_folder_is_open_to_all_although_roots_umask_is_077():
    assert root("umask") == "0077"
    assert root("cd /var/tmp/genv; stat -c %a . genv.lock envs.json devices.json").split() == ["777", *["666"] * 3]
    assert root("ls /etc/systemd/system | grep genv") == "gpufleet-genv-boot.service"


@pytest.mark.parametrize("shell", ["bash -lic", "bash -ic", "bash -luc", "eval"])
def test_shims_are_first_only_in_an_activated_shell(shell):
    where = "type -P nvidia-smi docker"
    script = f"{where}; genv activate; {where}; PATH=$PATH:/added; genv deactivate; {where}; echo ${{PATH##*:}}"
    found = ssh("alice", f"{shell} {shlex.quote(script)}").stdout.split()
    assert found[:2] == found[4:6] == ["/usr/bin/nvidia-smi", "/usr/bin/docker"]
    assert [path.rpartition("/genv/")[2] for path in found[2:4]] == ["shims/nvidia-smi", "shims/docker"]
    assert found[6] == "/added"


def test_strict_script_follows_genvs_own_guide():
    script = 'set -eu; eval "$(genv shell --init)"; genv pick 1; genv config name x; echo $GENV_ENVIRONMENT_NAME'
    assert ssh("alice", f"env -i PATH=$PATH bash --norc -c {shlex.quote(script)}").stdout == "Attached GPUs: 0\nx\n"


def test_other_shells_are_unharmed():
    assert_other_shells_work("/var/tmp/genv")
    for shell in ("dash", "zsh"):
        done = ssh("bob", f"""env -i PATH=$PATH {shell} -euc 'eval "$(genv shell --init)"; echo $GENV_TMPDIR'""")
        assert (done.stdout, done.stderr) == ("/var/tmp/genv\n", "")


def assert_scp_works(tmp_path):
    for protocol in ("-O", "-s"):
        copy = tmp_path / f"copy{protocol}"
        subprocess.run(["scp", protocol, "-S", SSH, "alice@node1:/etc/hostname", copy], check=True, timeout=120)
        assert copy.read_text() == "node1\n"


def test_scp_is_unharmed(tmp_path):
    assert_scp_works(tmp_path)


def test_users_get_disjoint_gpus_and_pick_takes_the_best_connected(alice, bob):
    alice("genv activate --gpus 1")
    assert bob("genv pick 2") == "Attached GPUs: 2,3"
    assert [shell("echo $CUDA_VISIBLE_DEVICES") for shell in (alice, bob)] == ["0", "2,3"]
    assert bob("bash -lc 'type -P docker'").endswith("/genv/shims/docker")


def test_too_few_gpus_is_a_failure_that_holds_nothing():
    script = "genv activate --gpus 2; echo $? $(genv envs ps | wc -l); genv pick 2; echo $? $CUDA_VISIBLE_DEVICES"
    done = ssh("alice", script)
    assert done.stdout.splitlines() == ["1 3", "2 -1"]
    assert "Attached: 0, 2, 3." in done.stderr


@pytest.mark.parametrize("command", ["config gpu-memory 4G", "activate --gpu-memory 1.5g", "pick 1 --gpu-memory=4GB"])
def test_size_that_would_crash_enforce_is_refused(alice, command):
    is_new_shell = not command.startswith("config")
    said = ssh("alice", f"genv {command}", ok=False).stderr if is_new_shell else alice(f"genv {command}", ok=False)
    assert "genv cannot read the size" in said


def test_each_sees_only_their_own_gpus_processes_and_memory(alice, bob):
    own, others = alice.job(3000), bob.job(500)
    stray = bob("gpusim job --gpu 0 --memory 70 -- sleep 900 >&- 2>&- & echo $!")
    eventually(lambda: root(f"cat /proc/{stray}/comm") == "sleep")
    assert table(alice("nvidia-smi")) == ({0: 3000}, [own])
    assert table(bob("nvidia-smi")) == ({2: 500, 3: 0}, [others])
    assert table(alice("GENV_BYPASS=1 nvidia-smi")) == ({0: 3070, 1: 0, 2: 500, 3: 0}, [own, stray, others])
    bob(f"kill {stray} {others}")


def test_docker_gets_the_attached_devices(alice, bob):
    assert alice.docker("docker run --gpus all image")[:3] == ["run", "--gpus", '"device=0"']
    assert bob.docker("docker run --gpus all image")[:3] == ["run", "--gpus", '"device=2,3"']
    assert bob.docker("docker run --gpus 1 image")[:3] == ["run", "--gpus", '"device=2"']
    assert bob.docker("GENV_BYPASS=1 docker run --gpus all image") == ["run", "--gpus", "all", "image"]


def test_ageing_spares_the_state():
    root("touch /var/tmp/old; echo 'e /var/tmp - - - 0' >/etc/tmpfiles.d/age.conf; : >/etc/tmpfiles.d/tmp.conf")
    root("systemd-tmpfiles --clean; rm /etc/tmpfiles.d/age.conf /etc/tmpfiles.d/tmp.conf")
    assert root("find /var/tmp/old /var/tmp/genv -type f -printf '%f\n' 2>&- | sort").split() == [
        "devices.json",
        "envs.json",
        "genv.lock",
        "gpufleet-backup.json",
    ]


def test_failed_upgrade_leaves_the_working_install(role, alice, tmp_path):
    shutil.copy(next((CACHE / "genv" / "wheels").glob("pip-*.whl")), tmp_path)
    run = role(ok=False, genv_version="9.9", genv_wheel_dir=str(tmp_path))
    assert "The installed genv was left as it is" in run.output
    assert alice("genv version") == "1.4.3"
    assert len(root("ls /opt/gpufleet/genv/releases").split()) == 1


def test_second_run_keeps_live_environments_and_enforce_can_spare(role, alice, bob):
    alice("genv config gpu-memory 1g")
    pid = alice("jobs -p")
    variables = {"genv_terminate_processes": False, "genv_environment": {"GENV_NOTE": NOTE}}
    run = role(**SERVICES, **variables, genv_enforce_trust_all_users=True)
    published = run.stats["gpufleet_genv"]["node1"]
    assert [(one["index"], one["user"]) for one in published.pop("reservations")] == [
        (0, "alice"),
        (2, "bob"),
        (3, "bob"),
    ]
    assert published.pop("services") == {"enforce": True, "monitor": True}
    assert published == {"environments": 2, "gpus": 4, "attached": [0, 2, 3], "problem": None}
    assert "GPU 2: bob, for " in run.output
    assert bob("genv attach --refresh; echo $CUDA_VISIBLE_DEVICES") == "2,3"
    eventually(lambda: f"DRY RUN, nothing was ended: would end process {pid} " in alice("genv why"))
    assert "uses 3000 MiB of GPU 0, and asked for 1g" in alice("genv why")
    assert bob("genv why") == "genv has ended none of your jobs."
    assert "SIGTERM" not in root("journalctl --unit gpufleet-genv-enforce")
    assert lives(pid)


def test_variables_reach_shells_and_units_alike():
    wanted = {f"GENV_NOTE={NOTE}", "GENV_TERMINATE_PROCESSES=0", "GENV_TMPDIR=/var/tmp/genv"}
    assert wanted <= set(ssh("bob", "env").stdout.splitlines())
    for name in ("enforce", "monitor"):
        assert wanted <= set(root(f"cat /proc/{unit(name, 'MainPID')}/environ").split("\0"))


def test_monitor_is_unprivileged_and_on_loopback():
    eventually(lambda: 'genv_user_attached_devices_total{username="bob"} 2.0' in metrics())
    assert root("ss --no-header --listening --tcp --numeric sport = 8000").split()[3::5] == ["127.0.0.1:8000"]
    status = root(f"cat /proc/{unit('monitor', 'MainPID')}/status")
    assert re.search(r"^Uid:\s+[1-9]", status, re.MULTILINE)
    assert re.search(r"^CapBnd:\s+0+$", status, re.MULTILINE)


def test_enforce_ends_what_is_over_a_quota_and_a_group_shuts_out_the_rest(role, alice, bob):
    over, eid, busy = alice("jobs -p"), bob("echo $$"), bob.job(500)
    role(**SERVICES, genv_group="gpu-users", genv_enforce_max_devices_for_user={"bob": 1}, genv_preactivate=True)
    eventually(lambda: not lives(over))
    eventually(lambda: re.findall(rf"^(\d) +{eid}\b", root("genv devices"), re.MULTILINE) == ["2"])
    assert lives(busy), "the idle GPU goes first"
    assert root("stat -c '%a %G' /var/tmp/genv /var/tmp/genv/envs.json").split("\n") == [
        "2770 gpu-users",
        "660 gpu-users",
    ]
    assert ssh("bob", "genv envs", ok=False).stderr.startswith("genv: Only members of the group gpu-users may")
    eventually(lambda: 'genv_user_attached_devices_total{username="bob"} 1.0' in metrics())


def test_preactivation_is_for_people_only(tmp_path):
    shown = ssh("alice", "echo 'echo \"$CUDA_VISIBLE_DEVICES $PS1\"' | GENV_PREACTIVATE_GPUS=1 bash -li").stdout
    assert shown.startswith("1 (genv) ")
    assert ssh("alice", "echo ${GENV_ENVIRONMENT_ID-none}").stdout == "none\n"
    assert ssh("bob", "bash -lic 'echo ${GENV_ENVIRONMENT_ID-none}'").stdout == "none\n"
    assert_scp_works(tmp_path)


def test_boot_service_drops_a_reservation_whose_pid_is_reused():
    root("systemctl stop gpufleet-genv-enforce; cp /var/tmp/genv/*.json /root")
    root("touch --date=yesterday /var/tmp/genv/envs.json; systemctl start gpufleet-genv-boot")
    assert root("genv envs ps --no-header") == ""
    assert unit("boot", "UnitFileState") == "enabled"
    root("cp /root/*.json /var/tmp/genv")
