"""The layers of docs/architecture.md: a package imports only from lower ones."""

import ast
import importlib.util

import pytest

from support import ROOT

PLUGINS = ROOT / "plugins"
PREFIX = "ansible_collections.gpufleet.nvidia.plugins"
LAYERS = [
    ["module_utils._base"],
    ["module_utils._nvml", "module_utils._packages", "module_utils._slurm"],
    ["module_utils._policy", "module_utils._topology"],
    ["module_utils._genv", "module_utils._health", "module_utils._power"],
    ["module_utils._diagnostics", "module_utils._monitor"],
    ["module_utils._repair"],
    ["module_utils._maintenance", "module_utils._job_hooks"],
    [
        "module_utils._audit",
        "module_utils._dcgm",
        "module_utils._hardware_check",
        "module_utils._node_tool",
        "module_utils._slurm_hook_setup",
        "module_utils._toolkit",
    ],
    ["module_utils._cli", "module_utils._ansible"],
    ["plugin_utils._html"],
    [
        "plugin_utils._actions",
        "plugin_utils._evidence",
        "plugin_utils._jobs",
        "plugin_utils._kubernetes",
        "plugin_utils._power",
    ],
    ["plugin_utils._acceptance", "plugin_utils._dcgm", "plugin_utils._maintenance"],
    ["plugin_utils._repair", "plugin_utils._rollout", "plugin_utils._operator", "plugin_utils._awx"],
    ["plugin_utils._audit", "plugin_utils._draft"],
]
LAYER_OF = {package: layer for layer, packages in enumerate(LAYERS) for package in packages}
SOURCES = {".".join(path.relative_to(PLUGINS).with_suffix("").parts): path for path in PLUGINS.rglob("*.py")}
UTILS = sorted(name for name in SOURCES if name.startswith(("module_utils.", "plugin_utils.")))


def package_of(name):
    return ".".join(name.split(".")[:2])


def nodes(name):
    return ast.walk(ast.parse(SOURCES[name].read_bytes()))


def imports(name):
    """Dotted names, ours without their prefix. `from a import b` gives both a and a.b."""
    found = set()
    for node in nodes(name):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = f"{PREFIX}.{name}".rpartition(".")[0]
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
            found.update([source, *(f"{source}.{alias.name}" for alias in node.names)])
    return {one.removeprefix(f"{PREFIX}.") for one in found}


IMPORTS = {name: imports(name) for name in SOURCES}


def shipped_with(name):
    """All of our files that Ansible packs with a module."""
    found, waiting = set(), [name]
    while waiting:
        new = (IMPORTS[waiting.pop()] & set(SOURCES)) - found
        found |= new
        waiting += new
    return found


def test_every_file_is_in_a_package_that_has_a_layer():
    assert [name for name in UTILS if package_of(name) not in LAYER_OF] == []


def test_a_package_imports_only_from_lower_layers():
    upward = [
        f"{name} imports {other}"
        for name in UTILS
        for other in IMPORTS[name] & set(SOURCES)
        if package_of(other) != package_of(name) and LAYER_OF[package_of(other)] >= LAYER_OF[package_of(name)]
    ]
    assert upward == []


def test_the_controller_does_not_import_the_command():
    users = [name for name in SOURCES if any(one.startswith("module_utils._cli") for one in IMPORTS[name])]
    assert {package_of(name) for name in users} == {"module_utils._cli"}


def test_only_one_package_touches_pynvml():
    def touches(node):
        is_the_binding = isinstance(node, ast.Attribute) and node.attr in ("binding", "_binding")
        return is_the_binding or (isinstance(node, ast.alias) and node.name == "pynvml")

    assert {package_of(name) for name in SOURCES if any(map(touches, nodes(name)))} == {"module_utils._nvml"}


def test_only_one_package_of_node_code_imports_ansible():
    users = [name for name in UTILS if any(one.startswith("ansible.") for one in IMPORTS[name])]
    assert {package_of(name) for name in users if name.startswith("module_utils.")} == {"module_utils._ansible"}


def test_programs_are_started_in_one_file():
    def starts_one(node):
        starters = ("Popen", "run", "call", "check_call", "check_output")
        return isinstance(node, ast.Attribute) and ast.unparse(node.value) == "subprocess" and node.attr in starters

    assert [name for name in SOURCES if any(map(starts_one, nodes(name)))] == ["module_utils._base.process"]


@pytest.mark.parametrize(
    "module", ["slurm_node_gres", "_slurm_gres_plan", "_slurm_gres_files", "_slurm_registration", "_slurm_reload"]
)
def test_a_slurm_module_ships_no_gpu_engine(module):
    shipped = shipped_with(f"modules.{module}") - {"module_utils._nvml.selector"}  # It only parses names of GPUs.
    packages = {package_of(name) for name in shipped}
    assert packages == {"module_utils._base", "module_utils._slurm", "module_utils._ansible"}


def test_the_hooks_module_ships_no_gpu_engine():
    packages = {package_of(name) for name in shipped_with("modules._slurm_hooks")}
    assert "module_utils._slurm_hook_setup" in packages
    assert not packages & {"module_utils._nvml", "module_utils._policy", "module_utils._health"}
