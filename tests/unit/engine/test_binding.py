import ast
import json
import sys

import pynvml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._binding import unpack
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._carrier import binding_source, in_parts, pack


def statements(*sources):
    return {ast.dump(node) for source in sources for node in ast.parse(source).body}


def test_the_parts_are_the_unmodified_binding():
    rest, functions = json.loads(in_parts(binding_source()))
    assert len(functions) > 300
    assert statements(rest, *functions.values()) == statements(binding_source())


def test_the_unpacked_binding_has_every_name_and_works(make_host, monkeypatch):
    make_host("t4").activate()
    monkeypatch.setitem(sys.modules, "pynvml", pynvml)
    binding = unpack(pack(in_parts(binding_source())))
    assert {name for name in vars(pynvml) if not name.startswith("__")} <= vars(binding).keys()
    binding.nvmlInit()
    assert [binding.nvmlDeviceGetName(binding.nvmlDeviceGetHandleByIndex(0)) for _ in range(2)] == ["Tesla T4"] * 2
    binding.nvmlShutdown()
