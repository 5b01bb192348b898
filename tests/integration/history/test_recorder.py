"""The recorder as a process, on simulated GPUs."""

import contextlib
import gzip
import os
import signal
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.run import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import control
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml import exclusive
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from support.history import Recorder, until


def held(host):
    return [host.has_clients(gpu) for gpu in host.read().gpus]


def workers(recorder):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == recorder.process.pid:
                found.append(int(stat.parent.name))
    return found


def test_it_records_everything_writes_to_no_gpu_and_runs_once(make_host):
    host = make_host("a100", "t4").activate()
    apply({"persistence_mode": True, "accounting": True}, NvmlOptions())
    writes = host.writes()
    recorder = Recorder(host)
    second = host.gpufleet("record")
    assert second.returncode != 0
    assert f"already running, and a node has only one. Process {recorder.process.pid}" in second.stderr

    job = host.job(1)
    recorder.next("sample", index=1, gpu_util_percent=97)
    recorder.rounds(1)
    job.kill()
    host.set(0, volatile_xids=[79], volatile_ecc_corrected=1)
    assert recorder.next("xid", xid=79)["uuid"] == host.column("uuid")[0]
    recorder.next("ecc", index=0, error="single_bit")
    recorder.next("process", index=1, pid=job.pid, command="sleep")
    assert [(one["check"], one["index"]) for one in examine(NvmlOptions())["findings"]] == [("xid", 0)]
    recorder.stop()
    assert [note["event"] for note in recorder.records("note")] == ["attached", "stopped"]
    assert host.writes() == writes


def test_after_a_kill_the_file_reads_and_the_next_recorder_goes_on(make_host):
    host = make_host("a100")
    recorder = Recorder(host)
    before = recorder.records("sample")
    recorder.process.kill()
    recorder.process.wait()
    until(lambda: held(host) == [False])
    with max(recorder.directory.iterdir()).open("ab") as file:
        file.write(gzip.compress(b"{}")[:14])
    recorder = Recorder(host)
    recorder.stop()
    assert recorder.records("sample")[: len(before)] == before
    assert b"The recorder stopped" in b"".join(
        gzip.decompress(path.read_bytes()) for path in recorder.directory.iterdir()
    )


def test_it_waits_for_a_driver_and_survives_a_reload(make_host):
    host = make_host("a100")
    host.fault("mismatch")
    recorder = Recorder(host, wait=False)
    assert "version mismatch" in recorder.next("note", event="driver_error")["message"]
    host.reload()
    recorder.rounds(1)
    host.reload()
    recorder.rounds()
    host.set(0, volatile_xids=[48])
    recorder.next("xid", xid=48)
    assert [note["event"] for note in recorder.records("note")][:2] == ["driver_error", "attached"]


@pytest.mark.parametrize("fault", ["lost", "dropped"])
def test_a_lost_gpu_leaves_its_xid_and_the_others_go_on(make_host, fault):
    host = make_host("a100", "a100")
    recorder = Recorder(host)
    with host.edit() as node:
        node.gpus[0]["readings"]["volatile_xids"] = [79]
        node.state["faults"].append({"kind": fault, "gpu": 0, "call": None, "code": None, "skip": 0, "times": None})
    recorder.next("xid", index=0, xid=79)
    lost = recorder.next("note", event="gpu_lost", index=0)
    host.set(1, volatile_xids=[13])
    recorder.next("xid", index=1, xid=13)
    recorder.rounds()
    assert {one["index"] for one in recorder.records("sample", after=lost["time"])} == {1}
    host.clear_faults()
    recorder.next("sample", after=lost["time"], index=0)
    assert len(recorder.records("note", event="gpu_lost")) == 1


def test_a_hung_driver_is_noted_published_and_outlived(make_host, tmp_path):
    host = make_host("a100")
    recorder = Recorder(host, "--timeout", "2", "--textfile-dir", tmp_path, "--textfile-interval", "0.2")
    host.fault("hang", call="GetPcieThroughput")
    assert "hangs" in recorder.next("note", event="driver_error")["message"]
    textfile = tmp_path / "gpufleet.prom"
    until(lambda: textfile.exists() and "\ngpufleet_health_status 2\n" in textfile.read_text())
    host.clear_faults()
    until(lambda: "\ngpufleet_health_status 0\n" in textfile.read_text())
    recorder.rounds(1)


