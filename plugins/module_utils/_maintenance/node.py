"""The steps that a node does by itself."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Callable, Mapping, NamedTuple

from .._base import maintenance_record as records
from .._base.errors import GpuFleetError
from .._base.maintenance_record import DEVICES, Record
from .._base.paths import boot_id
from .._health.options import with_stored
from .._nvml.session import NvmlOptions
from .._nvml.worker import wait_for_driver
from .._policy.boot_units import RESUME_UNIT
from .._policy.cdi import refresh_cdi
from .._policy.converge import Desired, converge
from .._policy.settings.table import MIG
from .._policy.stored import Applied, apply_and_store, wanted_policy
from . import clients, repair, steps, verify
from .scheduler import KUBERNETES, SCHEDULER_STEPS, SLURM, Job, NoScheduler, Scheduler, ask
from .slurm import SlurmOptions, SlurmScheduler
from .steps import Outcome

if TYPE_CHECKING:
    from .._policy.types import ChangeRow


class Settings(NamedTuple):
    """How the steps are done, as the controller has read it from the host's variables."""

    desired: Desired
    slurm: SlurmOptions
    # Slurm's jobs count also for a run that may not drain.
    is_slurm_node: bool = False
    # The run may not wait for jobs, so it leaves a node alone that has any.
    only_idle: bool = False
    # What to verify, or empty for a node that is to offer no GPUs.
    verify: str = verify.HEALTH
    health: Mapping[str, Any] = {}
    driver_wait: int = 120
    # The options of the owner's own steps.
    work: Mapping[str, Any] = {}

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "desired": self.desired.to_json(), "slurm": self.slurm._asdict()}

    @classmethod
    def from_json(cls, parts: Mapping[str, Any]) -> Settings:
        return cls(**{**parts, "desired": Desired.from_json(parts["desired"]), "slurm": SlurmOptions(**parts["slurm"])})


