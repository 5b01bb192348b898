import ast
import json
import sys

import pynvml
import pytest
from ansible import constants

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.payload import unpack
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.binding import binding_from_payload
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.binding import binding_payload
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.payload import binding_source


@pytest.fixture
def binding(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", pynvml)
    return binding_from_payload(binding_payload())


def test_the_statements_are_the_unmodified_binding():
    joined = "\n".join(text for _, text in json.loads(unpack(binding_payload())))
    assert ast.dump(ast.parse(joined)) == ast.dump(ast.parse(binding_source()))


@pytest.mark.parametrize("step", [1, -1])
def test_every_name_is_defined_on_demand_in_any_order(binding, step):
    assert "nvmlDeviceGetName" not in vars(binding)
    assert not hasattr(binding, "nvmlDeviceGetNothing")
    for name, value in list(vars(pynvml).items())[::step]:
        if name.startswith("NVML_") and isinstance(value, int):
            assert getattr(binding, name) == value
        elif not name.startswith("__"):
            assert hasattr(binding, name)


def test_the_binding_reads_a_gpu_and_raises_its_own_errors(make_host, binding):
    make_host("t4").activate()
    binding.nvmlInit()
    assert binding.nvmlDeviceGetName(binding.nvmlDeviceGetHandleByIndex(0)) == "Tesla T4"
    with pytest.raises(binding.NVMLError_InvalidArgument):
        binding.nvmlDeviceGetHandleByIndex(1)
    binding.nvmlShutdown()


def test_pynvml_is_split_once_for_a_run(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    in_a_new_process = binding_payload.__wrapped__
    first = in_a_new_process()
    with monkeypatch.context() as patch:  # pytest needs ast.parse to report a failure.
        patch.delattr(ast, "parse")
        second = in_a_new_process()
    assert first == second


def test_a_process_reads_the_payload_once():
    assert binding_payload() is binding_payload()
