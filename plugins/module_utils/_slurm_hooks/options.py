"""The roles' variables, checked. A null or blank one is unset."""

from __future__ import annotations

import re
from typing import Any, Mapping

from .._errors import Invalid
from .._text import is_blank, number, shown, word
from .settings import EPILOG, HEALTH, NVGPUFREQ, PERIODIC, PROLOG, SPANK


def parse(feature: str, raw: Mapping[str, Any]) -> dict[str, Any]:
    """What is stored for a feature that is on. `points` are where it runs."""
    if feature == NVGPUFREQ:
        method = _choice("slurm_nvgpufreq_method", raw.get("method"), PROLOG, SPANK)
        return {"points": [SPANK] if method == SPANK else [PROLOG, EPILOG]}
    if feature == HEALTH:
        return {
            "points": _hooks(raw.get("hooks")),
            # Slurm kills a health check after 60 seconds.
            "timeout": _seconds("slurm_health_timeout", raw.get("timeout"), 10, 50),
            "interval": _seconds("slurm_health_interval", raw.get("interval"), 300, 65533),
            "drain_on": _choice("slurm_health_drain_on", raw.get("drain_on"), "fail", "warn"),
        }
    return {"points": []}


def _choice(name: str, raw: Any, *allowed: str) -> str:
    if not is_blank(raw) and word(raw) not in allowed:
        raise Invalid(f"{name} {shown(raw)} is not allowed. Allowed: {', '.join(allowed)}.")
    return allowed[0] if is_blank(raw) else word(raw)


def _hooks(raw: Any) -> list[str]:
    allowed = (PROLOG, EPILOG, PERIODIC)
    items = allowed if is_blank(raw) else raw if isinstance(raw, list) else re.findall(r"[^,\s]+", str(raw))
    chosen = {_choice("In slurm_health_hooks,", item, *allowed) for item in items if not is_blank(item)}
    if not chosen:
        raise Invalid(f"slurm_health_hooks is empty. Name some of {', '.join(allowed)}, or turn slurm_health off.")
    return [point for point in allowed if point in chosen]


def _seconds(name: str, raw: Any, default: int, most: int) -> int:
    seconds = default if is_blank(raw) else number(raw, "s")
    if not seconds or seconds != int(seconds) or seconds > most:
        raise Invalid(f"{name} {shown(raw)} is not allowed. Allowed: 1 to {most} whole seconds.")
    return int(seconds)