class Node:
    """It gathers what its steps have to report."""

    def __init__(self, settings: Settings, nvml_options: NvmlOptions, wait_seconds: float = 0) -> None:
        self.settings = settings
        self.nvml_options = nvml_options
        self.wait_seconds = wait_seconds
        self.changes: list[ChangeRow] = []
        self.reboot_required: bool | None = None
        self.jobs: list[Job] | None = None
        self.reboot_cancelled = False
        self.warnings: list[str] = []
        self.reports: dict[str, Any] = {}
        self._own_steps: dict[str, Callable[[Record], Outcome]] = {
            **{name: functools.partial(step, self) for name, step in repair.STEPS.items()},
            steps.APPLY_POLICY: self._apply_policy,
            steps.STOP_CLIENTS: self._stop_clients,
            steps.START_CLIENTS: self._start_clients,
            steps.QUEUE_REBOOT: self._queue_reboot,
            steps.RESTORE: self._restore,
            steps.VERIFY: self._verify,
        }

    def can_do(self, step: str, record: Record) -> bool:
        if step in SCHEDULER_STEPS:
            # Kubernetes is reached from the controller, and Slurm's gres take a role.
            return record.scheduler != KUBERNETES and (record.scheduler, step) != (SLURM, steps.REFRESH_DEVICES)
        return step in self._own_steps

    def do(self, step: str, record: Record) -> Outcome:
        try:
            if step in self._own_steps:
                return self._own_steps[step](record)
            answer = ask(self._scheduler(record), step, record, self.wait_seconds)
        except GpuFleetError as error:
            # Nothing has taken such a host out of service, so there is nothing to keep it out of.
            untouched = step == steps.APPLY_POLICY and error.unchanged and steps.is_untouched(record)
            # "Nothing was changed" is not true of a node that stays out.
            return Outcome(step, failure=str(error) if untouched else error.message, in_service=untouched)
        if step == steps.WAIT:
            self.jobs = answer.jobs
        self.warnings += answer.warnings
        return answer.outcome

    def slurm(self, record: Record | None = None) -> SlurmScheduler:
        return SlurmScheduler(self.settings.slurm, record)

    def check_mig(self) -> None:
        SlurmScheduler(self.settings.slurm, policy=wanted_policy(self.settings.desired.apply)).check_mig()

    def check_stored(self) -> None:
        """Raises for a stored file that would stop the return."""
        wanted_policy(self.settings.desired.apply)
        with_stored(self.settings.health)

    def resumes_at_boot(self) -> bool:
        return self.settings.desired.command is not None or RESUME_UNIT.exists()

    def _scheduler(self, record: Record) -> Scheduler:
        return self.slurm(record) if record.scheduler == SLURM else NoScheduler()

    def _apply_policy(self, record: Record) -> Outcome:
        desired = self.settings.desired
        emptied = steps.WAIT in record.done
        options = desired.apply._replace(emptied=emptied, reboot_ok=desired.apply.reboot_ok and emptied)
        converged = converge(desired._replace(apply=options), self.nvml_options, check=False)
        applied = converged.applied
        self._note(applied)
        if converged.needs_command and steps.INSTALL in record.done:
            raise GpuFleetError("The gpufleet command changed again after it was installed. Is another run at work?")
        if converged.needs_command:
            return Outcome(steps.APPLY_POLICY, then=(steps.INSTALL, steps.APPLY_POLICY))
        return Outcome(steps.APPLY_POLICY, then=(steps.REBOOT,) if applied.reboot else ())

    def _restore(self, record: Record) -> Outcome:
        rebooted = record.boot_id not in ("", boot_id())
        wait_for_driver(self.nvml_options, self.settings.driver_wait if rebooted else 0)
        options = self.settings.desired.apply._replace(
            emptied=steps.WAIT in record.done, reboot_ok=False, rebooted=rebooted
        )
        try:
            applied = apply_and_store(options, self.nvml_options, check=False)
        except GpuFleetError as error:
            if not error.result.get("lost"):
                raise
            # Health names the card as a repair needs it, where the policy would only advise to skip it.
            why = verify.why_unfit(self.nvml_options, verify.HEALTH, dict(self.settings.health), 0, check=False)
            raise GpuFleetError(why or error.message) from error
        self._note(applied)
        if applied.futile_reboot:
            raise GpuFleetError(applied.futile_reboot)
        pending = [str(row["index"]) for row in applied.report["pending"] if row["setting"] == MIG.name]
        if pending and record.scheduler in (SLURM, KUBERNETES):
            raise GpuFleetError(
                f"The MIG mode of GPU {', '.join(pending)} is pending, since a client holds the GPU. It takes a "
                "reboot, for which configure needs gpufleet_reboot_ok."
            )
        repartitioned = any(change["setting"] == MIG.name for change in applied.report["changes"])
        if repartitioned or DEVICES in record.stale:
            refresh_cdi()
        return Outcome(steps.RESTORE, stale=(DEVICES,) if repartitioned else ())

    def _note(self, applied: Applied) -> None:
        if applied.disruptive:
            raise GpuFleetError("The MIG layout is not the policy's. Run configure with gpufleet_drain_ok.")
        self.changes += applied.report["changes"]
        self.warnings += applied.report["warnings"]
        self.reboot_required = applied.report["reboot_required"]

    def _stop_clients(self, record: Record) -> Outcome:
        units = tuple(dict.fromkeys((*record.stopped_units, *clients.running())))
        with records.lock():
            records.save((records.load() or record)._replace(stopped_units=units))
        clients.stop(units)
        return Outcome(steps.STOP_CLIENTS)

    def _start_clients(self, record: Record) -> Outcome:
        clients.start(record.stopped_units)
        return Outcome(steps.START_CLIENTS)

    def _queue_reboot(self, record: Record) -> Outcome:
        self.slurm(record).queue_reboot()
        return Outcome(steps.QUEUE_REBOOT)

    def _verify(self, record: Record) -> Outcome:
        return Outcome(steps.VERIFY, failure=self.why_unfit(record, check=False))

    def why_unfit(self, record: Record, check: bool) -> str:
        if record.hold:
            return record.hold
        if record.faults:
            return f"{record.faults[0]} (found by a hook while the node was drained)"
        if not self.settings.verify:
            return ""
        # The work was called off before it began, and GPUs that have jobs cannot be loaded.
        level = verify.HEALTH if record.never_emptied else self.settings.verify
        return verify.why_unfit(self.nvml_options, level, dict(self.settings.health), record.gpu_count, check)
