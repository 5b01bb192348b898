"""Takes nodes out of service and back. A node that someone else took out keeps their reason, and stays out."""

from __future__ import annotations

import re
from typing import Any, Container, Mapping, Sequence

from .._errors import GpuFleetError
from . import gres
from .control import NodeState, Slurm, poll

DRAIN_SECONDS = 3600
REGISTER_SECONDS = 120
GRES_REASON = "gpufleet: gres change"
CONFIG_REASON = "gpufleet: GPU configuration"

# What Slurm writes, over any other reason, when a node registers with gres that it does not expect.
_MISMATCH = re.compile(r"gres/|(?i:.*\bgres\b.*(count|core|socket))")


def _is_free(state: NodeState) -> bool:
    """Whether a reason of ours would replace nobody's. Slurm lifts "Not responding" by itself."""
    return not state.out_of_service or (state.reason == "Not responding" and not state.has("DRAIN", "FAIL"))


def reason_of(state: NodeState) -> str | None:
    """Why a node is out of service, or None. Slurm 24.11 shows a reason long after a resume, so ours need the drain."""
    if _is_free(state):
        return None
    stale = state.reason in (GRES_REASON, CONFIG_REASON) and not state.has("DRAIN")
    return state.state if stale else state.reason or state.state


def drain(slurm: Slurm, name: str, reason: str, check: bool) -> bool:
    state = slurm.node(name)
    # A change of GPUs includes their gres, so its reason takes over.
    needed = reason_of(state) in (None, GRES_REASON) and reason_of(state) != reason
    if needed and not check:
        slurm.update([name], State="DRAIN", Reason=reason)
    return needed


def drain_if_idle(slurm: Slurm, name: str, reason: str) -> tuple[bool, list[str]]:
    """Drains a node only if it has no jobs. Returns whether it did, and the jobs."""
    jobs = slurm.jobs(name)
    if jobs or not drain(slurm, name, reason, check=False):
        return False, jobs
    jobs = slurm.jobs(name)
    if jobs:
        slurm.update([name], State="UNDRAIN")
    return not jobs, jobs


def await_idle(slurm: Slurm, name: str, seconds: float, ended: bool = False) -> list[str]:
    """The jobs that are still there after the wait."""
    jobs = poll(lambda: slurm.jobs(name, ended), lambda jobs: not jobs, seconds, longest_pause=15)
    if not slurm.node(name).out_of_service:
        raise GpuFleetError(f"Someone resumed {name} while it was draining, so jobs may start on it.")
    return jobs


def resume(slurm: Slurm, name: str, reason: str, seconds: float, check: bool) -> dict[str, Any]:
    state = poll(lambda: slurm.node(name), lambda state: state.responding, 0 if check else seconds)
    if not state.out_of_service:
        return {"changed": False}
    if reason_of(state) != reason:
        return {"changed": False, "warnings": [_left_out(name, state)]}
    if not check:
        if not state.responding or state.has("INVALID_REG"):
            raise GpuFleetError(f"{name} has not registered with Slurm ({state.state}), so it stays drained.")
        slurm.update([name], State="RESUME")
    return {"changed": True}


def _left_out(name: str, state: NodeState) -> str:
    return f"{name} stays out of service, for a reason that is not ours: {state.reason or state.state}"


def only_needs_reboot(changes: Sequence[Mapping[str, Any]]) -> bool:
    """ECC can be staged under running jobs. MIG cannot."""
    return all(change["setting"] == "ecc" for change in changes if change["disruptive"])


def check_reboot(slurm: Slurm) -> None:
    if not slurm.settings().get("RebootProgram"):
        raise GpuFleetError("slurm_gres_drain_mode: reboot_asap needs RebootProgram in slurm.conf, which has none.")


def reboot_asap(slurm: Slurm, name: str, check: bool) -> bool:
    state = slurm.node(name)
    needed = not state.has("REBOOT", "REBOOT_REQUESTED", "REBOOT_ISSUED")
    if needed and not check:
        # ASAP would replace another's reason, and end their drain after the reboot. That node gets no jobs anyway.
        ours = reason_of(state) in (None, CONFIG_REASON)
        slurm.run("scontrol", "reboot", *(("ASAP", "nextstate=RESUME", f"reason={CONFIG_REASON}") * ours), name)
    return needed


def _problem(state: NodeState | None, started: str, wish: str | None) -> str | None:
    """Why a node does not count as registered anew. `started` is when its previous slurmd began."""
    if not state:
        return "Slurm's controller does not know it"
    if not state.responding or state.started == started:
        return "its slurmd did not register anew"
    if state.has("INVALID_REG"):
        return f"Slurm refused it: {state.reason}"
    entries = gres.parse(wish)
    names = [entry.name for entry in entries]
    if gres.totals(gres.parse(state.gres), names) != gres.totals(entries, names):
        return f"it registered with Gres={state.gres or '(null)'}, not {wish}"
    return None


def await_registration(
    slurm: Slurm, wishes: Mapping[str, str | None], started: Mapping[str, str], seconds: float
) -> tuple[dict[str, NodeState], dict[str, str]]:
    """The nodes' states, and the problem of each that did not register. One query serves the whole fleet."""

    def look() -> tuple[dict[str, NodeState], dict[str, str]]:
        try:
            states = slurm.nodes(list(wishes))
        except GpuFleetError as error:
            return {}, dict.fromkeys(wishes, str(error))
        problems = {name: _problem(states.get(name), started.get(name, ""), wish) for name, wish in wishes.items()}
        return states, {name: problem for name, problem in problems.items() if problem}

    return poll(look, lambda sight: all(text.startswith("Slurm refused") for text in sight[1].values()), seconds)


def reasons(states: Mapping[str, NodeState], earlier: Mapping[str, str | None]) -> dict[str, str | None]:
    """Why each node is out of service, or None. Where Slurm has written over a reason, the `earlier` one counts."""
    now = {name: reason_of(state) for name, state in states.items()}
    return {name: earlier.get(name, now[name]) if _MISMATCH.match(now[name] or "") else now[name] for name in now}


def settle(
    slurm: Slurm, states: Mapping[str, NodeState], before: Mapping[str, str | None], finished: Container[str]
) -> tuple[bool, list[str]]:
    """Undoes drains that our reload caused, and ends our own for the `finished`. Returns a change, and warnings."""
    back: list[str] = []
    relabel: dict[str, list[str]] = {}
    warnings = []
    for name, reason in reasons(states, before).items():
        state = states[name]
        if _is_free(state):
            continue
        if not state.has("INVALID_REG") and (reason is None or (reason == GRES_REASON and name in finished)):
            back.append(name)
            continue
        if reason and reason != reason_of(state):
            relabel.setdefault(reason, []).append(name)
        if name in finished and reason != CONFIG_REASON:
            warnings.append(_left_out(name, state._replace(reason=reason or state.reason)))
    slurm.update(back, State="RESUME")
    for reason, names in relabel.items():
        slurm.update(names, State="DRAIN", Reason=reason)
    return bool(back or relabel), warnings
