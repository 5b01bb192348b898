"""Drains and resumes nodes. A node that someone else took out keeps their reason, and stays out."""

from __future__ import annotations

import re
from typing import Container, Mapping, NamedTuple, Sequence

from .._base.errors import GpuFleetError
from .._base.polling import poll
from .client import NodeState, Slurm
from .conf import gres

DRAIN_SECONDS = 3600
REGISTER_SECONDS = 120
MAX_REASON = 200

# The hooks' reasons have no colon here. Their drains are for faults, and no change of ours ends them.
_OURS = "gpufleet: "
# What Slurm writes, over any other reason, when a node registers with gres that it does not expect.
_MISMATCH = re.compile(r"gres/|(?i:.*\bgres\b.*(count|core|socket))")


class Problem(NamedTuple):
    """Why a node does not count as registered. A refusal is final, while the rest may pass with time."""

    text: str
    refused: bool = False


def _is_free(state: NodeState) -> bool:
    """Whether a reason of ours would replace nobody's. Slurm lifts "Not responding" by itself."""
    return not state.out_of_service or (state.reason == "Not responding" and not state.has("DRAIN", "FAIL"))


def is_ours(reason: str | None, also: Sequence[str] = ()) -> bool:
    """Slurm adds endings such as " : Not responding" or " : reboot timed out", so only the start counts."""
    return (reason or "").startswith((_OURS, *also))


def is_mismatch(reason: str | None) -> bool:
    return not is_ours(reason) and bool(_MISMATCH.match(reason or ""))


def reason_of(state: NodeState) -> str | None:
    """Why a node is out of service, or None. Slurm 24.11 shows a reason long after a resume, so ours need the drain."""
    if _is_free(state):
        return None
    stale = is_ours(state.reason) and not state.has("DRAIN")
    return state.state if stale else state.reason or state.state


def as_reason(text: str) -> str:
    """One short line that scontrol takes as it is."""
    text = " ".join(text.replace('"', "'").split())
    return text if len(text) <= MAX_REASON else text[: MAX_REASON - 3] + "..."


def drain(slurm: Slurm, name: str, reason: str, takes_over: Sequence[str] = ()) -> None:
    state = slurm.node(name)
    found = reason_of(state)
    if found is None or (is_ours(found, takes_over) and found != reason):
        slurm.update([name], State="DRAIN", Reason=reason)
    elif found == state.reason and not state.has("DRAIN", "FAIL"):
        # With ReturnToService=2, our reboot would put a node that is only DOWN back into service.
        slurm.update([name], State="DRAIN", Reason=found)


def await_idle(slurm: Slurm, name: str, seconds: float, ended: bool = False) -> list[str]:
    """The jobs that are still there after the wait."""
    jobs = poll(lambda: slurm.jobs(name, ended), lambda jobs: not jobs, seconds, longest_pause=15)
    if not slurm.node(name).out_of_service:
        raise GpuFleetError(f"Someone resumed {name} while it was draining, so jobs may start on it.")
    return jobs


def resume(slurm: Slurm, names: Sequence[str]) -> None:
    # Slurm 24.11 keeps the reason of a resumed node, and ignores an empty one. This word is what sinfo shows for none.
    slurm.update(names, State="RESUME", Reason="none")


def awaits_reboot(state: NodeState) -> bool:
    return state.has("REBOOT", "REBOOT_REQUESTED", "REBOOT_ISSUED")


def queue_reboot(slurm: Slurm, name: str) -> None:
    """Has Slurm reboot a drained node once it is idle.

    Without ASAP and nextstate, the drain outlasts the reboot, whoever's it is by then.
    """
    if not awaits_reboot(slurm.node(name)):
        slurm.run("scontrol", "reboot", name)


def _problem(state: NodeState | None, started: str, desired: str | None) -> Problem | None:
    """`started` is when the node's previous slurmd began."""
    if not state:
        return Problem("Slurm's controller does not know it")
    if not state.responding or state.started == started:
        return Problem("its slurmd did not register anew")
    if state.has("INVALID_REG"):
        return Problem(f"Slurm refused it: {state.reason}", refused=True)
    entries = gres.parse(desired)
    names = [entry.name for entry in entries]
    if gres.totals(gres.parse(state.gres), names) != gres.totals(entries, names):
        return Problem(f"it registered with Gres={state.gres or '(null)'}, not {desired}")
    return None


def await_registration(
    slurm: Slurm, desired: Mapping[str, str | None], started: Mapping[str, str], seconds: float
) -> tuple[dict[str, NodeState], dict[str, str]]:
    """The nodes' states, and the problem of each that did not register. One query serves the whole fleet."""

    def look() -> tuple[dict[str, NodeState], dict[str, Problem]]:
        try:
            states = slurm.nodes(list(desired))
        except GpuFleetError as error:
            return {}, dict.fromkeys(desired, Problem(str(error)))
        problems = {name: _problem(states.get(name), started.get(name, ""), one) for name, one in desired.items()}
        return states, {name: problem for name, problem in problems.items() if problem}

    states, problems = poll(look, lambda sight: all(problem.refused for problem in sight[1].values()), seconds)
    return states, {name: problem.text for name, problem in problems.items()}


def reasons(states: Mapping[str, NodeState], earlier: Mapping[str, str | None]) -> dict[str, str | None]:
    """Why each node is out of service, or None. Where Slurm has written over a reason, the `earlier` one counts."""
    now = {name: reason_of(state) for name, state in states.items()}
    return {name: earlier.get(name, now[name]) if is_mismatch(now[name]) else now[name] for name in now}


def settle(
    slurm: Slurm, states: Mapping[str, NodeState], before: Mapping[str, str | None], finished: Container[str]
) -> tuple[bool, list[str]]:
    """Undoes the drains that our reload caused, and the reasons that it replaced. Returns a change, and warnings."""
    back: list[str] = []
    relabel: dict[str, list[str]] = {}
    warnings = []
    for name, reason in reasons(states, before).items():
        state = states[name]
        if _is_free(state):
            continue
        if reason is None and not state.has("INVALID_REG"):
            back.append(name)
            continue
        if reason and reason != reason_of(state):
            relabel.setdefault(reason, []).append(name)
        if name in finished and not is_ours(reason):
            warnings.append(left_out(name, reason or state.reason))
    resume(slurm, back)
    for reason, names in relabel.items():
        slurm.update(names, State="DRAIN", Reason=reason)
    return bool(back or relabel), warnings


def left_out(name: str, reason: str) -> str:
    return f"{name} stays out of service, for a reason that is not ours: {reason}"
