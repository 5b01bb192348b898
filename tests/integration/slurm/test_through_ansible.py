"""The module, the filter and the guide's inventories, under real ansible-playbook."""

import re

import pytest
import yaml

from support import ROOT
from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_the_module_and_the_filter(stack, make_host, tmp_path):
    host = make_host("t4", "t4", python=stack.node_python)
    path = tmp_path / "slurm.conf"
    path.write_bytes(b"NodeName=n[1-2] Gres=nic:1 # ib\r\n")
    edit = {"gpufleet.nvidia.slurm_node_gres": {"path": str(path), "nodes": {"n[1-2]": "gpu:t4:2"}}}
    unknown = {"gpufleet.nvidia.slurm_node_gres": {"path": str(path), "nodes": {"n3": "gpu:1"}}}
    text = "{{ ansible_facts.gpufleet | gpufleet.nvidia.gres_conf(types={'*T4': 't4'}, cores=false, links=false) }}"
    tasks = [
        {"name": "check", **edit, "check_mode": True, "diff": True},
        {"name": "apply", **edit},
        {"name": "again", **edit},
        {"name": "unknown", **unknown, "ignore_errors": True},
        {"gpufleet.nvidia.gpu_facts": {}},
        {"name": "filter", "ansible.builtin.debug": {"msg": text}},
    ]
    play = [{"hosts": "gpu", "gather_facts": False, "tasks": tasks}]
    run = run_playbook(tmp_path, play, inventory=inventory(host), stack=stack)

    assert run.tasks("changed") == ["check", "apply"]
    assert "gpu:t4:2" in run.result("check")["diff"][0]["after"]
    assert path.read_bytes() == b"NodeName=n[1-2] Gres=nic:1,gpu:t4:2 # ib\r\nGresTypes=gpu\r\n"
    assert [str(backup) for backup in tmp_path.glob("slurm.conf.*~")] == run.result("apply")["backup_files"]
    assert "defines the node 'n3'" in run.result("unknown")["msg"]
    files = "".join(f"Name=gpu Type=t4 File=/dev/nvidia{minor}\n" for minor in host.column("minor"))
    assert run.result("filter")["msg"] == files


def test_the_guides_inventories_set_only_real_variables():
    blocks = map(yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/slurm.md").read_text()))
    used = {name for block in blocks if isinstance(block, dict) for name in block["gpu"]["vars"]}
    known = {"gpufleet_expected_gpus"}
    for role in ("slurm_gres", "gpu_config"):
        specs = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())
        known.update(specs["argument_specs"]["main"]["options"])
    assert len(used) > 5
    assert used <= known


def test_the_role_asks_for_a_controller(make_host, tmp_path):
    play = [{"hosts": "gpu", "gather_facts": False, "roles": ["gpufleet.nvidia.slurm_gres"]}]
    run = run_playbook(tmp_path, play, inventory=inventory(make_host("t4")), ok=False)
    assert "inventory group slurm_controller" in run.result("Require a controller")["msg"]
