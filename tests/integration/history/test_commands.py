"""replay, watch and gpu_history_info."""

import csv
import json
import re
import shlex
import shutil
import signal
import subprocess
import time

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import setup
from support import CACHE, ROOT
from support.ansible import NEWEST, OLDEST, run_playbook
from support.history import NOON, Recorder, entry, sample, until, write_history
from support.jobs import job_record
from support.simulator import inventory

GUIDE = (ROOT / "docs/history.md").read_text()
DAY = ("--begin", NOON - 100, "--end", NOON + 9000)


def example(marker):
    (text,) = [text for text in re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL) if marker in text]
    (play,) = yaml.safe_load(text)
    return play


@pytest.fixture
def host(make_host):
    host = make_host("a100", "t4")
    batches = [[sample(NOON + n, index, temperature_c=n % 90) for index in (0, 1)] for n in range(2000)]
    write_history(host.state_dir / "history", [*batches, [entry("xid", NOON + 2000, 1, xid=79, count=1)]])
    return host


def test_replay_narrows_by_time_gpu_and_metric_without_a_driver(host):
    host.fault("unloaded")
    window = ("--begin", "2026-03-01T12:00:05Z", "--end", "2026-03-01T13:00:07+01:00")
    done = host.gpufleet("replay", *window, "--gpus", "1", "--metrics", "temperature", "--format", "csv")
    rows = [(row["index"], row["temperature_c"]) for row in csv.DictReader(done.stdout.splitlines())]
    assert (done.returncode, rows) == (0, [("1", "5"), ("1", "6"), ("1", "7")])
    assert "power" not in done.stdout
    events = json.loads(host.gpufleet("replay", *DAY, "--kinds", "events", "--format", "json").stdout)
    assert [one["xid"] for one in events["records"]] == [79]


def test_replay_reports_damage_and_shows_the_rest(host):
    (path,) = (host.state_dir / "history").iterdir()
    with path.open("r+b") as file:
        file.seek(5000)
        file.write(bytes(100))
    done = host.gpufleet("replay", *DAY)
    assert (done.returncode, "XID 79" in done.stdout, "damaged" in done.stderr) == (1, True, True)


@pytest.mark.parametrize("command", [("replay", *DAY), ("watch", "--interval", "0.1")])
def test_a_reader_that_leaves_is_no_error(host, command):
    process = host.start(*host.gpufleet_command(*command), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout.readline().startswith("TIME")
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (0, "")
    process.stdout = None


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("replay", "--begin", "teatime"), "--begin 'teatime' is not a time"),
        (("replay", "--directory", "/nonexistent"), "There is no history in /nonexistent"),
        (("watch", "--gpus", "5"), "--gpus: '5' matches no GPU"),
        (("record", "--max-size", "lots"), "--max-size 'lots' is not allowed"),
    ],
)
def test_bad_input_is_a_usage_error(make_host, command, message):
    done = make_host("t4").gpufleet(*command)
    assert (done.returncode, done.stdout) == (3, "")
    assert message in done.stderr


def test_watch_prints_a_line_for_each_sample_of_the_chosen_gpus(make_host):
    host = make_host("a100", "t4")
    host.set(1, temperature=77)
    done = host.gpufleet("watch", "--gpus", "name:*T4*", "--metrics", "temperature", "--interval", "0.1", "--count", 3)
    assert [line.split()[-2:] for line in done.stdout.splitlines()] == [["GPU", "TEMP_C"], *[["1", "77"]] * 3]
    assert not (host.state_dir / "history").exists()


def test_watch_shows_events_outlives_a_lost_gpu_and_ends_with_ctrl_c(make_host):
    host = make_host("a100", "t4")
    command = host.gpufleet_command("watch", "--format", "json", "--interval", "0.1")
    process = host.start(
        *command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )

    def next_of(kind):
        return until(lambda: (one := json.loads(process.stdout.readline()))["kind"] == kind and one)

    next_of("sample")
    host.set(0, volatile_xids=[79])
    assert next_of("xid")["index"] == 0
    host.fault("lost", gpu=0)
    assert next_of("note")["event"] == "gpu_lost"
    assert next_of("sample")["index"] == 1
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


