"""The modules under real ansible-playbook, at both ends of the supported versions."""

import importlib
import json

import pytest
import yaml

from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory
from support.topology import matrix_text, pcie

MODULES = [
    "persistence_mode",
    "gpu_config",
    "power_limit",
    "application_clocks",
    "locked_clocks",
    "api_restriction",
    "ecc",
    "power_cap",
    "mig",
    "gpu_facts",
]
stacks = pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])


def play(*tasks, **keywords):
    return [{"hosts": "gpu", "gather_facts": False, "tasks": list(tasks), **keywords}]


def task(name, module, keywords=None, **args):
    return {"name": name, f"gpufleet.nvidia.{module}": args, **(keywords or {})}


def examples(names):
    modules = [importlib.import_module(f"ansible_collections.gpufleet.nvidia.plugins.modules.{name}") for name in names]
    return [one for module in modules for one in yaml.safe_load(module.EXAMPLES)]


def test_the_examples_of_the_info_modules_run(make_host, tmp_path):
    tasks = examples(["gpu_health_info", "gpu_history_info", "genv_info"])
    hosts = [make_host(*["l40s"] * count) for count in (8, 7)]
    plays = play(*tasks, environment={"GENV_TMPDIR": str(tmp_path / "genv")})
    run = run_playbook(tmp_path, plays, inventory=inventory(*hosts), ok=False)
    assert (run.tasks("failed", "node1"), run.tasks("failed", "node2")) == ([], ["Stop on a node that is not fit"])
    assert run.tasks("ok", "node1")[-1] == tasks[-1]["name"]


@stacks
def test_every_example_runs_and_has_its_effect(make_host, tmp_path, stack):
    host = make_host("a100", "t4", python=stack.node_python)
    (tmp_path / "topo.txt").write_text(matrix_text(2, pcie))
    run = run_playbook(tmp_path, play(*examples(MODULES)), inventory=inventory(host), stack=stack)
    assert run.tasks("ok") == [one["name"] for one in examples(["gpu_facts"])]
    assert run.result("Show their names")["msg"] == ["NVIDIA A100-SXM4-80GB", "Tesla T4"]
    assert host.column("power_limit") == [300, 63]
    assert (host.column("ecc_pending"), host.column("restrict_application_clocks")) == ([False, True], [False, False])


@stacks
@pytest.mark.parametrize("pipelining", ["true", "false"])
def test_the_binding_travels_unseen_with_async_loops_and_defaults(make_host, tmp_path, stack, pipelining):
    host = make_host("a100", "a100", "a100", python=stack.node_python)
    background = {"async": 300, "poll": 1, "vars": {"ansible_async_dir": str(tmp_path / "async")}}
    plays = play(
        task("async", "persistence_mode", background),
        task("check", "power_limit", {"check_mode": True}, limit=111),
        task("loop", "power_limit", {"loop": [0, 1]}, gpus="{{ item }}", limit="{{ 200 + item }}"),
        module_defaults={
            "group/gpufleet.nvidia.gpu": {"gpus": [0, 1], "timeout": 120},
            "gpufleet.nvidia.persistence_mode": {"enabled": "Enabled"},  # power_limit would refuse it.
        },
    )
    env = {"ANSIBLE_PIPELINING": pipelining}
    run = run_playbook(tmp_path, plays, "-vvv", "--diff", inventory=inventory(host), stack=stack, env=env)
    assert (host.column("persistence"), host.column("power_limit")) == ([True, True, False], [200, 201, 500])
    assert "-  power_limit: 500\n+  power_limit: 111\n" in run.output
    seen = run.output + json.dumps(run.events)
    assert max(map(len, seen.split())) < 2000


@stacks
def test_errors_are_messages(make_host, tmp_path, stack):
    names = ("range", "mismatch", "not_root", "hang", "not_installed")
    hosts = [make_host("t4" if name == "range" else "a100", name=name, python=stack.node_python) for name in names]
    for host in hosts[1:]:
        host.fault(host.name)
    plays = play(
        task("facts", "gpu_facts"), task("set", "gpu_config", persistence_mode=True, power_limit=300, timeout=5)
    )
    run = run_playbook(tmp_path, plays, inventory=inventory(*hosts), stack=stack, ok=False)
    said = (
        "is outside 60-70 W. Nothing was changed.",
        "Reboot the node",
        "become: true",
        "hangs",
        "Install the driver",
    )
    for name, words in zip(names, said):
        assert words in run.result("set", name)["msg"]
        assert not run.result("set", name).get("module_stderr")
    facts = run.result("facts", "not_installed")["ansible_facts"]["gpufleet"]
    assert (facts["gpus"], facts["error"][:30]) == ([], "No NVIDIA driver is installed:")
    assert all(host.column("persistence") == [False] for host in hosts)


def test_without_pynvml_on_the_controller_the_nodes_is_used_or_the_package_named(make_host, tmp_path):
    (tmp_path / "shadow/pynvml").mkdir(parents=True)  # As the unrelated PyPI project of that name has it.
    (tmp_path / "shadow/pynvml/__init__.py").touch()
    hosts = [make_host("t4", name="with"), make_host("t4", name="without", python=NEWEST.node_python)]
    plays = play(task("set", "persistence_mode", enabled=True), environment={"PYTHONPATH": ""})
    run = run_playbook(
        tmp_path, plays, inventory=inventory(*hosts), env={"PYTHONPATH": str(tmp_path / "shadow")}, ok=False
    )
    assert [host.column("persistence") for host in hosts] == [[True], [False]]
    assert "pip install nvidia-ml-py" in run.result("set", "without")["msg"]
