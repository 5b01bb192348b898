import json

import pytest

from support.topology import SIX


def test_the_graph_shows_live_use_and_a_pick_avoids_it(make_host):
    host = make_host(*["t4"] * 4)
    job = host.job(0, memory_mib=700)
    lines = host.gpufleet("topo").stdout.splitlines()
    assert lines[0] == "ROOT:3"
    assert any(f"|---GPU0 (pids: [{job.pid}], usedMemory: 700, totalMemory: 15360" in line for line in lines)
    assert host.gpufleet("topo", "--pick", 2).stdout == "2,3\n"
    assert host.gpufleet("topo", "--pick", 2, "--ignore-processes", "--json").stdout == "[0, 1]\n"
    assert host.gpufleet("topo", "--pick", 1, "--policy=fragment", "--occupied=1,2").stdout == "3\n"
    done = host.gpufleet("topo", "--pick", 4)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "Cannot pick 4: 3 of 4 GPUs are free.\n")


def test_a_lost_gpu_is_named_and_never_picked(make_host):
    host = make_host("h100", "h100", "h100")
    host.fault("dropped", gpu=0)
    done = host.gpufleet("topo", "--pick", 2)
    assert (done.stdout, "is lost" in done.stderr) == ("1,2\n", True)


def test_text_serves_where_nvml_cannot_tell_or_does_not_start(make_host, tmp_path):
    host = make_host(*["t4"] * 6)
    host.set(0, pcie_path=None)
    done = host.gpufleet("topo")
    assert (done.returncode, "--text" in done.stderr) == (2, True)
    (tmp_path / "topo.txt").write_text(SIX.replace("\n", "\r\n"), encoding="utf-16")
    found = json.loads(host.gpufleet("topo", "--json", "--text", tmp_path / "topo.txt").stdout)
    assert (found["links"][0], found["links"][1][2]) == (["X", "PIX", "PHB", "PHB", "SYS", "SYS"], "NODE")
    host.fault("unloaded")
    done = host.gpufleet("topo", "--pick", 3, "--text", tmp_path / "topo.txt")
    assert (done.stdout, "not loaded" in done.stderr) == ("0,1,2\n", True)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--pick", "0"], "whole number from 1"),
        (["--policy", "link"], "needs --pick"),
        (["--occupied", "9"], "no GPU '9'"),
        (["--text", "missing.txt"], "does not exist"),
    ],
)
def test_bad_arguments(make_host, args, words):
    done = make_host("t4").gpufleet("topo", *args)
    assert (done.returncode, words in done.stderr) == (3, True)
