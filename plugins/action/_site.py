from __future__ import annotations

from typing import Any

from ..plugin_utils import _site
from ..plugin_utils._controller_action import ControllerAction


def _progress(host: Any) -> _site.Progress | None:
    """Without the keys that Ansible adds to a registered result."""
    found = host.get("_gpufleet_progress")
    return found and {key: value for key, value in found.items() if key not in ("changed", "failed")}


def _batch(step: str, budget: Any, variables: dict[str, Any]) -> dict[str, Any]:
    hostvars, groups, batch = variables["hostvars"], variables["groups"], variables["ansible_play_batch"]
    excused = {}
    if step == "policy":
        # A host that an earlier batch has set aside no longer matches the play's pattern.
        names = {*variables["ansible_play_hosts_all"], *groups.get("gpufleet_held", ())}
        passed = {name: found for name in names if (found := _progress(hostvars[name]))}
        if _site.over_budget(passed, set(variables["ansible_play_hosts"]), budget):
            excused = _site.budget_excuses(batch)
    elif step == "gpu_operator":
        keys = ("gpu_operator_kubeconfig", "gpu_operator_context")
        nodes = set(groups["gpu_operator"]) - set(groups.get("gpufleet_no_gpu", ()))
        clusters = {name: tuple(str(hostvars[name].get(key) or "") for key in keys) for name in nodes}
        excused = _site.operator_excuses(clusters, batch, variables["_gpufleet_progress"]["playbook"] == "remove")
    cluster = {*groups.get("slurm_node", ()), *groups.get("slurm_other", ())}
    left_out = set(groups.get("slurm_node", ())) - set(batch)
    stopped = {*groups.get("gpufleet_out", ()), *groups.get("gpufleet_held", ())}
    return {"excused": excused, "partial": bool(left_out or cluster & stopped)}


def _summary(aimed: bool, variables: dict[str, Any]) -> dict[str, Any]:
    groups = variables["groups"]
    members = {name for group in _site.ROLE_GROUPS for name in groups.get(group, ())}
    strays = [] if aimed else sorted(members - set(groups.get("gpu", ())))
    hosts = {str(name): _progress(variables["hostvars"][name]) for name in variables["ansible_play_hosts_all"]}
    return _site.summary(hosts, set(variables["ansible_play_hosts"]), strays)


class ActionModule(ControllerAction):
    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        event, name, given = args["event"], args.get("name", ""), args.get("given", {})
        if event == "batch":
            return _batch(name, given["budget"], variables)
        if event == "summary":
            return _summary(given["aimed"], variables)
        host = variables["hostvars"][variables["inventory_hostname"]]
        progress = _progress(host) or {}
        if event == "start":
            # Nothing takes a host out of a group, so what an earlier playbook of this run set aside stays so.
            return progress if progress.get("group") else _site.start(name, host, given)
        if event == "resume":
            _site.check_before_resume(host, progress)
            return {}
        if event == "failure":
            return _site.failure(name, progress, variables.get("ansible_failed_result") or {})
        return _site.end(name, host, progress, host["_gpufleet_batch"]["excused"].get(variables["inventory_hostname"]))