def test_the_commands_of_the_guide_run(make_host):
    host = make_host("a100", "t4")
    Recorder(host).stop()
    write_history(host.state_dir / "jobs", [[job_record(4711)]])
    guides = GUIDE + (ROOT / "docs/jobs.md").read_text()
    lines = re.findall(r"^\$ (?:sudo )?gpufleet ([^>#\n]*)", guides, re.MULTILINE)
    assert len(lines) >= 6
    for line in lines:
        done = host.gpufleet(*shlex.split(line), *(["--count", 1] if line.startswith("watch") else []))
        assert (done.returncode, done.stderr) == (0, ""), line
        assert done.stdout


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_the_module_as_the_guide_uses_it(make_host, tmp_path, stack):
    host = make_host("a100", python=stack.node_python)
    host.fault("unloaded")
    now = time.time()
    write_history(host.state_dir / "history", [[sample(now - 60, temperature_c=88), entry("xid", now - 60, xid=79)]])
    play = example("gpu_history_info")
    play["module_defaults"] = {"group/gpufleet.nvidia.gpu": {"library_path": "/run/nvidia/driver", "timeout": 5}}
    play["tasks"].append({"name": "bad", "gpufleet.nvidia.gpu_history_info": {"gpus": [9]}, "ignore_errors": True})
    run = run_playbook(tmp_path, [play], "--check", inventory=inventory(host), stack=stack)
    result = run.result(play["tasks"][0]["name"])
    assert not result["changed"]
    assert (result["gpus"][0]["xids"], result["gpus"][0]["metrics"]["temperature_c"]["max"]) == ({"79": 1}, 88)
    assert play["tasks"][1]["name"] in run.tasks("ok")
    assert "'9' matches no GPU" in run.result("bad")["msg"]


def test_the_upgrade_play_of_the_guide_frees_the_gpus_in_between(make_host, tmp_path):
    recording, plain = (make_host("a100", python=OLDEST.node_python) for _ in range(2))
    recording.activate()
    setup.install({"textfile_dir": False}, check=False)
    recorder = Recorder(recording)
    play = example("tasks_from: pause")
    free = f"flock --nonblock {recording.path('clients.0')} true"
    # Once, or the two hosts would take the lock from each other.
    upgrade = {"name": "Upgrade", "ansible.builtin.command": free, "changed_when": False, "run_once": True}
    play["tasks"].insert(1, upgrade)
    run = run_playbook(tmp_path, [play], inventory=inventory(recording, plain), stack=OLDEST)
    assert (len(run.tasks("changed", recording.name)), run.tasks("changed", plain.name)) == (2, [])
    recorder.rounds(1)
    assert [note["event"] for note in recorder.records("note")] == ["attached", "paused", "attached"]


def test_the_scenario_converges_with_the_first_play_of_the_guide():
    assert [example("gpu_monitor_interval")] == yaml.safe_load(
        (ROOT / "extensions/molecule/monitor/converge.yml").read_text()
    )


def test_the_oldest_python_binding_and_driver_record_and_replay(make_host, tmp_path, monkeypatch):
    host = make_host("v100", driver="470", python=OLDEST.node_python)
    (binding,) = CACHE.glob("oldest/lib/*/site-packages/pynvml.py")
    shutil.copy(binding, tmp_path)
    host.env["PYTHONPATH"] = str(tmp_path)
    newest = host.gpufleet_command
    monkeypatch.setattr(host, "gpufleet_command", lambda *args: [OLDEST.node_python, *newest(*args)[1:]])
    recorder = Recorder(host, "--textfile-dir", tmp_path)
    host.set(0, volatile_xids=[79])
    recorder.next("xid", xid=79)
    until((tmp_path / "gpufleet.prom").exists)
    recorder.stop()
    assert None not in recorder.records("sample")[0].values()
    assert "XID 79" in host.gpufleet("replay", "--begin", "yesterday 22:00", "--format", "html").stdout


def test_the_role_refuses_bad_variables_before_it_changes_anything(make_host, tmp_path):
    hosts = [make_host("t4", python=OLDEST.node_python) for _ in range(2)]
    fleet = inventory(*hosts, gpu_monitor_interval=None, gpu_monitor_textfile_dir=False, gpu_monitor_max_size="lots")
    fleet["gpu"]["hosts"]["node1"]["gpu_monitor_state"] = "removed"
    fleet["gpu"]["hosts"]["node2"]["gpu_monitor_state"] = None
    play = {"hosts": "gpu", "gather_facts": False, "roles": ["gpufleet.nvidia.gpu_monitor"]}
    run = run_playbook(tmp_path, [play], "--check", inventory=fleet, stack=OLDEST, ok=False)
    assert "Allowed: present, absent" in run.output
    assert "gpu_monitor_max_size 'lots' is not allowed" in run.output
    assert not run.tasks("changed")


def test_watch_does_not_start_over_when_a_gpu_hangs_on_the_way(make_host):
    host = make_host("t4", "t4")
    command = host.gpufleet_command("watch", "--format", "csv", "--interval", "0.2", "--count", "50", "--timeout", "2")
    process = host.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    heading = process.stdout.readline()
    host.fault("hang", gpu=1, call="nvmlDevice")
    assert heading not in process.stdout.readlines()
    assert process.wait(60) == 2
