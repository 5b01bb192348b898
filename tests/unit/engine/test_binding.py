import ast
import json
import sys

import pynvml
import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._binding import unpack
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._carrier import binding_source, in_parts, pack


def test_the_parts_are_the_unmodified_binding():
    joined = "\n".join(text for _, text in json.loads(in_parts(binding_source())))
    assert ast.dump(ast.parse(joined)) == ast.dump(ast.parse(binding_source()))


@pytest.mark.parametrize("step", [1, -1])
def test_every_name_is_defined_on_demand_in_any_order(monkeypatch, step):
    monkeypatch.setitem(sys.modules, "pynvml", pynvml)
    binding = unpack(pack(in_parts(binding_source())))
    assert "nvmlDeviceGetName" not in vars(binding)
    assert not hasattr(binding, "nvmlDeviceGetNothing")
    for name, value in list(vars(pynvml).items())[::step]:
        if name.startswith("NVML_") and isinstance(value, int):
            assert getattr(binding, name) == value
        elif not name.startswith("__"):
            assert hasattr(binding, name)


def test_the_unpacked_binding_works(make_host, monkeypatch):
    make_host("t4").activate()
    monkeypatch.setitem(sys.modules, "pynvml", pynvml)
    binding = unpack(pack(in_parts(binding_source())))
    binding.nvmlInit()
    assert binding.nvmlDeviceGetName(binding.nvmlDeviceGetHandleByIndex(0)) == "Tesla T4"
    with pytest.raises(binding.NVMLError_InvalidArgument):
        binding.nvmlDeviceGetHandleByIndex(1)
    binding.nvmlShutdown()
