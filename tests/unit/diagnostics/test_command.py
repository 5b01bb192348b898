"""gpufleet diagnose."""

import json
import signal
import subprocess

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.polling import poll


def test_it_shows_progress_and_then_a_table(make_host):
    host = make_host("h100")
    host.fault("slow_pcie")
    done = host.gpufleet("diagnose", "--tests", "context,pcie")
    assert done.returncode == 1
    assert done.stderr.splitlines() == ["GPU 0: context done (1 of 2)", "GPU 0: pcie done (2 of 2)"]
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[:2] == ["GPU TEST STATUS VALUE FLOOR", "0 context pass - -"]
    assert lines[2].startswith("0 pcie warn 27.4 GB/s 34.7 It reached")
    assert "status: warn" in lines


@pytest.mark.parametrize(
    "words, status, code",
    [([], "pass", 0), (["--tests", "memory"], "fail", 2), (["--check"], "not_run", 3)],
)
def test_the_exit_status_follows_the_verdict(make_host, words, status, code):
    host = make_host("t4")
    host.fault("bad_memory")
    done = host.gpufleet("diagnose", "--json", "--quiet", *words)
    assert json.loads(done.stdout)["status"] == status
    assert json.loads(done.stdout)["version"] == 1
    assert done.returncode == code
    assert done.stderr == ""


def test_bad_input_is_a_usage_error(make_host):
    done = make_host("t4").gpufleet("diagnose", "--level", "deep")
    assert done.returncode == 3
    assert "Allowed: quick, medium, long" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_kill_leaves_no_process_on_a_gpu(make_host, number):
    host = make_host("t4", "t4")
    process = host.start(*host.gpufleet_command("diagnose", "--tests", "stress"), stderr=subprocess.PIPE)
    assert "stress" in process.stderr.readline()
    assert any(gpu.jobs() for gpu in host.read().gpus)
    process.send_signal(number)
    assert process.wait(120) != 0
    assert poll(lambda: [job for gpu in host.read().gpus for job in gpu.jobs()], lambda jobs: not jobs, 120) == []
    assert "Traceback" not in process.stderr.read()
