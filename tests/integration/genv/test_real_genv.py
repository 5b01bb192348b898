"""Our code against the real genv. One file, so that genv is installed once."""

import concurrent.futures
import functools
import http.server
import os
import re
import shutil
import signal
import threading
import time

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import release, state
from support import ROOT, require
from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory


@pytest.fixture
def index(wheels, tmp_path):
    for wheel in wheels.iterdir():
        project = tmp_path / "index" / wheel.name.partition("-")[0].replace("_", "-")
        project.mkdir(parents=True)
        shutil.copy(wheel, project)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_install_from_an_index_takes_over_under_umask_077(home, python, index, monkeypatch):
    require(release.has_ensurepip(python), "python3-venv")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    before = release.current(home).resolve()
    umask = os.umask(0o077)
    try:
        release.install(home, "1.4.3", python, None, index)
    finally:
        os.umask(umask)
    release.prune(home)
    assert not before.exists()
    assert release.works(home, "1.4.3", python)
    assert not release.works(home, "1.4.2", python)


def test_pick_takes_the_best_linked_and_passes_over_an_orphaned_job(make_genv_host, activate, run, tmp_path):
    host = make_genv_host(*["v100"] * 8)
    activate("a")
    activate("b")
    assert host.gpufleet("genv-pick", 2).stderr.count("in no genv environment") == 1
    assert run(*host.gpufleet_command("genv-pick", 2), **inside("a")) == "Attached GPUs: 0,3\n"
    host.job(1)
    assert run(*host.gpufleet_command("genv-pick", 2), **inside("b")) == "Attached GPUs: 4,7\n"
    assert run(*host.gpufleet_command("genv-pick", 2), **inside("b")) == "Attached GPUs: 4,7\n"
    run(*host.gpufleet_command("genv-pick", 3), **inside("b"), ok=False)
    now = state.read(tmp_path / "genv")
    assert (now.attached("a"), now.attached("b")) == ([0, 3], [4, 7])


def inside(eid):
    return {"GENV_ENVIRONMENT_ID": eid, "PYTHONPATH": str(ROOT / "playbooks/collections")}


@pytest.fixture
def front(home, run):
    """genv as users get it."""
    return lambda host, *words, **options: run(
        *host.gpufleet_command("genv", "--", *words),
        GPUFLEET_GENV_HOME=str(home),
        PYTHONPATH=str(ROOT / "playbooks/collections"),
        **options,
    )


def test_users_who_ask_at_once_get_different_gpus(make_genv_host, front, tmp_path):
    host = make_genv_host("t4", "t4", "t4")

    def activate(eid):
        return front(host, "activate", "--shell", os.getpid(), "--id", eid, "--gpus", 1)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(activate, "abc"))
    now = state.read(tmp_path / "genv")
    assert sorted(now.attached(eid) for eid in "abc") == [[0], [1], [2]]


def test_over_subscription_shares_a_gpu_but_never_takes_a_lost_one(make_genv_host, front, tmp_path):
    host = make_genv_host("t4", "t4")
    host.fault("lost", gpu=0)
    for eid in "ab":
        front(host, "activate", "--shell", os.getpid(), "--id", eid, "--gpus", 1, "--over-subscribe")
    front(host, "activate", "--shell", os.getpid(), "--id", "c", "--gpus", 2, "--over-subscribe", ok=False)
    now = state.read(tmp_path / "genv")
    assert [(one["eid"], now.attached(one["eid"])) for one in now.environments] == [("a", [1]), ("b", [1])]


