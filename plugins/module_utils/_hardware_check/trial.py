"""Runs experiments on one idle GPU, and puts its settings back after each."""

from __future__ import annotations

import contextlib
from typing import Any

from .._base.errors import GpuFleetError, Unsupported
from .._nvml.gpu import Gpu
from .._nvml.mig.instances import process_names
from .._nvml.session import NVML_ERRORS
from .._policy.ceiling import load_rule, set_limit
from .._policy.holds import held
from .._policy.power_records import Request
from .._policy.settings.table import POWER_LIMIT, SETTINGS
from .experiments import DISRUPTIVE
from .verdict import SKIPPED, Check, Verdict, judge


def obstacle(gpu: Gpu) -> str | None:
    """Why nothing may be written to this GPU now."""
    if gpu.error:
        return "it is lost"
    rule = load_rule()
    if rule.applies(gpu):
        return "a power budget is in force" if rule.budget else "an emergency power cap is in force"
    if any(gpu.call_or_none("GetMigMode") or ()):
        return "MIG is on or pending"
    if process_names(gpu, gpu.handle) or any(uuid == gpu.uuid for uuid, _key in held()):
        return "a job is using it"
    return None


def trial(check: Check, gpu: Gpu) -> tuple[Verdict, list[str]]:
    """The verdict, and what could not be put back."""
    if reason := obstacle(gpu):
        return Verdict(SKIPPED, reason), []
    before = {}
    for setting in SETTINGS:
        try:
            before[setting.key] = setting.observe(gpu).pending
        except Unsupported:
            continue
        except GpuFleetError as error:
            return Verdict(SKIPPED, f"{setting.key} could not be put back, since it cannot be read: {error}"), []
    verdict = judge(check, gpu)
    return verdict, _restore(gpu, before, locks=check in DISRUPTIVE)


def _restore(gpu: Gpu, before: dict[str, Any], locks: bool) -> list[str]:
    left = []
    with contextlib.suppress(*NVML_ERRORS):
        gpu.reopen()
    for setting in SETTINGS:  # Persistence, then MIG, whose reset can wipe the rest, and then the rest.
        try:
            if setting is POWER_LIMIT and setting.key in before:
                set_limit(gpu, Request(before[setting.key]), [])  # A cap may have come meanwhile.
            elif setting.readable and setting.key in before:
                setting.ensure(gpu, before[setting.key])
            elif locks and not setting.readable:
                with contextlib.suppress(Unsupported):  # Also where we believed that the board takes no lock.
                    setting.write(gpu, before.get(setting.key))
        except GpuFleetError as error:
            wanted = setting.show(before.get(setting.key))
            left.append(f"{setting.key} of GPU {gpu.index} is not back at {wanted}: {error}")
    return left
