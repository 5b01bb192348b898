"""The hooks' few calls to Slurm's controller, each under a short time limit."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, NamedTuple

from .._base import maintenance_record
from .._base.errors import Busy, FileError, GpuFleetError
from .._base.values import quoted
from .._slurm.client import Slurm
from .._slurm.node_state import as_reason
from . import settings
from .log import Log

SECONDS = 15
# From this release an ordinary job also shows OverSubscribe=NO.
EXCLUSIVE_STANDS_ALONE = (26, 5)

# No field here holds text of the user's choosing, as a job's name and comment do. What the job was granted does not
# tell either, since an exclusive job is granted every gres.
_FIELDS = ("JobID", "OverSubscribe", "tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket")
_ASKS = re.compile(r"(?:gres[:/])?nvgpufreq(?:[:=]0*[1-9][0-9]*)?")


class Request(NamedTuple):
    job: str
    asked: bool
    oversubscribe: str


def _slurm() -> Slurm:
    stored: dict[str, Any] = {}
    with contextlib.suppress(FileError):  # Damaged settings must not keep a node from being drained.
        stored = settings.load()
    return Slurm(os.environ.get("SLURM_CONF") or stored.get("conf") or "", stored.get("prefix"), SECONDS)


def request(job: str) -> Request:
    layout = ",".join(f"{field}:|" for field in _FIELDS)
    output = _slurm().run("squeue", "--noheader", "--all", "--states=all", f"--jobs={job}", f"--Format={layout}")
    # The id of an array or a heterogeneous job also brings up its siblings.
    rows = [row for row in (line.strip().split("|") for line in output.splitlines()) if row[0] == job]
    if len(rows) != 1 or len(rows[0]) != len(_FIELDS) + 1:
        raise GpuFleetError(f"squeue gave no single record of the job, but {quoted(output)}.")
    requested = ",".join(rows[0][2:]).split(",")
    return Request(job, any(_ASKS.fullmatch(gres) for gres in requested), rows[0][1])


def why_shared(job: Request) -> str | None:
    """What shows that the job does not have the node to itself, or None if it has."""
    exclusive = os.environ.get("SLURM_JOB_EXCLUSIVE")
    # TOPO hides whether the job has whole nodes as well.
    if exclusive == "TOPO" and job.oversubscribe == "NO" and _holds_the_node(job.job):
        return None
    if exclusive is not None:
        return None if exclusive == "NODE" else f"Exclusive={exclusive}"
    if job.oversubscribe != "NO":
        return f"OverSubscribe={job.oversubscribe}"
    version = re.search(r"([0-9]+)\.([0-9]+)", _slurm().run("squeue", "--version"))
    if not version or (int(version[1]), int(version[2])) >= EXCLUSIVE_STANDS_ALONE:
        return "Slurm did not set SLURM_JOB_EXCLUSIVE"
    return None


def _holds_the_node(job: str) -> bool:
    """Whether every CPU is allocated, with no other job on the node before or after that was read."""
    slurm, name = _slurm(), os.environ.get("SLURMD_NODENAME", "")

    def is_alone() -> bool:
        return slurm.run("squeue", "--noheader", "--all", f"--nodelist={name}", "--format=%A").split() == [job]

    if not is_alone():
        return False
    cpus = re.search(r"(?m)^ +CPUAlloc=([0-9]+) CPUEfctv=([0-9]+)", slurm.run("scontrol", "-a", "show", "node", name))
    return bool(cpus and int(cpus[1]) >= int(cpus[2]) > 0) and is_alone()


def drain(reason: str, log: Log) -> bool:
    """Takes this node out of service, and says whether it now is. A reason that it already has stays."""
    name = os.environ.get("SLURMD_NODENAME")
    reason = as_reason(reason)
    try:
        maintenance_record.add_fault(reason)
    except (Busy, FileError) as error:
        log.error(f"Cannot add the fault to the record of maintenance: {error}")
    try:
        if not name:
            raise GpuFleetError("SLURMD_NODENAME is not set, so slurmd is not the caller.")
        state = _slurm().nodes([name]).get(name)
        # A node that is only DOWN can return to service by itself.
        if state and state.has("DRAIN", "FAIL"):
            log.info(f"The node is drained already, with the reason: {state.reason}")
        else:
            _slurm().run("scontrol", "update", f"NodeName={name}", "State=DRAIN", f"Reason={reason}")
            log.error(f"Drained the node, with the reason: {reason}")
    except GpuFleetError as error:
        log.error(f"Cannot drain the node: {error}")
        return False
    return True
