"""One host's row of the audit: its GPUs, their drift and their health, read in one NVML session."""

from __future__ import annotations

import contextlib
from typing import Any

from .._base.errors import FileError, GpuFleetError, Invalid
from .._base.maintenance_record import out_of_service
from .._base.sysfs import GPU_CLASS, has_nvidia_device
from .._base.values import is_blank
from .._genv import reservations
from .._health.options import parse_options, with_stored
from .._health.run import driver_failure, examine_session
from .._nvml.gpu import discover
from .._nvml.session import DRIVER_NOT_LOADED, LIBRARY_NOT_FOUND, DriverError, Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._policy.apply import drift
from .._policy.documents import load_apply_errors, load_policy
from .._policy.facts import gather
from .._policy.merge import merged_policy
from .._policy.parse import parse_policy
from .._policy.snapshot import stored_ceilings
from .past import past

_GPU_KEYS = ("index", "uuid", "name", "serial", "pci_bus_id", "vbios", "error", "settings")
_DRIFT_KEYS = ("changes", "reboot_required", "pending", "unsupported", "held")


def blank_row(status: str, error: str | None = None) -> dict[str, Any]:
    """A row with every key, for a host of which nothing is known yet."""
    return {
        "status": status,
        "error": error,
        "policy": None,
        "stored_policy_differs": False,
        "policy_warnings": [],
        "power_cap": None,
        "power_cap_until": None,
        "power_budget": None,
        "out_of_service": None,
        "genv": None,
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
        "repairs": [],
        "failed_boards": [],
        "health": {"status": "unknown", "findings": [], "not_checked": []},
    }


def audit(
    nvml_options: NvmlOptions, policy: Any, expected_gpus: Any, health: Any, host_policy: Any = None
) -> dict[str, Any]:
    """`row` is the host's part of the report, and `cards` are the UUIDs, serials and models that its overrides name."""
    row = {**blank_row("ok"), "out_of_service": out_of_service(), "genv": reservations.overview(), **past()}
    try:
        policy = merged_policy(policy, host_policy)
    except Invalid as error:  # The rest of the row goes by the group's policy.
        row["error"] = str(error)
    policy = None if is_blank(policy) else policy or None
    stored = options = None
    # drift() reports a damaged policy, cap or budget.
    with contextlib.suppress(FileError):
        stored = load_policy()
    row.update(stored_ceilings())
    row["policy"] = "inventory" if policy is not None else "stored" if stored else None
    row["stored_policy_differs"] = _differ(policy, stored)
    try:
        options, row["expected_gpus"] = _health_options(health, expected_gpus)
        row["unattended_misses"] = load_apply_errors()
    except GpuFleetError as error:
        row["error"] = f"Health was not checked: {error}"
    try:
        row.update(with_nvml(nvml_options, lambda nvml: _read(nvml, policy, options), isolate=True))
    except GpuFleetError as error:
        if not _rightly_without_gpus(error, row):
            row["error"] = str(error)
            row["health"] = row["health"] if options is None else driver_failure(error, options, remember=False)
    is_unfit = row["health"]["status"] == "fail" or any(gpu["error"] for gpu in row["gpus"])
    if row["error"] or row["misses"] or is_unfit or (row["genv"] and row["genv"]["problems"]):
        row["status"] = "error"
    elif row["changes"] or row["reboot_required"]:
        row["status"] = "drift"
    row["policy_warnings"] = _warnings(policy or stored)
    return {"row": row, "cards": _named_cards(policy or stored)}


def _read(nvml: Nvml, policy: Any, options: dict[str, Any] | None) -> dict[str, Any]:
    facts = gather(nvml, discover(nvml))
    differences = drift(nvml, policy)
    found: dict[str, Any] = {key: value for key, value in differences.items() if key in _DRIFT_KEYS}
    found["misses"] = differences["errors"]
    found["driver_version"] = facts["driver_version"]
    found["gpus"] = [{key: value for key, value in gpu.items() if key in _GPU_KEYS} for gpu in facts["gpus"]]
    try:
        if options is not None:
            found["health"] = examine_session(nvml, options, remember=False)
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
    return row["policy"] is None and not has_nvidia_device(GPU_CLASS)


def _differ(policy: Any, stored: Any) -> bool:
    try:
        return bool(policy and stored) and parse_policy(policy) != parse_policy(stored)
    except Invalid:
        return True


def _warnings(policy: Any) -> list[str]:
    try:
        return list(parse_policy(policy).warnings) if policy else []
    except Invalid:
        return []


def _named_cards(policy: Any) -> list[str]:
    try:
        overrides = parse_policy(policy).overrides if policy else []
    except Invalid:
        return []
    terms = [term for rule in overrides for term in rule.selector]
    uuids = {"GPU" + term.value[3:] for term in terms if term.field == "uuid"}
    models = {term.text for term in terms if term.field == "name"}
    return sorted(uuids | models | {f"serial:{term.value}" for term in terms if term.field == "serial"})
