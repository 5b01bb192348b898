"""A host's way through the steps of `site` or `remove`, and what the run came to."""

from __future__ import annotations

from typing import Any, Callable, Collection, Dict, Iterable, Mapping

from ..module_utils._errors import GpuFleetError, Invalid
from ..module_utils._health.options import parse_options
from ..module_utils._text import is_blank, shown, word
from ._fleet import budget_spent

# `row` is what gets published, and `group` is where a stopped host is set aside. The rest is what steps need later.
Progress = Dict[str, Any]
Variables = Mapping[str, Any]

ROLE_GROUPS = ("gpu_monitor", "container_toolkit", "genv", "gpu_operator", "slurm_node")
_GOING = ("ok", "no_gpu")
_LONGEST_MESSAGE = 400
_MOST_NAMES = 200
_HEADINGS = {
    "no_gpu": "Left alone, since they have no GPU",
    "reboot_required": "Held back until they are rebooted",
    "deferred": "Deferred",
    "not_attempted": "Not attempted, since the failure budget was spent",
    "failed": "Failed",
    "unreachable": "Unreachable",
}


def _stop(status: str, step: str, message: Any) -> dict[str, Any]:
    return {"status": status, "step": step, "message": str(message)[:_LONGEST_MESSAGE]}


def _advance(progress: Progress, step: str, outcome: Mapping[str, Any]) -> Progress:
    """The first reason to stop a host is the one that it keeps."""
    if progress["row"]["status"] not in _GOING:
        return progress
    row = {**progress["row"], **outcome}
    if row["status"] not in _GOING:
        unusable = row["status"] == "unreachable" or row["step"] == "inventory"
        return {**progress, "row": row, "group": "gpufleet_out" if unusable else "gpufleet_held"}
    if outcome.get("status") == "no_gpu":
        return {**progress, "row": row, "group": "gpufleet_no_gpu"}
    return {**progress, "row": {**row, "passed": [*row["passed"], step]}}


def start(playbook: str, host: Variables, given: Mapping[str, Any]) -> Progress:
    groups = set(host["group_names"])
    progress: Progress = {"playbook": playbook, "row": {"status": "ok", "passed": []}, "group": None}
    probe = host.get("_gpufleet_probe") or {}
    if probe.get("unreachable"):
        return _advance(progress, "connect", _stop("unreachable", "connect", probe.get("msg")))
    try:
        count = parse_options({"expected_gpus": given["expected_gpus"]}).expected_gpus
        if groups & {"slurm_node", "slurm_other"} and not given["controllers"]:
            raise Invalid("Slurm's controllers are not known. Put them in the group slurm_controller, primary first.")
        if playbook == "site":
            parse_options(given["health"])
            _check_schedulers(groups)
            progress["strict"] = _stops_on_warning(given["fail_on"])
    except GpuFleetError as error:
        return _advance(progress, "inventory", _stop("failed", "inventory", f"{error} Nothing was changed."))
    progress["needs_gpu"] = bool(count or given["has_policy"] or groups & {"gpu", *ROLE_GROUPS})
    return _advance(progress, "inventory", {"status": "no_gpu"}) if count == 0 else progress


def _check_schedulers(groups: set[str]) -> None:
    found = sorted(groups & {"genv", "gpu_operator", "slurm_node"})
    if len(found) > 1:
        raise Invalid(f"The host is in the groups {' and '.join(found)}, which would each hand out its GPUs. Keep one.")


def _stops_on_warning(fail_on: Any) -> bool:
    choice = "fail" if is_blank(fail_on) else word(fail_on)
    if choice not in ("fail", "warn", "never"):
        raise Invalid(f"gpufleet_health_fail_on {shown(fail_on)} is not allowed. Allowed: fail, warn, never.")
    return choice == "warn"


def over_budget(passed: Mapping[str, Progress], alive: Collection[str], budget: Any) -> bool:
    """The budget is a share of the hosts that reach the policy, so an earlier failure does not spend it."""
    rows = {name: one["row"] for name, one in passed.items() if "driver" in one["row"]["passed"]}
    failed = sum(
        row["status"] == "failed" or (row["status"] == "ok" and name not in alive) for name, row in rows.items()
    )
    return budget_spent(failed, len(rows), budget)


def operator_excuses(clusters: Mapping[str, Any], present: Iterable[str], removing: bool) -> dict[str, dict[str, Any]]:
    """One node acts for each cluster. `clusters` tells the cluster of every node in the inventory."""
    members: dict[Any, list[str]] = {}
    for name in present:
        members.setdefault(clusters[name], []).append(name)
    excused: dict[str, dict[str, Any]] = {}
    for cluster, names in members.items():
        missing = sorted({name for name, its in clusters.items() if its == cluster} - set(names))
        if removing and missing:
            why = f"The operator also serves {_names(missing)}, so it stays. Remove all nodes of a cluster in one run."
            excused.update(dict.fromkeys(names, _stop("deferred", "gpu_operator", why)))
        else:
            excused.update({name: {"through": names[0]} for name in names[1:]})
    return excused


