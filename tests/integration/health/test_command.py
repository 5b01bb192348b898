import json
import subprocess

import pytest

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.zipapp import build
from support.ansible import OLDEST


def test_exit_status_follows_the_worst_finding(make_host):
    host = make_host("t4", "t4")
    done = host.gpufleet("health")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "status: pass")
    assert "ecc_sram, row_remapping, memory_health, fabric on GPU 0-1: the board or its driver does not" in done.stdout
    host.set(0, temperature=90)
    assert host.gpufleet("health").returncode == 1
    assert host.gpufleet("health", "--skip-checks", "temperature", "--skip-checks", "xid,drift").returncode == 0
    host.set(1, volatile_ecc_uncorrected=2)
    done = host.gpufleet("health")
    assert done.returncode == 2
    assert done.stdout.splitlines()[1] == (
        f"fail: ecc_double_bit: GPU 1 (Tesla T4, {host.column('uuid')[1]}, "
        f"serial {host.column('serial')[1]}, 0000:0f:00.0): "
        "double-bit ECC errors since the last reset: 2 (limit 0). Remedy: reset."
    )


def test_the_zipapp_gives_json_on_the_oldest_python(make_host, tmp_path):
    host = make_host("a100", "h100", python=OLDEST.node_python)
    (tmp_path / "gpufleet").write_bytes(build())
    command = [host.python, tmp_path / "gpufleet", "health", "--json", "--expected-gpus=3"]
    done = subprocess.run(command, capture_output=True, check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["version"], result["status"]) == (2, 1, "fail")
    assert [finding["check"] for finding in result["findings"]] == ["gpu_count"]


def test_a_hung_driver_fails(make_host):
    host = make_host("t4")
    host.fault("hang", call="nvmlInit")
    done = host.gpufleet("health", "--timeout", "1")
    assert (done.returncode, "did not answer within 1 s" in done.stdout) == (2, True)


def test_clearing_xids_after_a_reset(make_host):
    host = make_host("t4")
    (host.folder / "kmsg").write_text("4,7,1,-;NVRM: Xid (PCI:0000:07:00): 119, pid=1, Timeout\n")
    runs = ([], ["--clear-xids", "--min-nvlinks=x"], [], ["--clear-xids"], [])
    assert [host.gpufleet("health", *args).returncode for args in runs] == [2, 3, 2, 0, 0]


@pytest.mark.parametrize(("stored", "args", "words"), [("{", [], "is damaged"), (None, ["--gpus", "7"], "matches no")])
def test_errors_of_our_own_do_not_read_as_a_sick_node(make_host, stored, args, words):
    host = make_host("t4")
    if stored:
        host.state_dir.mkdir()
        (host.state_dir / "node.json").write_text(stored)
    done = host.gpufleet("health", *args)
    assert (done.returncode, done.stdout, words in done.stderr) == (3, "", True)
