"""A host's first task in `health`, `site`, `remove` and `slurm`: its inventory is checked, and it is called once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Collection, Mapping, Protocol, TypedDict

from ...module_utils._base.errors import Invalid, mark_unchanged_on_error
from ...module_utils._base.values import is_blank, quoted
from ...module_utils._health.options import parse_options
from .health import failing_statuses
from .outcome import Row, stopped

if TYPE_CHECKING:
    from ...module_utils._base.maintenance_record import OutOfService

ROLE_GROUPS = ("gpu_monitor", "container_toolkit", "dcgm", "genv", "gpu_operator", "slurm_node")


class Host(Protocol):
    def variable(self, name: str) -> Any: ...

    def connect(self) -> None: ...

    def health(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The result of the module gpu_health_info."""


class Examination(TypedDict, total=False):
    """`driver` and `health` are the outcomes of those steps of `site`. A host that `plans` gets its policy."""

    inventory: Row
    driver: Row
    health: Row
    plans: bool
    out_of_service: OutOfService | None


def for_health(host: Host) -> dict[str, Any]:
    failing = failing_statuses(host.variable("gpufleet_health_fail_on"))
    health = host.health(_health_options(host))
    result = {key: health[key] for key in ("status", "findings", "out_of_service")}
    result["not_checked"] = list(dict.fromkeys(row["check"] for row in health["not_checked"]))
    # One text for all hosts, which Ansible then prints once.
    return {**result, "failed": True, "msg": "Not fit. See the summary."} if health["status"] in failing else result


def for_steps(host: Host, playbook: str, targeted: bool) -> Examination:
    groups = set(host.variable("group_names"))
    try:
        with mark_unchanged_on_error():
            count = None if playbook == "slurm" else _check_inventory(host, playbook, groups)
    except Invalid as error:
        return {"inventory": stopped("failed", "inventory", error)}
    if count == 0:
        if "slurm_other" in groups:
            host.connect()
        return {"inventory": {"status": "no_gpu"}}
    if playbook != "site" or not targeted:
        host.connect()
        return {}
    health = host.health(_health_options(host))
    has_policy = host.variable("gpu_config_policy") or host.variable("gpu_config_host_policy")
    needs_gpu = bool(count or has_policy or groups & {"gpu", *ROLE_GROUPS})
    # A node that we have out has to reach the flow, which decides whether it stays out.
    driver = {} if health["out_of_service"] else _driver(health, needs_gpu, groups)
    severities = {"fail", *failing_statuses(host.variable("gpufleet_health_fail_on"))}
    verdict: Row = {"health": health["status"]}
    if problems := _findings(health, severities):
        verdict.update(stopped("failed", "health", problems))
    return {"driver": driver, "health": verdict, "plans": not driver, "out_of_service": health["out_of_service"]}


def _health_options(host: Host) -> dict[str, Any]:
    given = host.variable("gpufleet_health")
    if not is_blank(given) and not isinstance(given, dict):
        raise Invalid(f"gpufleet_health is {quoted(given)}. Allowed: a mapping of gpu_health_info's options.")
    return {
        "expected_gpus": host.variable("gpufleet_expected_gpus"),
        "library_path": host.variable("gpu_config_library_path") or None,
        "timeout": host.variable("gpufleet_health_timeout"),
        **(given or {}),
    }


def _check_inventory(host: Host, playbook: str, groups: set[str]) -> int | None:
    """Gives the number of GPUs that the host should have."""
    count = parse_options({"expected_gpus": host.variable("gpufleet_expected_gpus")}).expected_gpus
    controllers = host.variable("slurm_gres_controllers")
    if groups & {"slurm_node", "slurm_other"} and not (controllers or host.variable("groups").get("slurm_controller")):
        raise Invalid("Slurm's controllers are not known. Put them in the group slurm_controller, primary first.")
    if playbook == "site":
        parse_options(host.variable("gpufleet_health"))
        failing_statuses(host.variable("gpufleet_health_fail_on"))
        schedulers = sorted(groups & {"genv", "gpu_operator", "slurm_node"})
        if len(schedulers) > 1:
            found = " and ".join(schedulers)
            raise Invalid(f"The host is in the groups {found}, which would each hand out its GPUs. Keep one.")
    return count


def _findings(health: Mapping[str, Any], severities: Collection[str], checks: Collection[str] | None = None) -> str:
    found = [one for one in health["findings"] if one["severity"] in severities]
    return " ".join(one["message"] for one in found if checks is None or one["check"] in checks)


def _driver(health: Mapping[str, Any], needs_gpu: bool, groups: set[str]) -> Row:
    no_driver = _findings(health, ["fail"], ["driver"])
    too_few = _findings(health, ["fail"], ["gpu_count", "lost"])
    if not needs_gpu and _findings(health, ["fail"], ["driver", "gpu_count"]):
        return {"status": "no_gpu"}
    if no_driver and "gpu_operator" in groups:
        no_driver += " If the operator brings the driver, run the playbook gpu_operator first."
    if no_driver or too_few:
        return stopped("failed", "driver" if no_driver else "gpu_count", no_driver or too_few)
    return {}
