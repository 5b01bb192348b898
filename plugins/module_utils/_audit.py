"""One host's row of the audit: its GPUs, their drift and their health, read in one NVML session."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

from . import _store
from ._engine import drift
from ._errors import GpuFleetError
from ._facts import gather
from ._gpu import discover
from ._health.check import driver_failure, examine_session
from ._health.options import parse_options, with_stored
from ._nvml import DRIVER_NOT_LOADED, LIBRARY_NOT_FOUND, Driver, DriverError, Nvml
from ._policy import parse_policy
from ._survey import stored_cap
from ._text import is_blank
from ._worker import with_nvml

_GPU_KEYS = ("index", "uuid", "name", "serial", "pci_bus_id", "vbios", "error", "settings")
_DRIFT_KEYS = ("changes", "reboot_required", "pending", "misses", "unsupported", "held")


def blank_row(status: str, error: str | None = None) -> dict[str, Any]:
    """A row with every key, for a host of which nothing is known yet."""
    return {
        "status": status,
        "error": error,
        "policy": None,
        "stored_policy_differs": False,
        "power_cap": None,
        "driver_version": None,
        "expected_gpus": None,
        "gpus": [],
        "changes": [],
        "reboot_required": False,
        "pending": [],
        "misses": [],
        "unattended_misses": [],
        "unsupported": [],
        "held": [],
        "health": {"status": "unknown", "findings": [], "not_checked": []},
    }


def audit(driver: Driver, policy: Any, expected_gpus: Any, health: Any) -> dict[str, Any]:
    """`row` is the host's part of the report, and `cards` are the UUIDs and serials that its overrides name."""
    policy = None if is_blank(policy) else policy or None
    row = blank_row("ok")
    stored = options = None
    # drift() reports a damaged policy or cap.
    with contextlib.suppress(GpuFleetError):
        stored = _store.load_policy()
    with contextlib.suppress(GpuFleetError):
        cap = stored_cap()
        row["power_cap"] = cap and str(cap)
    row["policy"] = "inventory" if policy is not None else "stored" if stored else None
    row["stored_policy_differs"] = _differ(policy, stored)
    try:
        options, row["expected_gpus"] = _health_options(health, expected_gpus)
        row["unattended_misses"] = _store.load_misses()
    except GpuFleetError as error:
        row["error"] = f"Health was not checked: {error}"
    try:
        row.update(with_nvml(driver, lambda nvml: _read(nvml, policy, options)))
    except GpuFleetError as error:
        if not _rightly_without_gpus(error, row):
            row["error"] = str(error)
            row["health"] = row["health"] if options is None else driver_failure(error, options)
    if row["error"] or row["misses"] or row["health"]["status"] == "fail" or any(gpu["error"] for gpu in row["gpus"]):
        row["status"] = "error"
    elif row["changes"] or row["reboot_required"]:
        row["status"] = "drift"
    return {"row": row, "cards": _named_cards(policy or stored)}


def _read(nvml: Nvml, policy: Any, options: dict[str, Any] | None) -> dict[str, Any]:
    facts = gather(nvml, discover(nvml))
    differences = drift(nvml, policy)
    found = {key: differences[key] for key in _DRIFT_KEYS}
    found["driver_version"] = facts["driver_version"]
    found["gpus"] = [{key: gpu[key] for key in _GPU_KEYS} for gpu in facts["gpus"]]
    try:
        if options is not None:
            found["health"] = examine_session(nvml, options)
    except GpuFleetError as error:
        found["error"] = f"Health was not checked: {error}"
    return found


def _health_options(health: Any, expected_gpus: Any) -> tuple[dict[str, Any], int | None]:
    """The options, and the GPU count that they and the node's stored ones come to."""
    parse_options(health)
    given = {} if is_blank(health) else {name: value for name, value in health.items() if not is_blank(value)}
    options = {"expected_gpus": expected_gpus, **given}
    combined = with_stored(options)
    # That check knows only the stored policy, and the audit makes its own comparison.
    return {**options, "skip_checks": sorted({*combined.skip_checks, "drift"})}, combined.expected_gpus


def _rightly_without_gpus(error: GpuFleetError, row: dict[str, Any]) -> bool:
    """A missing driver is no fault where nothing says that the host should have a GPU."""
    if not isinstance(error, DriverError) or error.code not in (LIBRARY_NOT_FOUND, DRIVER_NOT_LOADED):
        return False
    if row["expected_gpus"] is not None:
        return row["expected_gpus"] == 0
    return row["policy"] is None and not _gpu_on_the_bus()


def _gpu_on_the_bus() -> bool:
    for device in Path(os.environ.get("GPUFLEET_SYS_DIR") or "/sys").glob("bus/pci/devices/*"):
        with contextlib.suppress(OSError):
            vendor, kind = ((device / name).read_text().strip() for name in ("vendor", "class"))
            if vendor == "0x10de" and kind.startswith("0x03"):  # NVIDIA, display controller
                return True
    return False


def _differ(policy: Any, stored: Any) -> bool:
    try:
        return bool(policy and stored) and parse_policy(policy) != parse_policy(stored)
    except GpuFleetError:
        return True


def _named_cards(policy: Any) -> list[str]:
    try:
        overrides = parse_policy(policy).overrides if policy else []
    except GpuFleetError:
        return []
    terms = [term for rule in overrides for term in rule.selector]
    uuids = {"GPU" + term.value[3:] for term in terms if term.field == "uuid"}
    return sorted(uuids | {f"serial:{term.value}" for term in terms if term.field == "serial"})
