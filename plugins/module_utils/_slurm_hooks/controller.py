"""The hooks' few calls to Slurm's controller, each under a short time limit."""

from __future__ import annotations

import contextlib
import os
import re
from typing import NamedTuple

from .._errors import GpuFleetError
from .._program import run_program
from .._slurm.control import parse_nodes
from .._text import shown
from . import settings
from .log import Log

SECONDS = 15
MAX_REASON = 200
# From this release an ordinary job also shows OverSubscribe=NO.
EXCLUSIVE_STANDS_ALONE = (26, 5)

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# No field here holds text of the user's choosing, as a job's name and comment do. What the job was granted does not
# tell either, since an exclusive job is granted every gres.
_FIELDS = ("JobID", "OverSubscribe", "tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket")
_ASKS = re.compile(r"(?:gres[:/])?nvgpufreq(?:[:=]0*[1-9][0-9]*)?")


class Request(NamedTuple):
    asked: bool
    oversubscribe: str


def _run(*command: str) -> str:
    stored: dict[str, str] = {}
    with contextlib.suppress(GpuFleetError):  # Damaged settings must not keep a node from being drained.
        stored = settings.load()
    env = {"PATH": f"{stored['prefix']}/bin:{_PATH}" if stored.get("prefix") else _PATH}
    if "SLURM_CONF" not in os.environ and os.path.exists(stored.get("conf") or ""):
        env["SLURM_CONF"] = stored["conf"]
    return run_program(command, seconds=SECONDS, env=env)


def request(job: str) -> Request:
    layout = ",".join(f"{field}:|" for field in _FIELDS)
    output = _run("squeue", "--noheader", "--all", "--states=all", f"--jobs={job}", f"--Format={layout}")
    # The id of an array or a heterogeneous job also brings up its siblings.
    rows = [row for row in (line.strip().split("|") for line in output.splitlines()) if row[0] == job]
    if len(rows) != 1 or len(rows[0]) != len(_FIELDS) + 1:
        raise GpuFleetError(f"squeue gave no single record of the job, but {shown(output)}.")
    wishes = ",".join(rows[0][2:]).split(",")
    return Request(any(_ASKS.fullmatch(wish) for wish in wishes), rows[0][1])


def why_shared(job: Request) -> str | None:
    """What shows that the job does not have the node to itself, or None if it has."""
    exclusive = os.environ.get("SLURM_JOB_EXCLUSIVE")
    if exclusive is not None:
        return None if exclusive == "NODE" else f"Exclusive={exclusive}"
    if job.oversubscribe != "NO":
        return f"OverSubscribe={job.oversubscribe}"
    version = re.search(r"([0-9]+)\.([0-9]+)", _run("squeue", "--version"))
    if not version or (int(version[1]), int(version[2])) >= EXCLUSIVE_STANDS_ALONE:
        return "Slurm did not set SLURM_JOB_EXCLUSIVE"
    return None


def drain(reason: str, log: Log) -> bool:
    """Takes this node out of service, and says whether it now is. A reason that it already has stays."""
    name = os.environ.get("SLURMD_NODENAME")
    reason = " ".join(reason.replace('"', "'").split())
    reason = reason if len(reason) <= MAX_REASON else reason[: MAX_REASON - 3] + "..."
    try:
        if not name:
            raise GpuFleetError("SLURMD_NODENAME is not set, so slurmd is not the caller.")
        state = parse_nodes(_run("scontrol", "--all", "show", "node", name)).get(name)
        # A node that is only DOWN can return to service by itself.
        if state and state.has("DRAIN", "FAIL"):
            log.info(f"The node is drained already, with the reason: {state.reason}")
        else:
            _run("scontrol", "update", f"NodeName={name}", "State=DRAIN", f"Reason={reason}")
            log.error(f"Drained the node, with the reason: {reason}")
    except GpuFleetError as error:
        log.error(f"Cannot drain the node: {error}")
        return False
    return True
