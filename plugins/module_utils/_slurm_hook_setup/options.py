"""The roles' variables, checked. A null or blank one is unset."""

from __future__ import annotations

import re
from typing import Any, Mapping

from .._base.durations import DAY, duration
from .._base.errors import Invalid
from .._base.values import as_keyword, check_keys, is_blank, parse_choice, parse_whole_number, quoted
from .._job_hooks.clock_request import clock_range
from .._job_hooks.settings import EPILOG, HEALTH, JOB_STATS, NVGPUFREQ, PERIODIC, PROLOG, SPANK


def parse(feature: str, raw: Mapping[str, Any]) -> dict[str, Any]:
    """What is stored for a feature that is on. The key `points` has its hook types."""
    if feature == NVGPUFREQ:
        method = parse_choice(raw.get("method"), "slurm_nvgpufreq_method", (PROLOG, SPANK), PROLOG)
        return {"points": [SPANK] if method == SPANK else [PROLOG, EPILOG], **_clock_range(raw.get("clock_range"))}
    if feature == JOB_STATS:
        age = "365d" if is_blank(raw.get("max_age")) else raw["max_age"]
        return {
            "points": [PROLOG, EPILOG],
            "timeout": parse_whole_number(raw.get("timeout"), "slurm_job_stats_timeout", 1, 60, 5, unit="s"),
            "max_age": duration(age, "slurm_job_stats_max_age", DAY, 3650 * DAY, unit=DAY),
        }
    if feature == HEALTH:
        return {
            "points": _hooks(raw.get("hooks")),
            # Slurm kills a health check after 60 seconds.
            "timeout": parse_whole_number(raw.get("timeout"), "slurm_health_timeout", 1, 50, 10, unit="s"),
            "interval": parse_whole_number(raw.get("interval"), "slurm_health_interval", 1, 65533, 300, unit="s"),
            "drain_on": parse_choice(raw.get("drain_on"), "slurm_health_drain_on", ("fail", "warn"), "fail"),
            **_diagnostics(raw.get("diagnostics"), _hooks(raw.get("hooks"))),
        }
    return {"points": []}


def _is_off(raw: Any) -> bool:
    return is_blank(raw) or as_keyword(raw) in ("off", "false")


def _diagnostics(raw: Any, hook_types: list[str]) -> dict[str, dict[str, str]]:
    name = "slurm_health_diagnostics"
    if _is_off(raw):
        return {}
    if not isinstance(raw, dict):
        raise Invalid(f"{name} is {quoted(raw)}. Allowed: a mapping such as {{prolog: quick, epilog: medium}}.")
    check_keys(raw, (PROLOG, EPILOG), name)
    levels = {
        hook_type: parse_choice(level, f"{name}.{hook_type}", ("quick", "medium", "off"))
        for hook_type, level in raw.items()
        if not _is_off(level)
    }
    for hook_type in levels:
        if hook_type not in hook_types:
            raise Invalid(
                f"{name} has a level for {hook_type}, and slurm_health_hooks lacks {hook_type}. Add it there."
            )
    return {"diagnostics": levels} if levels else {}


def _clock_range(raw: Any) -> dict[str, list[int]]:
    if _is_off(raw):
        return {}
    ends = [raw.get("min"), raw.get("max")] if isinstance(raw, dict) and len(raw) == 2 else raw
    text = "-".join(map(str, ends)) if isinstance(ends, (list, tuple)) else str(raw)
    clocks = clock_range(re.sub(r"\s*[-,]\s*", "-", re.sub(r"(?i)\s*mhz", "", text.strip())))
    if clocks is None:
        raise Invalid(
            f"slurm_nvgpufreq_clock_range is {quoted(raw)}. Allowed: whole MHz with the lowest first, as 900-1410, "
            "[900, 1410] or {min: 900, max: 1410}; or off."
        )
    return {"clock_range": list(clocks)}


def _hooks(raw: Any) -> list[str]:
    allowed = (PROLOG, EPILOG, PERIODIC)
    items = allowed if is_blank(raw) else raw if isinstance(raw, list) else re.findall(r"[^,\s]+", str(raw))
    chosen = {parse_choice(item, "An item of slurm_health_hooks", allowed) for item in items if not is_blank(item)}
    if not chosen:
        raise Invalid(f"slurm_health_hooks is empty. Name some of {', '.join(allowed)}, or turn slurm_health off.")
    return [hook_type for hook_type in allowed if hook_type in chosen]
