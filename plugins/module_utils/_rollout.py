"""The gpu_config role's step on a node: apply the policy, and store it only once it has applied."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import _persistenced
from ._engine import carry_out, checked_plan, reassuring, warn_of_reverts
from ._errors import GpuFleetError, Invalid
from ._nvml import Driver, Nvml
from ._policy import parse_policy
from ._store import FUTILE_REBOOT, MAINTENANCE, MISSES, POLICY, POWER_CAP, load_policy, writer_lock
from ._text import is_blank
from ._worker import wait_for_driver, with_nvml

_NOTHING: dict[str, Any] = {"changed": False, "changes": [], "pending": [], "reboot_required": False, "waits": False}


class Step(NamedTuple):
    """`gate` is what a disruptive change needs: open (nothing), hooks (that they run first) or shut (consent)."""

    policy: Any = None
    power_limit: Any = None
    persist: bool = True
    image: bool = False
    gate: str = "open"
    reboot_ok: bool = False
    rebooted: bool = False
    wait: float = 0


def wanted_policy(step: Step) -> dict[str, Any]:
    """No policy keeps the stored one, and an empty one clears it."""
    raw = (load_policy() or {}) if is_blank(step.policy) else step.policy
    parse_policy(raw)
    if not is_blank(step.power_limit):
        raw = {**raw, "power_limit": step.power_limit}
        parse_policy(raw)
    return raw


def roll_out(step: Step, driver: Driver, check: bool) -> dict[str, Any]:
    with reassuring():
        if not is_blank(step.policy):
            wanted_policy(step)  # Bad input is the first thing to tell, before a missing driver or root.
        if step.image and not step.persist:
            raise Invalid("gpu_config_image only stores a policy, so gpu_config_persist cannot be false with it.")
        wait_for_driver(driver, step.wait)
        with writer_lock(check or step.image):
            raw = wanted_policy(step)
            result = {**_NOTHING, "warnings": []}
            if raw and not step.image:
                result = with_nvml(driver, lambda nvml: _apply(nvml, raw, step, check))
            try:
                return {**result, **_record(raw, result, step, driver, check)}
            except GpuFleetError as error:
                if result["changed"]:
                    raise GpuFleetError(f"{error} The policy was applied, but is not stored.", **result) from error
                raise


def _futile(pending: list[dict[str, Any]]) -> bool:
    """Whether a reboot has already failed to make these modes current."""
    record = FUTILE_REBOOT.load()
    return bool(pending and record and all([row["uuid"], row["setting"]] in record["pending"] for row in pending))


def _apply(nvml: Nvml, raw: dict[str, Any], step: Step, check: bool) -> dict[str, Any]:
    plan = checked_plan(nvml, raw, enforce_cap=True)
    if not step.persist:
        warn_of_reverts(plan)
    if step.gate != "open":
        foreseen = carry_out(plan, check=True)
        repartitions = any(change["setting"] == "mig" for change in foreseen["changes"])
        reboots = step.reboot_ok and foreseen["reboot_required"] and not _futile(foreseen["pending"])
        if (repartitions and (step.gate == "shut" or not check)) or (reboots and step.gate == "hooks" and not check):
            return {**foreseen, "changed": False, "waits": True}
    return {**carry_out(plan, check), "waits": False}


def _record(raw: dict[str, Any], result: dict[str, Any], step: Step, driver: Driver, check: bool) -> dict[str, Any]:
    if result["waits"]:
        # Whoever is drained from here on has to be resumed, if need be by a later run.
        MAINTENANCE.save({}, check or step.gate == "shut")
        return {"reboot": False, "unfinished": False}
    stored = step.persist and POLICY.save({"policy": raw, "library_path": driver.library_path} if raw else None, check)
    if step.persist and not step.image:
        MISSES.save(None, check)
    pending = result["pending"]
    if step.rebooted and pending:
        FUTILE_REBOOT.save({"pending": [[row["uuid"], row["setting"]] for row in pending]}, check)
    elif not pending:
        FUTILE_REBOOT.save(None, check)
    futile = _futile(pending)
    if futile:
        modes = ", ".join(f"{row['setting']} on GPU {row['index']}" for row in pending)
        message = (
            f"A reboot left {modes} pending, so the node is not rebooted for that again. A virtual machine may need "
            f"its host to reset the GPU. To allow another try, remove {FUTILE_REBOOT.path}."
        )
        if step.rebooted:
            return {"failed": True, "msg": message}
        result["warnings"].append(message)
    return {
        "changed": result["changed"] or stored,
        "reboot": bool(pending) and step.reboot_ok and step.gate != "shut" and not futile,
        "unfinished": MAINTENANCE.path.exists() and step.gate == "hooks" and not futile,
        "persistenced": _persistenced.drop_in(parse_policy(raw)),
    }


def finish_maintenance(check: bool) -> dict[str, Any]:
    return {"changed": MAINTENANCE.save(None, check)}


def forget(check: bool) -> dict[str, Any]:
    """Removes what the role stored. A power cap is not the role's, and stays."""
    stored = [document for document in (POLICY, FUTILE_REBOOT, MAINTENANCE, MISSES) if document.path.exists()]
    if stored:
        with writer_lock(check):
            for document in stored:
                document.save(None, check)
    capped = "A power cap is in force, and will no longer come back after a reboot. The power_cap playbook lifts it."
    return {"changed": bool(stored), "warnings": [capped] if POWER_CAP.path.exists() else []}
