"""What a summary says of hosts that have no policy, so that nobody takes them for configured."""

from __future__ import annotations

import difflib
import functools
from typing import Any, Mapping, Sequence

from . import summary

_VARIABLES = ("gpu_config_policy", "gpu_config_host_policy")
_GUESSES = ("gpu_policy", "gpufleet_policy", "gpu_config")


def lines(hosts: Sequence[str], hostvars: Mapping[str, Mapping[str, Any]]) -> list[str]:
    hints = {host: next(filter(None, map(_misspelling, hostvars.get(host, ()))), "") for host in hosts}
    draft = "To write a policy from what the GPUs have now, run gpufleet.nvidia.draft_policy."
    return summary.section("No policy", {host: hint or draft for host, hint in hints.items()})


@functools.lru_cache(maxsize=None)
def _misspelling(variable: str) -> str:
    if variable in _VARIABLES:
        return ""
    near = difflib.get_close_matches(variable.lower(), _VARIABLES, n=1, cutoff=0.85)
    if not near and variable.lower() not in _GUESSES:
        return ""
    return f"The variable {variable} is set, but nothing reads it. Did you mean {(near or _VARIABLES)[0]}?"
