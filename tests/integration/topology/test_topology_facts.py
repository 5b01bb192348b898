import re

import pytest
import yaml

from support import ROOT
from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory
from support.topology import SIX


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_the_example_of_the_guide(make_host, tmp_path, stack):
    plays = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/topology.md").read_text(), re.DOTALL)[1])
    host = make_host(*["v100"] * 8, python=stack.node_python)
    host.job(0)
    shown = run_playbook(tmp_path, plays, inventory=inventory(host), stack=stack).result("Choose GPUs")["msg"]
    assert (shown["pair"], shown["plan"]) == ([1, 2], [[1, 2], [3], [3]])
    assert shown["tree"][1].startswith("|---MESH (aval: 8")


def test_topology_text(make_host, tmp_path):
    blind, bare, other, cut = (make_host(*["t4"] * count) for count in (6, 6, 2, 6))
    for gpu in range(6):
        blind.set(gpu, pcie_path=None)
    bare.fault("not_installed")
    other.set(0, pcie_path=None)
    listed = inventory(blind, bare, other, cut, text=SIX)
    listed["gpu"]["hosts"][cut.name]["text"] = SIX[:200]
    tasks = [
        {"name": "facts", "gpufleet.nvidia.gpu_facts": {"topology_text": "{{ text }}"}},
        {"name": "filter", "debug": {"msg": "{{ text | gpufleet.nvidia.topology }}"}},
    ]
    run = run_playbook(tmp_path, [{"hosts": "gpu", "gather_facts": False, "tasks": tasks}], inventory=listed, ok=False)
    parsed = run.result("filter", bare.name)["msg"]
    seen, unseen = (run.result("facts", host.name)["ansible_facts"]["gpufleet"] for host in (blind, bare))
    assert (seen["topology"]["links"], seen["topology"]["gpus"][0]["minor"]) == (parsed["links"], 3)
    assert (unseen["topology"], unseen["gpus"]) == (parsed, [])
    assert "this node has 0-1" in run.result("facts", other.name)["msg"]
    assert "unusable at line" in run.result("facts", cut.name)["msg"]
