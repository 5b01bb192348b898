"""The playbooks `site`, `remove` and `slurm`: many steps, each for some of the hosts."""

from __future__ import annotations

from typing import Any, ClassVar

from . import limits, summary
from .examine import ROLE_GROUPS
from .outcome import Row, stopped
from .rollout import GRES, PLAN, Rollout
from .run import Admission, State

# The first task of each host. It has no place among the steps that a host has `passed`.
INVENTORY = "inventory"


class Steps(Rollout):
    going: ClassVar[tuple[str, ...]] = ("ok", "no_gpu")
    first_row: ClassVar[Row] = {"passed": []}
    name_steps = True

    def outcome(self, name: str, step: str, result: Any) -> Row:
        if step == INVENTORY:
            return result.get("inventory", {})
        if step == "container_toolkit" and result:
            return {"restart_required": True}
        if step == "slurm_controller":
            for one in result:
                if one.get("unreachable"):
                    return stopped("failed", step, f"{one['item']} is unreachable: {one.get('msg')}")
        if step == GRES:
            row: Row = {"gres": result["gres"], **self.work_done(step, result)}
            # The policy may have done either before.
            row["drained"] = row["drained"] or self.rows[name].get("drained", False)
            row["rebooted"] = self.rows[name].get("rebooted", False)
            return {**row, "slurm_conf_waits": True} if result["status"] == "waiting" else row
        return {}

    def enter(self, name: str, step: str, outcome: Row) -> None:
        leader = self.rows[outcome["through"]] if "through" in outcome else {}
        if leader.get("step") == step:
            outcome = {**outcome, **stopped("failed", step, leader["message"])}
        if "status" not in outcome and step != INVENTORY and "passed" in self.first_row:
            outcome = {**outcome, "passed": [*self.rows[name]["passed"], step]}
        super().enter(name, step, outcome)

    def admit(self, step: str, batch: list[str]) -> Admission:
        admission = super().admit(step, batch)
        if step == "gpu_operator":
            admission["passed_over"] = self._one_node_for_each_cluster(batch)
        cluster = self.inventory.members("slurm_node", "slurm_other") & self.rows.keys()
        left_out = self.inventory.members("slurm_node").difference(batch)
        return {**admission, "partial": bool(left_out) or not all(map(self.is_going, cluster))}

    def _one_node_for_each_cluster(self, batch: list[str]) -> dict[str, Row]:
        clusters: dict[tuple[str, ...], set[str]] = {}
        for name in self.inventory.members("gpu_operator").difference(self.with_status("no_gpu")):
            host = self.inventory.hostvars[name]
            key = tuple(str(host.get(key) or "") for key in ("gpu_operator_kubeconfig", "gpu_operator_context"))
            clusters.setdefault(key, set()).add(name)
        passed_over: dict[str, Row] = {}
        for nodes in clusters.values():
            present, missing = [name for name in batch if name in nodes], nodes.difference(batch)
            if self.name == "remove" and missing:
                why = f"The operator also serves {summary.fold(missing)}, so it stays. Remove all its nodes in one run."
                passed_over.update(dict.fromkeys(present, stopped("deferred", "gpu_operator", why)))
            else:
                passed_over.update({name: {"through": present[0]} for name in present[1:]})
        return passed_over

    def host_sets(self) -> dict[str, set[str]]:
        members = self.inventory.members
        passed = set(self.with_status("ok")).intersection(self.settings["targeted"])
        usable = {name for name, row in self.rows.items() if row.get("step") not in (INVENTORY, "connect")}
        going = set(self.with_status(*self.going))
        with_gpus = members("gpu").difference(self.with_status("no_gpu"))
        return {
            "passed": passed,
            **{group: passed & members(group) for group in ROLE_GROUPS},
            "nodes_needing_scripts": usable & (members("slurm_other") | (members("slurm_node") - going)),
            "slurm_conf_hosts": going & members("slurm_other"),
            "slurm_conf_hosts_without_gpus": (going & members("slurm_other")) - with_gpus,
        }

    def host_lists(self) -> dict[str, list[str]]:
        in_order = {key: [name for name in self.rows if name in names] for key, names in self.host_sets().items()}
        return {**super().host_lists(), **in_order}

    def state(self) -> State:
        state = super().state()
        hosts = len(state["hosts"]["container_toolkit"])
        state["serial"]["container_toolkit"] = limits.parse_batch(self.settings["batch"], hosts)
        return state

    def headline(self) -> list[str]:
        return [f"Done with {len(self.with_status(*self.going))} of {len(self.rows)} hosts."]

    def details(self) -> list[str]:
        rows, members = self.rows.items(), self.inventory.members
        not_in_gpu_group = members(*ROLE_GROUPS) - members("gpu") if self.settings["target"] == "gpu" else ()
        lists = {
            "Need a restart of a container runtime": [name for name, row in rows if "restart_required" in row],
            "Wait for your slurm.conf": [name for name, row in rows if "slurm_conf_waits" in row],
            "Left out, since they are not in the group gpu": not_in_gpu_group,
        }
        return [*super().details(), *summary.lists(lists)]


