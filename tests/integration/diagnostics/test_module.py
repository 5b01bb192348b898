"""gpu_diagnostics through ansible-playbook, on the oldest controller and a node with Python 3.8 and no pynvml."""

from support.ansible import OLDEST, run_playbook
from support.simulator import inventory


def task(name, options, **keywords):
    return {"name": name, "gpufleet.nvidia.gpu_diagnostics": options, **keywords}


def test_a_fault_is_a_result_and_then_a_health_finding(make_host, tmp_path):
    host = make_host("a100", "a100", python=OLDEST.node_python)
    host.fault("wrong_math", gpu=1)
    tasks = [
        task("check", {"level": "long"}, check_mode=True),
        task("typo", {"level": "medum"}, ignore_errors=True),
        task("medium", {"level": "medium", "floors": {"pcie": 20}}, **{"async": 900, "poll": 1}),
        {"name": "health", "gpufleet.nvidia.gpu_health_info": None},
    ]
    play = {"hosts": "gpu", "gather_facts": False, "vars": {"ansible_async_dir": str(tmp_path)}, "tasks": tasks}
    run = run_playbook(tmp_path, [play], inventory=inventory(host), stack=OLDEST)
    assert {result["status"] for result in run.result("check")["results"]} == {"not_run"}
    assert "Did you mean medium?" in run.result("typo")["msg"]
    medium = run.result("medium")
    assert medium["status"] == "fail"
    assert medium["changed"] is False
    assert [(finding["check"], finding["index"]) for finding in medium["findings"]] == [("compute", 1)]
    assert [result["floor"] for result in medium["results"] if result["test"] == "pcie"] == [20, 20]
    assert [(finding["check"], finding["index"]) for finding in run.result("health")["findings"]] == [
        ("diagnostics", 1)
    ]
