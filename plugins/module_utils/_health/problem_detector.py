"""Health as a plugin of node-problem-detector wants it: one line, and exit codes of its own."""

from __future__ import annotations

from typing import Any

from .._base import maintenance_record
from .._base.errors import GpuFleetError
from .._base.paths import run_dir
from .._nvml.session import NvmlOptions
from . import findings
from .run import examine

FINE, PROBLEM, UNKNOWN = range(3)
LONGEST_LINE = 200


def answer(driver: NvmlOptions, options: dict[str, Any]) -> tuple[int, str]:
    """A warning is no problem. What could not be checked is unknown."""
    if maintenance_record.clients_stopped():  # A look would hold the GPUs.
        return UNKNOWN, "The GPUs are under maintenance."
    health = None if _driver_is_away(driver) else _examine(driver, options)
    # Again, since an upgrade may have begun meanwhile.
    if health is None or _driver_is_away(driver):
        return UNKNOWN, "The GPU Operator's driver is not ready, as during its upgrade."
    if isinstance(health, GpuFleetError):
        return UNKNOWN, _line(f"The GPUs were not checked: {health}")
    failures = [one for one in health["findings"] if one["severity"] == findings.FAIL]
    if failures:
        return PROBLEM, _line(findings.headline(failures, LONGEST_LINE))
    gaps = [*findings.errors(health), *findings.starting(health)]
    if gaps:
        return UNKNOWN, _line(f"{gaps[0]['check']} was not checked: {gaps[0]['reason']}")
    return FINE, "The GPUs are fit for jobs."


def _examine(driver: NvmlOptions, options: dict[str, Any]) -> findings.Health | GpuFleetError:
    try:
        return examine(driver, options)
    except GpuFleetError as error:
        return error


def _driver_is_away(driver: NvmlOptions) -> bool:
    """The operator's driver pod makes this file once its driver works, and removes it before it stops."""
    operator = run_dir().parent / "nvidia"
    is_operators = (driver.library_path or "").startswith(str(operator / "driver"))
    return is_operators and not (operator / "validations/.driver-ctr-ready").exists()


def _line(text: str) -> str:
    return " ".join(text.split())[:LONGEST_LINE]
