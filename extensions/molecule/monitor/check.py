"""Runs on the guest, as root: check.py STEP."""

import contextlib
import gzip
import json
import subprocess
import sys
import time
from pathlib import Path

UNIT = "gpufleet-record.service"
DISK = Path("/srv/small disk")
HISTORY = DISK / "100%"
DEBIAN_TEXTFILE = Path("/var/lib/prometheus/node-exporter/gpufleet.prom")
TEXTFILE = Path("/var/lib/node_exporter/gpufleet.prom")


def run(*command, check=True):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=check).stdout


def until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline, log()
        time.sleep(0.2)
    return value


def log():
    return run("journalctl", "--unit", UNIT, "--output", "cat")


def main_pid():
    return run("systemctl", "show", "--value", "--property", "MainPID", UNIT).strip()


def replayed(kind, after=0):
    """As an ordinary user sees it."""
    replay = ("/usr/local/bin/gpufleet", "replay", "--kinds", kind, "--format", "json")
    text = run("setpriv", "--reuid", "alice", "--regid", "alice", "--clear-groups", *replay, check=False)
    return [record for record in json.loads(text or '{"records": []}')["records"] if record["time"] > after]


def running():
    assert {sample["index"] for sample in until(lambda: replayed("sample"))} == {0, 1}
    until(DEBIAN_TEXTFILE.exists)
    assert "\ngpufleet_recorder_attached 1\n" in DEBIAN_TEXTFILE.read_text()
    run("gpusim", "set", "1", "volatile_xids=[79]")
    until(lambda: replayed("xid"))
    findings = json.loads(run("gpufleet", "health", "--json", check=False))["findings"]
    assert ("xid", 1) in [(finding["check"], finding["index"]) for finding in findings], findings

    killed = time.time()
    run("systemctl", "kill", "--signal", "KILL", UNIT)
    until(lambda: replayed("sample", killed))
    run("gpufleet", "record", "--pause")
    DISK.mkdir()
    run("mount", "--types", "tmpfs", "--options", "size=256k", "small", DISK)


def moved():
    until(TEXTFILE.exists)
    assert "\ngpufleet_recorder_paused 1\n" in TEXTFILE.read_text(), "a run of the role must not end a pause"
    assert not DEBIAN_TEXTFILE.exists()
    run("gpufleet", "record", "--resume")
    until(lambda: replayed("sample"))

    pid = main_pid()
    with contextlib.suppress(OSError):
        (DISK / "ballast").write_bytes(bytes(1 << 20))
    until(lambda: "No space left on device" in log())
    assert replayed("sample")
    run("gpusim", "set", "0", "volatile_xids=[48]")
    until(lambda: '"xid": 48' in Path("/run/gpufleet/recorder/xids.json").read_text())
    (DISK / "ballast").unlink()
    until(lambda: "history is being written again" in log())
    run("gpufleet", "record", "--pause")
    assert [event["xid"] for event in replayed("xid")] == [48]
    assert all(gzip.decompress(path.read_bytes()) for path in HISTORY.iterdir())
    assert main_pid() == pid


def rebooted():
    now = time.time()
    until(lambda: replayed("sample", now))
    assert json.loads(Path("/run/gpufleet/recorder/xids.json").read_text())["xids"] == []


def removed():
    assert main_pid() == "0"
    left = [*Path("/etc/systemd/system").rglob(UNIT), *HISTORY.iterdir()]
    ours = (TEXTFILE, Path("/var/lib/gpufleet/monitor.json"), Path("/run/gpufleet/recorder"))
    assert not left + [path for path in ours if path.exists()]


if __name__ == "__main__":
    {step.__name__: step for step in (running, moved, rebooted, removed)}[sys.argv[1]]()