def budget_excuses(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    return dict.fromkeys(names, _stop("not_attempted", "policy", "The failure budget was spent."))


def _findings(host: Variables, severities: Collection[str], checks: Collection[str] | None = None) -> str:
    found = [one for one in host["_gpufleet_health"]["findings"] if one["severity"] in severities]
    return " ".join(one["message"] for one in found if checks is None or one["check"] in checks)


def _driver(host: Variables, progress: Progress) -> dict[str, Any]:
    no_driver = _findings(host, ["fail"], ["driver"])
    too_few = _findings(host, ["fail"], ["gpu_count", "lost"])
    if not progress["needs_gpu"] and (no_driver or _findings(host, ["fail"], ["gpu_count"])):
        return {"status": "no_gpu"}
    if no_driver and "gpu_operator" in host["group_names"]:
        no_driver += " If the operator brings the driver, run the playbook gpu_operator first."
    if no_driver or too_few:
        return _stop("failed", "driver" if no_driver else "gpu_count", no_driver or too_few)
    return {}


def _policy(host: Variables, progress: Progress) -> dict[str, Any]:
    result = host.get("gpu_config_result") or {}
    if result.get("deferred"):
        return _stop("deferred", "policy", "The node was not drained. That needs consent, and its jobs to end.")
    facts = {"changes": len(result.get("changes", ())), "rebooted": bool(result.get("rebooted"))}
    if result.get("reboot_required"):
        return {**facts, **_stop("reboot_required", "policy", "The policy is in effect only after a reboot.")}
    return facts


def _health(host: Variables, progress: Progress) -> dict[str, Any]:
    problems = _findings(host, ["fail", "warn"] if progress["strict"] else ["fail"])
    return {"health": host["_gpufleet_health"]["status"], **(_stop("failed", "health", problems) if problems else {})}


def _controllers(host: Variables, progress: Progress) -> dict[str, Any]:
    for result in host["_gpufleet_controllers"]["results"]:
        if result.get("unreachable"):
            return _stop("failed", "slurm_controller", f"{result['item']} is unreachable: {result.get('msg')}")
    return {}


def _gres(host: Variables, progress: Progress) -> dict[str, Any]:
    result = host["slurm_gres_result"]
    if result["status"] == "deferred":
        return _stop("deferred", "slurm_gres", "Jobs still run on the node. It stays drained for the next run.")
    return {"gres": result["gres"], **({"slurm_conf_waits": True} if result["status"] == "waiting" else {})}


def _toolkit(host: Variables, progress: Progress) -> dict[str, Any]:
    return {"restart_required": True} if host.get("container_toolkit_restart_required") else {}


_JUDGES: dict[str, Callable[[Variables, Progress], dict[str, Any]]] = {
    "driver": _driver,
    "policy": _policy,
    "health": _health,
    "slurm_controller": _controllers,
    "slurm_gres": _gres,
    "container_toolkit": _toolkit,
}


def end(step: str, host: Variables, progress: Progress, excuse: Mapping[str, Any] | None) -> Progress:
    judge = _JUDGES.get(step)
    return _advance(progress, step, excuse or (judge(host, progress) if judge else {}))


def failure(step: str, progress: Progress, result: Mapping[str, Any]) -> Progress:
    items = [item for item in result.get("results") or () if isinstance(item, Mapping) and item.get("failed")]
    return _advance(progress, step, _stop("failed", step, (items or [result])[0].get("msg") or "A task failed."))


def check_before_resume(host: Variables, progress: Progress) -> None:
    # Where the scheduler is yet to reboot the node, the pending mode is a warning.
    strict = progress["strict"] and not host["gpu_config_result"]["reboot_required"]
    problems = _findings(host, ["fail", "warn"] if strict else ["fail"])
    if problems:
        raise GpuFleetError(f"The node stays drained, since it is not healthy: {problems}")


def _names(hosts: list[str]) -> str:
    more = len(hosts) - _MOST_NAMES
    return ", ".join(hosts[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _final(name: str, progress: Progress | None, alive: Collection[str]) -> dict[str, Any]:
    row = progress["row"] if progress else {"status": "ok", "passed": []}
    if row["status"] in _GOING and name not in alive:
        why = "The host stopped answering, or a task for its whole batch failed. See the log."
        return {**row, **_stop("failed", "unknown", why)}
    return row


def summary(hosts: Mapping[str, Progress | None], alive: Collection[str], strays: list[str]) -> dict[str, Any]:
    """`strays` are in the group of a role, but not in the group gpu."""
    rows = {name: _final(name, progress, alive) for name, progress in hosts.items()}
    for name, row in rows.items():
        leader = rows.get(row.get("through", ""), {})
        if leader.get("step") == "gpu_operator" and row["status"] == "ok":
            passed = [step for step in row["passed"] if step != "gpu_operator"]
            rows[name] = {**row, "passed": passed, **_stop("failed", "gpu_operator", leader["message"])}
    lists: dict[str, list[str]] = {}
    for status, heading in _HEADINGS.items():
        for name, row in rows.items():
            if row["status"] == status:
                where = f" at {row['step']}" if status in ("failed", "deferred") else ""
                lists.setdefault(heading + where, []).append(name)
    lists["Need a restart of a container runtime"] = [name for name, row in rows.items() if "restart_required" in row]
    lists["Wait for your slurm.conf"] = [name for name, row in rows.items() if "slurm_conf_waits" in row]
    lists["Left out, since they are not in the group gpu"] = strays
    done = sum(row["status"] in _GOING for row in rows.values())
    lines = [f"{heading}: {_names(names)}" for heading, names in lists.items() if names]
    return {"hosts": rows, "lines": [f"Done with {done} of {len(rows)} hosts.", *lines]}