def test_run_becomes_the_command_with_its_arguments_untouched(make_genv_host, front, tmp_path):
    host = make_genv_host("t4", "t4")
    script = 'echo "$CUDA_VISIBLE_DEVICES $GENV_ENVIRONMENT_NAME $*"; grep SigIgn /proc/self/status'
    shown = front(host, "run", 2, "--name", "a (b)", "--", "sh", "-c", script, "sh", "--", "--wait", "$x").splitlines()
    assert shown[0] == "0,1 a (b) -- --wait $x"
    assert not int(shown[1].split()[1], 16) & 1 << signal.SIGPIPE - 1
    front(host, "run", 3, "--wait", "--", "true", ok=False)
    front(host, "run", 1, "--", "no-such-program", ok=False)
    assert state.read(tmp_path / "genv").environments == []


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_genv_info_reports_attachments_new_hardware_and_damage(make_host, make_genv_host, activate, tmp_path, stack):
    make_genv_host("t4", "t4")
    activate("a", "--gpus", 1, "--name", "train", "--gpu-memory", "4g")
    shutil.copytree(tmp_path / "genv", tmp_path / "damaged")
    (tmp_path / "damaged" / "devices.json").write_text("")
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "genv").iterdir()}
    blocks = re.findall(r"```yaml\n(- name.*?)```", (ROOT / "docs" / "genv.md").read_text(), re.DOTALL)
    (play,) = yaml.safe_load(blocks[0])
    damaged = {"name": "damaged", "gpufleet.nvidia.genv_info": {"path": str(tmp_path / "damaged")}}
    play["tasks"].append(damaged)
    grown = make_host("t4", "t4", "t4", python=stack.node_python)
    (grown.folder / "bin" / "nvidia-smi").write_text(
        (make_host("t4", "t4", "t4").folder / "bin" / "nvidia-smi").read_text()  # A node's Python has no pynvml.
    )
    done = run_playbook(tmp_path, [play], inventory=inventory(grown), stack=stack, ok=False)
    info = done.result("Read genv's state")
    (environment,) = info["environments"]
    assert [environment[key] for key in ("id", "name", "gpu_memory", "devices")] == ["a", "train", "4g", [0]]
    assert [len(device["attachments"]) for device in info["devices"]] == [1, 0]
    assert info["matches_hardware"] is False
    assert re.search("lists 2 GPUs .* has 3", info["problem"])
    assert done.result("List the holders")["msg"] == [environment["user"]]
    assert f"{tmp_path}/damaged/devices.json is damaged" in done.result("damaged")["msg"]
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "genv").iterdir()} == before


def test_genvs_own_way_to_try_it_ends_only_a_process_that_opted_in(make_genv_host, activate, run, monkeypatch):
    host = make_genv_host("t4")
    run("genv", "devices", "--reset", GENV_MOCK_DEVICE_COUNT="4", GENV_MOCK_DEVICE_TOTAL_MEMORY="8g")
    assert run("genv", "devices", "query", "--query", "total_memory").split() == ["7629mi"] * 4
    activate("a", "--gpus", 1, "--gpu-memory", "1g")
    bystander = host.start("sleep", "600")
    job = host.start("env", "GENV_ENVIRONMENT_ID=a", "GENV_MOCK_COMPUTE_APPS_GPU_MEMORY=2g", "sleep", "600")
    while str(job.pid) not in run("nvidia-smi"):
        assert job.poll() is None
        time.sleep(0.05)
    run("genv", "enforce", "--interval", 0, "--non-env-processes")
    assert (job.wait(60), bystander.poll()) == (-15, None)


@pytest.fixture
def shim(home, python, tmp_path, run):
    """genv's nvidia-smi shim and our relay, before a program that prints much and ends at once."""
    relay = (ROOT / "roles/genv/files/relay.py").read_text().partition("\n")[2]
    for name, text in (("relay", f"#!{python}\n{relay}"), ("real", '#!/bin/sh\necho "$@"; seq 30000; exit 6\n')):
        (tmp_path / name).mkdir()
        (tmp_path / name / "nvidia-smi").write_text(text)
        (tmp_path / name / "nvidia-smi").chmod(0o755)
    (shims,) = release.current(home).glob("lib/*/site-packages/genv/shims")
    path = f"{shims}:{tmp_path}/relay:{tmp_path}/real:/usr/bin:/bin"
    return lambda words: run("sh", "-c", f"nvidia-smi {words}; echo $?", PATH=path, CUDA_VISIBLE_DEVICES="1,3")


@pytest.mark.parametrize(("words", "passed"), [("", "--id=1,3"), ("-L", "--id=1,3 -L"), ("topo -m", "topo -m")])
def test_relay_loses_no_output_and_keeps_id_from_subcommands(shim, words, passed):
    assert shim(words).splitlines() == [passed, *map(str, range(1, 30001)), "6"]
