"""The role gpu_config's first task. For a host that is as it should be, it is one remote call and the only one."""

from __future__ import annotations

from typing import Any

from ...module_utils._base import maintenance_record as records
from ...module_utils._base.errors import GpuFleetError, mark_unchanged_on_error
from ...module_utils._base.values import parse_choice
from ...module_utils._maintenance.scheduler import KUBERNETES, SLURM
from ...module_utils._policy.converge import Desired
from ...module_utils._policy.stored import sets_mig
from .._actions.binding import binding_option
from .._actions.command import send
from .._actions.host_action import ModuleFailed
from .._kubernetes.scheduler import connect, mig_owner_warnings
from . import result as results
from .driver import Flow
from .options import Host, Options
from .owners import CONFIGURE
from .result import HostResult

_NOTHING_TO_DO = {"request": None, "pending": False, "needs_drain": False, "queued_reboot": False, "idle_at": 0}
_STALE_DEVICES = {
    KUBERNETES: (
        "Without gpufleet_drain_ok, nothing restarts the device plugin after the MIG change, and Kubernetes goes on "
        "offering the old devices. Give that consent, or delete the plugin's pod afterwards."
    ),
    SLURM: (
        "Without gpufleet_drain_ok, the MIG change does not rewrite the gres, and Slurm goes on offering the old "
        "devices. Give that consent, or run the playbook slurm afterwards."
    ),
}


def configure(host: Host, plan_only: bool) -> dict[str, Any]:
    """A host's result. `request` is what the role _maintenance has left to do, if anything."""
    result = results.blank()
    try:
        return {**_NOTHING_TO_DO, **_configure(host, result, plan_only)}
    except GpuFleetError as error:
        return {**_NOTHING_TO_DO, **results.as_failure(result, error)}


def _configure(host: Host, result: HostResult, plan_only: bool) -> dict[str, Any]:
    with mark_unchanged_on_error():
        state = parse_choice(host.variable("gpu_config_state"), "gpu_config_state", ("present", "absent"), "present")
        if plan_only and state == "absent":
            return {**result, "pending": True}
        options = Options(host)
        desired = options.desired()
        desired = desired._replace(apply=desired.apply._replace(plan_only=plan_only))
        uses_operator = options.drains_with == KUBERNETES or options.operator_driver
        if uses_operator and desired.apply.policy and not desired.apply.image and sets_mig(desired.apply.policy):
            connect(host.variable, options.name).check_mig()
    result["scheduler"] = options.drains_with
    only_plans = plan_only or host.check_mode
    try:
        reply = _converge(host, options, desired, only_plans)
    except ModuleFailed as error:
        found = result["out_of_service"] = error.result.get("out_of_service")
        if not found or found["phase"] != records.QUARANTINED or error.result.get("bad_input"):
            raise
        # What is wrong with its GPUs was known before this run.
        results.conclude(result, results.QUARANTINED, results.quarantine_text(f"{found['why']} Now: {error.message}"))
        return dict(result)

    plan, found = reply["plan"], reply["out_of_service"]
    result["out_of_service"], result["warnings"] = found, reply["notes"]
    result["has_policy"] = reply["has_policy"]
    in_cluster = options.scheduler == KUBERNETES or host.variable("gpu_operator_kubeconfig")
    if reply["repartitions"] and in_cluster and not uses_operator:
        result["warnings"] += mig_owner_warnings(host.variable, options.name)
    if reply["repartitions"] and options.scheduler in _STALE_DEVICES and options.only_idle:
        result["warnings"].append(_STALE_DEVICES[options.scheduler])
    if reply["kept_off"] and not options.released:
        results.conclude(result, results.DEFERRED, f"{records.describe(found)} Its GPUs are left to that work.")
        return dict(result)
    applied = not reply["disruptive"]
    if applied:
        result["changed"], result["changes"] = reply["changed"], plan["changes"]
        result["reboot_required"] = plan["reboot_required"]
    results.conclude(result)
    shown = {key: reply[key] for key in ("diff",) if key in reply}
    if applied and not found:
        return {**result, **shown, "pending": reply["changed"]}

    request = {key: reply[key] for key in ("disruptive", "repartitions", "reboots", "sets_mig", "adopted", "plan")}
    request.update(owner=CONFIGURE, applied={"changed": reply["changed"]} if applied else None)
    if not only_plans:
        return {**result, **shown, "request": request}
    foreseen = Flow(host, options, request, result, None).foresee()
    return {**foreseen, **shown, "pending": foreseen["pending"] or (applied and reply["changed"])}


def _converge(host: Host, options: Options, desired: Desired, only_plans: bool) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        "desired": desired.to_json(),
        "library_path": options.library_path,
        "released": options.released,
    }
    if options.scheduler == SLURM and not desired.apply.image:
        arguments["slurm"] = options.slurm()._asdict()
    reply = host.call("_gpu_policy", {**arguments, **binding_option()})
    if desired.command and reply["needs_command"] and not only_plans:
        send(host.call, desired.command)
        second = host.call("_gpu_policy", {**arguments, **binding_option()})
        reply["diff"] = [*reply.get("diff", ()), *second.get("diff", ())]
    return reply
