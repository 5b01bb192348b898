"""Slurm as the flow's scheduler. It runs on the node."""

from __future__ import annotations

import time
from typing import Any, NamedTuple, Sequence

from .._base import maintenance_record as records
from .._base import systemd
from .._base.errors import GpuFleetError
from .._base.maintenance_record import CONFIG_REASON, GRES_REASON, QUARANTINE_REASON, Record
from .._base.paths import boot_id
from .._base.polling import poll
from .._slurm import node_state
from .._slurm.client import NodeState, slurmd_runs
from .._slurm.conf import gres
from .._slurm.gres import plan
from .._slurm.local_node import LocalNode
from .scheduler import Job
from .steps import AWAIT_OFFER, RESTORE, VERIFY

# A GPU server takes several minutes to boot.
SHORTEST_RESUME_TIMEOUT = 600
_NO_RESUME_UNIT = (
    "Without the boot units of gpu_config_persist, nothing verifies the node after Slurm's reboot. It stays drained "
    "until the next run."
)


class SlurmOptions(NamedTuple):
    path: str = "/etc/slurm/slurm.conf"
    prefix: str | None = None
    node: str | None = None
    guesses: Sequence[str] = ()
    configless: bool | None = None
    autodetect: str = "mig"
    register_seconds: int = node_state.REGISTER_SECONDS
    # The wait also covers ended jobs that the controller still remembers.
    wait_for_job_purge: bool = False
    # There is no consent to wait, so a job that slips in ends the drain.
    only_idle: bool = False

    def local_node(self) -> LocalNode:
        return LocalNode(self.path, self.prefix, self.node, self.guesses, self.configless)


class SlurmScheduler:
    def __init__(self, options: SlurmOptions, record: Record | None = None, policy: Any = None) -> None:
        self._options = options
        self._record = record or Record()
        self._policy = policy
        self._node = options.local_node()
        self._slurm = self._node.slurm
        self._name = self._node.name

    def jobs(self) -> list[Job]:
        now = time.time()
        return [
            {"name": f"job {job}", "ends": None if left is None else now + left, "note": "", "stays": False}
            for job, left in self._slurm.time_left(self._name).items()
        ]

    def check_mig(self) -> None:
        plan.check_mig(self._node, self._policy or {}, self._options.autodetect)

    def state(self) -> NodeState:
        return self._slurm.node(self._name)

    def has_our_drain(self) -> bool:
        return node_state.is_ours(node_state.reason_of(self.state()))

    def awaits_reboot(self) -> bool:
        return node_state.awaits_reboot(self.state())

    def drain(self, reason: str) -> None:
        node_state.drain(self._slurm, self._name, reason, self._record.takes_over)

    def wait(self, seconds: float) -> list[Job]:
        purge = self._options.wait_for_job_purge
        names = [f"job {job}" for job in node_state.await_idle(self._slurm, self._name, seconds, ended=purge)]
        running = {job["name"]: job for job in self.jobs()} if names else {}
        note = "has ended, but shards and MPS can go only when Slurm has forgotten it, after MinJobAge" if purge else ""
        return [running.get(name, {"name": name, "ends": None, "note": note, "stays": False}) for name in names]

    def give_up(self) -> bool:
        stays_out = self._record.taken_up or bool(self._record.faults) or not self._options.only_idle
        if not stays_out:
            self.resume()
        return stays_out

    def pause_clients(self) -> None:
        """slurmd opens the GPUs only while it starts."""

    def resume_clients(self) -> None:
        pass

    def refresh_devices(self) -> None:
        raise NotImplementedError("The role slurm_gres does this, since it edits the controllers' files too.")

    def check_reboot(self, resumes_at_boot: bool) -> list[str]:
        """Raises unless Slurm can reboot the node. Returns warnings."""
        settings = self._slurm.settings()
        if not settings.get("RebootProgram"):
            raise GpuFleetError(
                "slurm_gres_drain_mode: reboot_asap needs RebootProgram in slurm.conf, which has none.", unchanged=True
            )
        warnings = [] if resumes_at_boot else [_NO_RESUME_UNIT]
        seconds = settings.get("ResumeTimeout", "").partition(" ")[0]
        if seconds.isdigit() and int(seconds) < SHORTEST_RESUME_TIMEOUT:
            warnings.append(
                f"Slurm's ResumeTimeout is {seconds} seconds, and a node whose boot takes longer is set down. gpufleet "
                f"still returns it, at boot or in the next run. Set ResumeTimeout to {SHORTEST_RESUME_TIMEOUT} or more."
            )
        return warnings

    def queue_reboot(self) -> None:
        node_state.queue_reboot(self._slurm, self._name)

    def await_offer(self) -> None:
        problem = poll(self._why_not_offered, lambda problem: not problem, self._options.register_seconds)
        if problem:
            raise GpuFleetError(f"Slurm does not offer the GPUs of {self._name}: {problem}.")

    def _why_not_offered(self) -> str | None:
        if systemd.is_running() and not slurmd_runs():
            return "its slurmd is not running"
        try:
            state = self.state()
        except GpuFleetError as error:  # At boot, the network or munge may be late.
            return error.message.rstrip(".")
        if not state.responding:
            return f"it has not registered ({state.state})"
        # Until SlurmdTimeout, the controller believes in the slurmd of before the reboot.
        if self._record.boot_id not in ("", boot_id()) and state.started == self._record.slurmd_started:
            return "it has not registered since its reboot"
        if state.has("INVALID_REG"):
            return f"it refused the registration ({state.reason})"
        declared, offered = (
            sum(gres.counts(one, ["gpu"]).values()) for one in (self._node.gres, gres.parse(state.gres))
        )
        return f"it has none of the {declared} that slurm.conf declares" if declared and not offered else None

    def quarantine(self, why: str) -> None:
        state = self.state()
        if not state.out_of_service:
            raise GpuFleetError("Someone has resumed it in Slurm, so jobs may start on it.")
        # A change that failed keeps the reason that it has always had.
        is_change = self._record.reason in (CONFIG_REASON, GRES_REASON)
        keeps_reason = is_change and self._record.failed not in (RESTORE, VERIFY, AWAIT_OFFER)
        if self._is_ours(state) and not keeps_reason:
            self._slurm.update([self._name], Reason=node_state.as_reason(f"{QUARANTINE_REASON}: {why}"))

    def resume(self) -> str | None:
        state = self.state()
        if not self._is_ours(state):
            return node_state.reason_of(state)
        if state.has("REBOOT", "REBOOT_REQUESTED"):
            self._slurm.run("scontrol", "cancel_reboot", self._name)
        node_state.resume(self._slurm, [self._name])
        # A hook that ran in this very moment saw our drain, and so made none of its own.
        record = records.load()
        if record and record.faults:
            self.drain(record.faults[0])
        after = self.state()
        if after.out_of_service and self._is_ours(after):
            raise GpuFleetError(f"Slurm accepted the resume of {self._name}, but its state is {after.state}.")
        return node_state.reason_of(after)

    def _is_ours(self, state: NodeState) -> bool:
        """Slurm writes a mismatch of gres over any reason, so then it counts who had the node first."""
        reason = node_state.reason_of(state)
        return node_state.is_ours(reason) or (node_state.is_mismatch(reason) and not self._record.other_reason)
