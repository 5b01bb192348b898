"""What a user's command may not do to the state."""

from __future__ import annotations

import os
import re
from typing import Any

from .._base.errors import GpuFleetError
from .._base.values import quoted
from . import state
from .processes import printable, user_name
from .site import Quota
from .state import State


class OverQuota(GpuFleetError):
    """It may fit once the user's other work has ended."""


def _owner(environment: dict[str, Any]) -> str:
    return user_name(environment["uid"])


def own_environment(now: State, eid: str) -> dict[str, Any]:
    environment = now.environment(eid)
    if environment is None:
        raise GpuFleetError(f"The environment {printable(eid)} has ended. Run `genv deactivate`, and start anew.")
    if os.getuid() not in (0, environment["uid"]):
        raise GpuFleetError(f"The environment {printable(eid)} belongs to {_owner(environment)}.")
    return environment


def check_quota(now: State, uid: int, wanted: list[int], quota: Quota) -> None:
    user, held = user_name(uid), now.attached_by(uid)
    most, more = quota.of(user), set(wanted) - set(held)
    if most is not None and more and len(held) + len(more) > most:
        holds = f"has GPUs {', '.join(map(str, held))}" if held else "has none"
        text = f"{user} may attach {most} GPUs, {holds}, and asks for {len(more)} more. Nothing was attached."
        raise (OverQuota if len(wanted) <= most else GpuFleetError)(text)


def check_values(before: State, after: State) -> None:
    """genv stores any text. It then crashes on a size, for everybody, and evaluates an id as shell code."""
    for environment in after.environments:
        if environment["config"]["gpu_memory"] is not None:
            state.size(environment["config"]["gpu_memory"])
        eid = environment["eid"]
        if not before.environment(eid) and not re.fullmatch(r"[\w.:@+=,/-]+", eid):
            raise GpuFleetError(f"The id {quoted(eid)} is not allowed. Allowed: letters, digits and . : @ + = , / - _")


def check_others(before: State, after: State, uid: int) -> None:
    """Only root may touch what is another user's."""
    alive = before.alive()  # A shell may have ended while genv ran.
    for old in before.environments:
        eid, new = old["eid"], after.environment(old["eid"])
        if uid in (0, old["uid"]) or not alive.environment(eid):
            continue
        if new is not None and any(set(new[key]) - set(old[key]) for key in ("pids", "kernel_ids")):
            raise GpuFleetError(f"The id {printable(eid)} is that of an environment of {_owner(old)}. Choose another.")
        if new is None or new["config"] != old["config"] or after.attached(eid) != before.attached(eid):
            raise GpuFleetError(
                f"That would change the environment {printable(eid)} of {_owner(old)}, which only root may do."
                " Nothing was changed."
            )


def newly_attached(before: State, after: State) -> dict[str, list[int]]:
    """The GPUs that each environment has gained."""
    gained: dict[str, list[int]] = {}
    for index, attachment in after.attachments():
        if index not in before.attached(attachment["eid"]):
            gained.setdefault(attachment["eid"], []).append(index)
    return gained
