"""The levels of gpufleet_verify that load the GPUs."""

from __future__ import annotations

from .._diagnostics.again import rerun_failed
from .._diagnostics.request import parse_request
from .._diagnostics.results import why_not_passed
from .._diagnostics.run import diagnose
from .._nvml.session import NvmlOptions


def why_not_proved(nvml_options: NvmlOptions, level: str) -> str:
    """What has failed before comes first, since the level may lack that test or the floor that it missed."""
    earlier = rerun_failed(nvml_options)
    why = earlier and why_not_passed(earlier)
    why = why or why_not_passed(diagnose(parse_request({"level": level}), nvml_options))
    return why and f"diagnostics: {why}"
