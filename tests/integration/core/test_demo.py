import json

from gpusim.machine import Machine
from support.ansible import OLDEST, run_playbook


def test_the_demo_needs_no_compiler_and_its_fleet_can_be_configured_again(tmp_path):
    options = {"stack": OLDEST, "env": {"CC": "no-such-compiler", "LD_LIBRARY_PATH": ""}}
    run = run_playbook(tmp_path, "gpufleet.nvidia.demo", variables={"gpufleet_demo_dir": str(tmp_path)}, **options)
    (scratch,) = tmp_path.glob("gpufleet-demo-*")
    assert not list(scratch.rglob("*.so.1"))
    assert "700 -> 560" in run.result("Before and after")["msg"][1]
    report = json.loads((scratch / "report.json").read_text())
    assert {name: row["status"] for name, row in report["hosts"].items()} == {
        "train1": "drift",
        "train2": "ok",
        "infer1": "ok",
    }
    words = run.result("What next")["msg"][1].split()
    again = run_playbook(tmp_path, *words[1:], "-e", "gpufleet_batch=3", **options)
    assert {name: row["changes"] for name, row in again.stats["gpufleet_configure"].items()} == {
        "train1": 1,
        "train2": 0,
        "infer1": 0,
    }
    assert [gpu["power_limit"] for gpu in Machine(scratch / "hosts/train1/sim").snapshot()] == [560, 560]


def test_the_demo_stops_before_a_python_that_is_not_its_own(make_host, tmp_path):
    stranger = make_host("h100", "h100")
    variables = {"gpufleet_demo_dir": str(tmp_path), "ansible_python_interpreter": stranger.python}
    run = run_playbook(tmp_path, "gpufleet.nvidia.demo", variables=variables, ok=False)
    assert "does not show the simulated GPUs" in run.output
    assert stranger.writes() == []
