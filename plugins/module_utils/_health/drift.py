"""The drift check: the GPUs against the stored policy and power cap, and what the last unattended run missed."""

from __future__ import annotations

from typing import Any

from .._gpu import Gpu
from .._nvml import NO_PERMISSION, Nvml
from .._store import POLICY, POWER_CAP, load_misses
from .verdict import NONE, REBOOT, WARN, Problem, Verdict


def check_drift(verdict: Verdict, nvml: Nvml, selected: list[Gpu]) -> None:
    # The check `lost` speaks for a lost GPU.
    by_index = {gpu.index: gpu for gpu in selected if not gpu.error}
    misses = [(miss, "the last unattended run missed this: ") for miss in load_misses()]
    if POLICY.path.exists() or POWER_CAP.path.exists():
        # Only a node with a policy pays for these imports.
        from .._engine import drift
        from .._report import notation

        found = drift(nvml)
        waiting = {(row["index"], row["setting"]) for row in found["pending"]}
        for change in (change for change in found["changes"] if change["index"] in by_index):
            text = f"{change['setting']} is {notation(change['before'])}, and should be {notation(change['after'])}."
            remedy = REBOOT if (change["index"], change["setting"]) in waiting else NONE
            verdict.find("drift", by_index[change["index"]], Problem(WARN, remedy, text))
        live = {miss["message"] for miss in found["misses"]}
        misses = [(miss, "") for miss in found["misses"]] + [row for row in misses if row[0]["message"] not in live]
    elif not misses:
        verdict.leave_out("drift", None, "no policy is stored on this node")
    for miss, lead in misses:
        if miss["index"] is None or miss["index"] in by_index:
            _report_miss(verdict, by_index.get(miss["index"]), miss, lead)


def _report_miss(verdict: Verdict, gpu: Gpu | None, miss: dict[str, Any], lead: str) -> None:
    text = miss["message"].replace(f"{gpu.label}: ", "", 1) if gpu else miss["message"]
    if not lead and f"(NVML error {NO_PERMISSION})" in text:
        verdict.leave_out("drift", gpu, text)
    else:
        verdict.find("drift", gpu, Problem(WARN, NONE, (lead if gpu else lead.capitalize()) + text))
