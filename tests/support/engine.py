"""Shorthands for tests that call the engine in their own process."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils import _engine, _rollout
from ansible_collections.gpufleet.nvidia.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml import Driver


def apply(check=False, timeout=60, **policy):
    return _engine.apply(policy, Driver(timeout=timeout), check)


def roll_out(policy, check=False, **step):
    return _rollout.roll_out(_rollout.Step(policy, **step), Driver(), check)


def refusal(function, *args, **options):
    with pytest.raises(GpuFleetError) as caught:
        function(*args, **options)
    return caught.value


def changed(result):
    return [(change["index"], change["setting"]) for change in result["changes"]]
