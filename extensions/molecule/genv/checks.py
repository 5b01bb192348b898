"""A machine's life with genv, from the first login to the removal. The tests run in order, and share two shells."""

import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import CACHE
from support.ansible import NEWEST, OLDEST, run_playbook

SSH = os.environ["ANSIBLE_SSH_EXECUTABLE"]
# Each end of the supported ansible-core gets a suite.
STACK = OLDEST if os.environ.get("GUEST_SUITE") == "bookworm" else NEWEST
SERVICES = {"genv_enforce": True, "genv_enforce_interval": 2, "genv_monitor": True, "genv_monitor_interval": 5}
NOTE = """a "b" 'c' $HOME 100%"""


def ssh(user, command, ok=True):
    done = subprocess.run(
        [SSH, "-l", user, "node1", command], input="", capture_output=True, text=True, timeout=300, check=False
    )
    assert ok is None or (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def root(command):
    return ssh("admin", f"sudo sh -c {shlex.quote(command)}").stdout.strip()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, root("journalctl --lines 40 --unit 'gpufleet-genv-*'")
        time.sleep(0.5)


class Shell:
    """A login shell that stays open."""

    def __init__(self, user):
        command = [SSH, "-l", user, "node1", "exec bash --login 2>&1"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __call__(self, command, ok=True):
        print(f'{{ {command}\n}} </dev/null; echo "<end $?>"', file=self.process.stdin, flush=True)
        output = ""
        while not (end := re.search(r"<end (\d+)>", output)):
            line = self.process.stdout.readline()
            assert line, f"the shell has ended: {output}"
            output += line
        assert (end[1] == "0") == ok, output
        return output[: end.start()].strip()

    def job(self, mib):
        pid = self(f'gpusim job --gpu "${{CUDA_VISIBLE_DEVICES%%,*}}" --memory {mib} -- sleep 900 >&- 2>&- & echo $!')
        eventually(lambda: root(f"cat /proc/{pid}/comm") == "sleep")
        return pid

    def docker(self, command):
        return self(f"{command} && cat ~/docker-arguments").split()


def logged_in(user):
    shell = Shell(user)
    yield shell
    shell.process.kill()
    shell.process.communicate()


@pytest.fixture(scope="module")
def alice():
    yield from logged_in("alice")


@pytest.fixture(scope="module")
def bob():
    yield from logged_in("bob")


@pytest.fixture
def role(tmp_path):
    def run(ok=True, **variables):
        inventory = Path(__file__).with_name("inventory.yml")
        return run_playbook(
            tmp_path, "gpufleet.nvidia.genv", inventory=inventory, variables=variables, stack=STACK, ok=ok
        )

    return run


def lives(pid):
    return root(f"cat /proc/{pid}/comm 2>&1 || true") == "sleep"


def table(text):
    """Memory in use by GPU, and the process ids, from nvidia-smi's default view."""
    used = re.findall(r"^\| +(\d+) +Tesla T4.*\n.*?(\d+)MiB /", text, re.MULTILINE)
    return {int(index): int(mib) for index, mib in used}, re.findall(r"N/A +N/A +(\d+) +C", text)


def unit(name, key):
    return root(f"systemctl show --value --property {key} gpufleet-genv-{name}")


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


def assert_other_shells_work(tmpdir):
    for shell in ("dash -lc", "bash --posix -lc", "zsh -c 'emulate sh -c \". /etc/profile\"; eval $0'"):
        done = ssh("bob", f"{shell} 'echo ${{GENV_TMPDIR-none}} $(command -v nvidia-smi)'")
        assert (done.stdout, done.stderr) == (f"{tmpdir} /usr/bin/nvidia-smi\n", "")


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
    assert "genv cannot read the size" in alice(f"genv {command}", ok=False)


def test_each_sees_only_their_own_gpus_processes_and_memory(alice, bob):
    own, others = alice.job(3000), bob.job(500)
    stray = bob("gpusim job --gpu 0 --memory 70 -- sleep 900 >&- 2>&- & echo $!")
    eventually(lambda: lives(stray))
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
    assert run.stats["gpufleet_genv"]["node1"] == {"environments": 2, "gpus": 4, "attached": [0, 2, 3], "problem": None}
    assert bob("genv attach --refresh; echo $CUDA_VISIBLE_DEVICES") == "2,3"
    eventually(lambda: root("journalctl --unit gpufleet-genv-enforce").count(f"Terminating process {pid} ") > 1)
    assert lives(pid)


def test_variables_reach_shells_and_units_alike():
    wanted = {f"GENV_NOTE={NOTE}", "GENV_TERMINATE_PROCESSES=0", "GENV_TMPDIR=/var/tmp/genv"}
    assert wanted <= set(ssh("bob", "env").stdout.splitlines())
    for name in ("enforce", "monitor"):
        assert wanted <= set(root(f"cat /proc/{unit(name, 'MainPID')}/environ").split("\0"))


def metrics():
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/metrics').read().decode())"
    return ssh("admin", f"python3 -c {shlex.quote(fetch)}", ok=None).stdout


def test_monitor_is_unprivileged_and_on_loopback():
    eventually(lambda: 'genv_user_attached_devices_total{username="bob"} 2.0' in metrics())
    assert root("ss --no-header --listening --tcp --numeric sport = 8000").split()[3::5] == ["127.0.0.1:8000"]
    status = root(f"cat /proc/{unit('monitor', 'MainPID')}/status")
    assert re.search(r"^Uid:\s+[1-9]", status, re.MULTILINE)
    assert re.search(r"^CapBnd:\s+0+$", status, re.MULTILINE)


def test_enforce_ends_what_is_over_a_quota_and_a_group_shuts_out_the_rest(role, alice, bob):
    over, eid, beyond = alice("jobs -p"), bob("echo $$"), bob.job(500)
    role(**SERVICES, genv_group="gpu-users", genv_enforce_max_devices_for_user={"bob": 1}, genv_preactivate=True)
    eventually(lambda: not lives(over) and not lives(beyond))
    eventually(lambda: re.findall(rf"^(\d) +{eid}\b", root("genv devices"), re.MULTILINE) == ["3"])
    assert root("stat -c '%a %G' /var/tmp/genv /var/tmp/genv/envs.json").split("\n") == [
        "2770 gpu-users",
        "660 gpu-users",
    ]
    assert "Permission denied" in ssh("bob", "genv envs", ok=False).stderr
    eventually(lambda: 'genv_user_attached_devices_total{username="bob"} 1.0' in metrics())


def test_preactivation_is_for_people_only(tmp_path):
    shown = ssh("alice", "echo 'echo \"$CUDA_VISIBLE_DEVICES $PS1\"' | GENV_PREACTIVATE_GPUS=1 bash -li").stdout
    assert shown.startswith("1 (genv) ")
    assert ssh("alice", "echo ${GENV_ENVIRONMENT_ID-none}").stdout == "none\n"
    assert ssh("bob", "bash -lic 'echo ${GENV_ENVIRONMENT_ID-none}'").stdout == "none\n"
    assert_scp_works(tmp_path)


def test_boot_service_drops_a_reservation_whose_pid_is_reused():
    root("systemctl stop gpufleet-genv-enforce; cp /var/tmp/genv/envs.json /var/tmp/genv/devices.json /root")
    root("touch --date=yesterday /var/tmp/genv/envs.json; systemctl start gpufleet-genv-boot")
    assert root("genv envs ps --no-header") == ""
    assert unit("boot", "UnitFileState") == "enabled"
    root("cp /root/envs.json /root/devices.json /var/tmp/genv")


def test_removal_leaves_working_shells(role, alice, bob):
    assert "It has live environments" in role(genv_state="absent").output
    assert len(table(alice("nvidia-smi"))[0]) == 4
    assert alice("genv deactivate; echo ${CUDA_VISIBLE_DEVICES-unset} $PATH").split() == [
        "unset",
        ssh("alice", "bash -lc 'echo $PATH'").stdout.strip(),
    ]
    assert bob.docker("docker run --gpus all image") == ["run", "--gpus", "all", "image"]
    assert ssh("alice", "bash -lc 'type genv'", ok=False).stderr == "bash: line 1: type: genv: not found\n"
    assert_other_shells_work("none")
    root("cmp /etc/bash.bashrc /etc/bash.bashrc.site")
    assert root("find /etc /opt /usr/local -name '*genv*' -not -path '/opt/gpusim/*'") == ""
    assert root("pgrep --full 'genv enforc[e]|monitor[.]py' || true") == ""
