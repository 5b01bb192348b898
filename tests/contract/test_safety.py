"""Promises whose loss no other test would notice."""

import contextlib
import fcntl
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from contract.node import Node, module, role
from support.ansible import run_playbook
from support.operator.server import until
from support.simulator import inventory


def others_have_open(file):
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if descriptor.parts[2] != str(os.getpid()) and os.readlink(descriptor) == str(file):
                return True
    return False


def test_a_module_waits_while_another_writer_holds_the_lock(make_host, tmp_path):
    host = make_host("t4")
    plays = [{"hosts": "gpu", "gather_facts": False, "tasks": [module("power_limit", limit=65)]}]
    host.run_dir.mkdir(exist_ok=True)
    lock = host.run_dir / "lock"
    with ThreadPoolExecutor() as pool:
        with lock.open("w") as held:
            fcntl.lockf(held, fcntl.LOCK_EX)
            run = pool.submit(run_playbook, tmp_path, plays, inventory=inventory(host))
            until(lambda: run.done() or time.sleep(0.2) or others_have_open(lock), "the module to reach the lock")
            time.sleep(2)  # Time for a module that does not wait to show it.
            assert host.writes() == []
        assert run.result().tasks("changed") == ["power_limit"]
    assert host.writes()


def test_the_role_lowers_a_gpu_to_the_cap_though_the_policy_has_no_power_limit(stored):
    node = stored("policy")  # A cap of 70% is stored, and the GPUs are at their default of 500 W.
    node.play(role("gpu_config"), gpu_config_policy={"persistence_mode": True})
    assert [gpu["settings"]["power_limit"] for gpu in node.json("status", "--json")["gpus"]] == [350, 350]


def test_when_one_of_two_slurm_files_cannot_be_written_both_are_as_they_were(make_host):
    node = Node(make_host("t4"))
    # Whichever file is written second, it is the read-only one in one of the two folders.
    files, tasks = {}, []
    for fixed in ("slurm.conf", "nodes.conf"):
        folder = f"/etc/fixed-{fixed}"
        files[f"{folder}/slurm.conf"] = f"GresTypes=nic\nInclude {folder}/nodes.conf\n"
        files[f"{folder}/nodes.conf"] = "NodeName=n1 CPUs=8\n"
        for name in ("slurm.conf", "nodes.conf"):
            node.write(f"{folder}/{name}", files[f"{folder}/{name}"])
        assert node.run("mount", "-n", "--bind", "-o", "ro", f"{folder}/{fixed}", f"{folder}/{fixed}").returncode == 0
        edit = module("slurm_node_gres", path=f"{folder}/slurm.conf", nodes={"n1": "gpu:1"})
        tasks.append({**edit, "name": f"{folder}/{fixed}", "ignore_errors": True})
    run = node.play(*tasks)
    for task in tasks:
        assert task["name"] in run.result(task["name"])["msg"]
    assert {path: node.read(path) for path in files} == files
