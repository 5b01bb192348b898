"""Puts the stored policy's clocks back on a job's GPUs.

Slurm's own --gpu-freq resets the clocks at a step's end. A lock that is lost so cannot be read back, and no drift check
would find it.
"""

from __future__ import annotations

import contextlib
from types import SimpleNamespace
from typing import Any, Sequence

from .._base.errors import GpuFleetError, Unsupported
from .._base.locks import writer_lock
from .._nvml.gpu import Gpu
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._policy import holds
from .._policy.documents import load_policy
from .._policy.parse import Policy, parse_policy
from .._policy.settings.base import Setting
from .._policy.settings.table import BY_KEY
from . import allocation
from .log import Log
from .restoring import LOCK_WAIT

TAG = "SLURM-GPUCLOCKS"
CLOCKS = [BY_KEY[key] for key in ("application_clocks", "locked_memory_clocks", "locked_gpu_clocks")]


def stored_policy() -> Policy:
    return parse_policy(load_policy() or {})


def targets(policy: Policy, gpu: Gpu, index: int | None, settings: Sequence[Setting[Any]]) -> dict[Setting[Any], Any]:
    """What the policy wants of those settings. `index` is the GPU's outside the job's cgroup."""
    named: Any = SimpleNamespace(**{**vars(gpu), "index": index})
    rules = (policy.base, *policy.overrides)
    if index is None and any(term.field == "index" for rule in rules for term in rule.selector):
        raise GpuFleetError("the policy names GPUs by index, which cannot be told inside the job's cgroup")
    desired = policy.desired(named) if any(term.matches(named) for term in policy.base.selector) else {}
    found = {}
    for setting in (one for one in settings if one.key in desired):
        try:
            found[setting] = setting.resolve(desired[setting.key], setting.observe(gpu))
        except Unsupported:  # It cannot have been applied either.
            continue
    return found


def epilog(driver: NvmlOptions, log: Log) -> int:
    """It drains nothing."""
    try:
        if _sets_clocks(stored_policy()):
            with writer_lock(wait=LOCK_WAIT):
                for failure in with_nvml(driver, _restore, isolate=True):
                    log.error(f"Cannot restore the policy's clocks: {failure}")
    except GpuFleetError as error:
        log.error(f"Cannot restore the policy's clocks: {error}")
    return log.status


def _sets_clocks(policy: Policy) -> bool:
    return any(setting.key in rule.desired for rule in (policy.base, *policy.overrides) for setting in CLOCKS)


def _restore(nvml: Nvml) -> list[str]:
    policy, held, failures = stored_policy(), holds.held(), []
    for gpu, index, _ in allocation.own_gpus(nvml):
        free = [setting for setting in CLOCKS if (gpu.uuid, setting.key) not in held]
        try:
            if gpu.error:
                raise GpuFleetError(f"it {gpu.error}")
            for setting, value in targets(policy, gpu, index, free).items():
                with contextlib.suppress(Unsupported):  # A driver that accepts application clocks, and ignores them.
                    (setting.ensure if setting.readable else setting.set)(gpu, value)
        except GpuFleetError as error:
            failures.append(f"{gpu.label}: {error}")
    return failures