def test_the_other_gpus_are_recorded_while_one_hangs(make_host):
    host = make_host("a100", "a100")
    recorder = Recorder(host, "--timeout", "2")
    host.fault("hang", gpu=0, call="GetPcieThroughput")
    lost = recorder.next("note", event="gpu_lost", index=0)
    assert "does not answer" in lost["message"]
    recorder.next("sample", after=lost["time"], index=1)


def test_a_worker_that_outlives_its_kill_gets_no_company_and_fails_a_pause(make_host, monkeypatch):
    host = make_host("a100").activate()
    # Only a kernel driver can keep a process from dying, so here the kill does not arrive.
    *python, code, _ = host.gpufleet_command("record")
    stubborn = [*python, f"import os; os.kill = lambda *_: None; {code}"]
    monkeypatch.setattr(host, "gpufleet_command", lambda *args: [*stubborn, *args])
    monkeypatch.setattr(exclusive, "PATIENCE", 2.5)
    recorder = Recorder(host, "--timeout", "3")
    host.fault("hang", call="GetPcieThroughput")
    hung = recorder.next("note", event="driver_error")
    with pytest.raises(GpuFleetError, match="has not let go"):
        control.pause()
    control.resume()
    (worker,) = workers(recorder)
    os.kill(worker, signal.SIGKILL)
    host.clear_faults()
    recorder.next("sample", after=hung["time"])


def test_a_worker_that_dies_is_replaced(make_host):
    recorder = Recorder(make_host("a100"))
    (worker,) = workers(recorder)
    os.kill(worker, signal.SIGKILL)
    died = recorder.next("note", event="driver_error")
    recorder.next("sample", after=died["time"])


def test_it_lets_go_for_our_mig_change(make_host):
    host = make_host("a100", "a100").activate()
    recorder = Recorder(host)
    assert held(host) == [True, True]
    result = apply({"persistence_mode": True, "mig": {"3g.40gb": 2}}, NvmlOptions())
    assert not result["reboot_required"]
    assert [len(instances) for instances in host.column("mig_instances")] == [2, 2]
    recorder.next("sample", after=time.time(), index=1, gpu_util_percent=None)


def test_a_pause_frees_the_gpus_outlasts_a_restart_and_ends_on_a_new_driver(make_host, tmp_path):
    host = make_host("a100", driver="575")
    textfile = ("--textfile-dir", tmp_path)
    recorder = Recorder(host, *textfile)
    assert host.gpufleet("record", "--pause").returncode == 0
    paused = time.time()
    assert held(host) == [False]
    assert "libnvidia-ml" not in Path(f"/proc/{recorder.process.pid}/maps").read_text()
    recorder.stop()

    (tmp_path / "gpufleet.prom").unlink(missing_ok=True)
    recorder = Recorder(host, *textfile, wait=False)
    until((tmp_path / "gpufleet.prom").exists)
    assert "\ngpufleet_recorder_paused 1\n" in (tmp_path / "gpufleet.prom").read_text()
    with host.edit() as node:
        node.state["driver"] = "580"
        node.reload()
    assert not recorder.records("sample", after=paused)
    assert host.gpufleet("record", "--resume").stdout == "Resumed.\n"
    assert "driver 580" in recorder.next("note", after=paused, event="attached")["message"]
    recorder.rounds(1)


def test_an_unwritable_textfile_is_logged_once_and_costs_no_sample(make_host, tmp_path):
    (tmp_path / "file").touch()
    recorder = Recorder(make_host("t4"), "--textfile-dir", tmp_path / "file", "--textfile-interval", "0.1")
    recorder.rounds(3)
    assert recorder.log.read_text().count(f"{tmp_path}/file") == 1
