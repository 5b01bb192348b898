"""What each owner wants of the flow. A new reason to take nodes out is one function here."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from ...module_utils._base.errors import Invalid
from ...module_utils._base.maintenance_record import CONFIG_REASON, DEVICES, GRES_REASON, MAINTAIN_REASON
from ...module_utils._base.values import is_blank
from ...module_utils._maintenance import steps
from ...module_utils._maintenance.scheduler import SLURM
from ...module_utils._repair.case import OWNER as REPAIR
from . import diagnose, repair
from .options import Host, Options
from .work import Work, emptying, new_run, site_files

CONFIGURE, GRES, MAINTAIN = "configure", "slurm", "maintain"
# The task files drain and resume of a scheduler's role, between which the site does its own work.
SITE = "the site's tasks"


def _configure(host: Host, options: Options, request: Mapping[str, Any]) -> Work:
    """The request says what the plan of the policy found."""
    todo: tuple[str, ...] = ()
    if request["disruptive"] and options.slurm_reboots and not request["repartitions"]:
        # ECC can be staged under running jobs. MIG cannot.
        before, after = ([step] if file else [] for step, file in site_files(options).items())
        todo = (steps.DRAIN, *before, steps.APPLY_POLICY, *after, steps.QUEUE_REBOOT, steps.AWAIT_REBOOT)
    elif request["disruptive"]:
        todo = (*emptying(options), steps.APPLY_POLICY)
    # The record of release 1.0.0 does not say what its run has changed.
    stale = request["repartitions"] if todo else request["sets_mig"]
    run = new_run(options, CONFIGURE, CONFIG_REASON, todo)
    run = run._replace(stale=(DEVICES,) if stale else (), awaits_reboot=request["plan"]["reboot_required"])
    run = run._replace(adopts=request["adopted"] and host.check_mode)  # Check mode has written no record.
    if todo and stale and run.scheduler == SLURM:
        _require_controllers(host)
    return Work(run, options.settings(options.desired()), site_files(options), request["reboots"])


def _require_controllers(host: Host) -> None:
    if not host.variable("slurm_gres_controllers") and not host.variable("groups").get("slurm_controller"):
        raise Invalid(
            "A MIG change rewrites Slurm's gres, which needs the hosts that run slurmctld, primary first. Put them in "
            "the inventory group slurm_controller, or list them in slurm_gres_controllers."
        )


def _maintain(host: Host, options: Options, request: Mapping[str, Any]) -> Work:
    tasks, checks = options.task_file("gpufleet_maintain_tasks"), options.task_file("gpufleet_maintain_verify_tasks")
    if not tasks:
        raise Invalid(
            "gpufleet_maintain_tasks is not set. Allowed: the full path of the task file to run on each node."
        )
    reboots = options.switch("gpufleet_maintain_reboot")
    if reboots and not options.reboot_ok:
        raise Invalid("gpufleet_maintain_reboot needs consent to reboot. Set gpufleet_reboot_ok: true.")
    todo = (
        *emptying(options),
        steps.STOP_CLIENTS,
        steps.SITE_TASKS,
        *([steps.REBOOT] if reboots else []),
        *([steps.RESTORE, steps.SITE_CHECKS] if checks else []),
    )
    name = host.variable("gpufleet_maintain_id")
    run = new_run(options, MAINTAIN, MAINTAIN_REASON, todo)
    run = run._replace(work_id=steps.UNNAMED_WORK if is_blank(name) else str(name).strip())
    files = {**site_files(options), steps.SITE_TASKS: tasks, steps.SITE_CHECKS: checks}
    return Work(run, options.settings(), files, reboots, "run the site's tasks")


def _gres(host: Host, options: Options, request: Mapping[str, Any]) -> Work:
    """The role slurm_gres works on a whole batch at once, between the parts `drain` and `resume`."""
    drains = request.get("part") == "drain"
    run = new_run(options, GRES, GRES_REASON, (steps.DRAIN, steps.WAIT, steps.HAND_OVER) if drains else ())
    run = run._replace(scheduler=SLURM, consent=True, adopts=not drains, release=run.release and not drains)
    only_idle = not request.get("consent", True)
    checks_mig = request.get("part") == "check_mig"
    settings = options.settings(options.desired() if checks_mig else None)
    settings = settings._replace(
        slurm=settings.slurm._replace(wait_for_job_purge=bool(request.get("wait_for_job_purge")), only_idle=only_idle),
        only_idle=only_idle,
        verify=settings.verify if request.get("has_gpus", True) else "",
    )
    return Work(run, settings, site_files(options))


def _site(host: Host, options: Options, request: Mapping[str, Any]) -> Work:
    """To call these task files is the consent."""
    options.is_auto, options.scheduler, options.drain_ok = False, request["scheduler"], True
    changes = (host.variable("gpu_config_plan") or {}).get("changes", ())
    repartitions = any(change["setting"] == "mig" for change in changes)
    slurm_reboots = options.slurm_reboots and not repartitions
    todo: tuple[str, ...] = ()
    if request["part"] == "drain" and not slurm_reboots:
        todo = (steps.DRAIN, steps.WAIT, steps.HAND_OVER)
    elif request["part"] == "resume" and slurm_reboots and options.switch("gpu_config_reboot_external"):
        todo = (steps.DRAIN, steps.QUEUE_REBOOT, steps.AWAIT_REBOOT)
    run = new_run(options, SITE, CONFIG_REASON, todo)
    run = run._replace(stale=(DEVICES,) if repartitions else (), adopts=request["part"] == "resume", site_tasks=False)
    run = run._replace(release=run.release and run.adopts)
    return Work(run, options.settings(), {}, told={} if run.adopts else {"slurm_reboots": slurm_reboots})


_OWNERS: dict[str, Callable[[Host, Options, Mapping[str, Any]], Work]] = {
    CONFIGURE: _configure,
    diagnose.DIAGNOSE: diagnose.work,
    GRES: _gres,
    MAINTAIN: _maintain,
    REPAIR: repair.work,
}


def work_for(host: Host, options: Options, request: Mapping[str, Any]) -> Work:
    is_sites = request["owner"] == CONFIGURE and "part" in request
    return (_site if is_sites else _OWNERS[request["owner"]])(host, options, request)
