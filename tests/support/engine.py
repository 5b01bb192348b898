"""Shorthands for tests that call the engine in their own process."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy import stored
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply as apply_policy


def apply(check=False, timeout=60, **policy):
    return apply_policy(policy, NvmlOptions(timeout=timeout), check)


def roll_out(policy, check=False, **step):
    """As the role does on a node that it has emptied."""
    return stored.apply_and_store(stored.ApplyOptions(policy, **{"emptied": True, **step}), NvmlOptions(), check).report


def refusal(function, *args, **options):
    with pytest.raises(GpuFleetError) as caught:
        function(*args, **options)
    return caught.value


def changed(result):
    return [(change["index"], change["setting"]) for change in result["changes"]]
