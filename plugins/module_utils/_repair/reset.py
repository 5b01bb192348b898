"""Resets GPUs with nvidia-smi. The caller has stopped the clients that we know, and applies the policy afterwards."""

from __future__ import annotations

import contextlib
from typing import Collection

from .._base.errors import GpuFleetError
from .._base.process import run_unchecked
from .._base.values import listed
from .._health.observations import note_reset
from .._health.xid.cleared import mark_xids
from .._nvml.gpu import discover
from .._nvml.session import NVML_ERRORS, Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._policy.reset import remember
from .._policy.settings.table import LOST_IN_RESET, PERSISTENCE_MODE
from . import holders
from .reset_rules import NoReset, Plan

RESET_SECONDS = 600


def remember_settings(nvml_options: NvmlOptions) -> None:
    """Of every GPU, since one that loses its last client also loses its settings."""

    def job(nvml: Nvml) -> None:
        for gpu in discover(nvml):
            with contextlib.suppress(*NVML_ERRORS):  # A sick GPU still gets its policy back.
                if not gpu.error:
                    remember(gpu, LOST_IN_RESET)

    with_nvml(nvml_options, job, isolate=True)


def reset(plan: Plan, nvml_options: NvmlOptions) -> None:
    """Raises NoReset, which names any holder. It kills nothing."""
    gpus = [gpu for group in plan.groups for gpu in group]
    with contextlib.suppress(GpuFleetError):  # Then nvidia-smi says whether it matters.
        with_nvml(nvml_options, lambda nvml: _end_persistence(nvml, {gpu.uuid for gpu in gpus}), isolate=True)
    others = holders.remaining({gpu.minor for gpu in gpus})
    mark_xids()
    for group in plan.groups:
        chosen = [] if plan.with_switches else ["-i", ",".join(str(gpu.uuid) for gpu in group)]
        done = run_unchecked([*plan.program, "--gpu-reset", *chosen], seconds=RESET_SECONDS)
        if done.returncode:
            said = " ".join((done.stdout + done.stderr).split())[:160] or f"status {done.returncode}"
            held = f", and {listed(others)} held the GPU" if others else ""
            raise NoReset(f"the reset failed{held} (nvidia-smi: {said})")
        note_reset()


def _end_persistence(nvml: Nvml, uuids: Collection[str | None]) -> None:
    """Persistence mode counts as a client, also without its daemon."""
    for gpu in discover(nvml):
        if gpu.uuid in uuids and not gpu.error and PERSISTENCE_MODE.read(gpu):
            PERSISTENCE_MODE.write(gpu, False)