class Site(Steps):
    name = "site"
    published_as = "gpufleet_site"

    def judge(self, name: str, step: str, result: Any, error: Any = None) -> None:
        super().judge(name, step, result, error)
        if step == INVENTORY and "driver" in result:
            self.enter(name, "driver", result["driver"])
            self.notes[name]["health"] = result["health"]
        # The first examination holds for a host that the policy has not changed.
        is_unchanged = step == PLAN or (step == "policy" and self.settings["check_mode"])
        if is_unchanged and "policy" in self.rows[name]["passed"]:
            self.enter(name, "health", self.notes[name]["health"])

    def outcome(self, name: str, step: str, result: Any) -> Row:
        if step == "policy":
            return self.work_done(step, result)
        if step == "health":
            return result["health"]
        return super().outcome(name, step, result)

    def failed(self, name: str, row: Row, result: Any) -> Row:
        """The first task has checked the inventory before it calls the driver."""
        return {**row, "step": "driver"} if row["step"] == INVENTORY else super().failed(name, row, result)

    def budgeted_hosts(self) -> int:
        return sum("driver" in row["passed"] for row in self.rows.values())

    def host_sets(self) -> dict[str, set[str]]:
        sets = super().host_sets()
        return {**sets, "to_examine": {name for name in sets["passed"] if "health" not in self.rows[name]}}


class Remove(Steps):
    name = "remove"
    published_as = "gpufleet_remove"
    has_default_limit = False


class Slurm(Steps):
    """A node's status is that of its gres. Only a failure keeps the hooks from it."""

    name = "slurm"
    published_as = "gpufleet_slurm"
    going = ("ok", "changed", "waiting", "deferred", "quarantined", "not_attempted")
    first_row: ClassVar[Row] = {"node": "", "gres": ""}
    has_default_limit = False

    def outcome(self, name: str, step: str, result: Any) -> Row:
        row = super().outcome(name, step, result)
        return {"status": result["status"], "node": result["node"], **row} if step == GRES else row

    def host_sets(self) -> dict[str, set[str]]:
        sets = super().host_sets()
        nodes = set(self.with_status(*self.going)).intersection(self.settings["targeted"])
        return {**sets, "slurm_node": nodes, "nodes_needing_scripts": sets["slurm_conf_hosts"]}

    def published(self) -> dict[str, Row]:
        shown = {*self.settings["targeted"], *self.with_status(*self.failing)}
        return {name: row for name, row in self.rows.items() if name in shown}

    def headline(self) -> list[str]:
        done, changed = self.with_status("ok", "changed"), self.with_status("changed")
        return [f"Done with {len(done)} of {len(self.rows)} hosts.", *summary.lists({"New gres": changed})]
