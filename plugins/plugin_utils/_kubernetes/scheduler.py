"""Kubernetes as the scheduler of a node under maintenance. What must outlast a task is kept on the Node object."""

from __future__ import annotations

from typing import Any, Callable

from ...module_utils._base.errors import GpuFleetError, Invalid
from ...module_utils._base.polling import poll
from ...module_utils._base.values import did_you_mean, is_blank, listed, parse_boolean, parse_whole_number
from ...module_utils._maintenance.scheduler import Job
from . import gpu_clients, gpus, marks
from .cluster import MANAGER, ApiError, Cluster, address, is_true, labels_of, name_of, wait_for
from .eviction import DrainOptions, Workload, evict_all, is_leaving, pods_on, workloads
from .gpu_clients import CLIENTS, DEVICE_READERS, PAUSED, PLUGIN
from .login import Login
from .trees import Tree, dig, nest

CORDONED = "gpufleet.nvidia/cordoned-v1"  # "true": the cordon is ours.
REASON = "gpufleet.nvidia/reason-v1"  # For people.
OFFERED = "gpufleet.nvidia/offered-v1"  # How many GPU devices the node must offer to return.
CLIENT_SECONDS = 300
RETURN_SECONDS = 600
# A kubelet reports a change of its devices at its next round, and those are 10 seconds apart.
REPORT_SECONDS = 15


class ManagedByOperator(Invalid):
    pass


def connect(variable: Callable[[str], Any], host: str) -> Kubernetes:
    def text(key: str) -> str:
        value = variable(f"gpu_operator_{key}")
        return "" if is_blank(value) else str(value).strip()

    options = DrainOptions(
        force=parse_boolean(text("drain_force"), "gpu_operator_drain_force", False),
        wait_for_jobs=parse_boolean(text("drain_wait_for_jobs"), "gpu_operator_drain_wait_for_jobs", False),
    )
    timeout = parse_whole_number(text("drain_timeout"), "gpu_operator_drain_timeout", default=RETURN_SECONDS)
    cluster = Cluster(Login(text("kubeconfig"), text("context")))
    return Kubernetes(cluster, text("node_name") or host, options, timeout)


def mig_owner_warnings(variable: Callable[[str], Any], host: str) -> list[str]:
    """For a run that needs the cluster for nothing else, and so may have no login to it."""
    try:
        connect(variable, host).check_mig()
    except ManagedByOperator as error:
        return [str(error)]
    except GpuFleetError as error:
        return [f"It is not known whether the GPU Operator manages MIG here, and would undo the policy. {error}"]
    return []


def no_such_node(name: str, variable: str, names: list[str]) -> Invalid:
    return Invalid(
        f"{variable} names the node {name}, which the cluster does not have.{did_you_mean(name, names)} "
        f"Its nodes: {listed(sorted(names)) or 'none'}."
    )


class Kubernetes:
    def __init__(self, cluster: Cluster, name: str, options: DrainOptions, return_seconds: int) -> None:
        self._cluster, self._name, self._options, self._return_seconds = cluster, name, options, return_seconds

    def _node(self) -> Tree:
        # Not a GET, since the name is the user's text and would become part of a path.
        found = self._cluster.find("Node", fields=f"metadata.name={self._name}")
        if not found:
            names = [name_of(node) for node in self._cluster.find("Node")]
            raise no_such_node(self._name, "gpu_operator_node_name (by default the inventory name)", names)
        return found[0]

    def _pods(self) -> list[Tree]:
        return pods_on(self._cluster, self._name)

    def _edit(self, changes: Callable[[Tree], Tree]) -> Tree:
        """Patches the node as it was read, and returns it. After a reboot, the API server may be starting too."""
        node: Tree = {}

        def attempt() -> list[str]:
            nonlocal node
            node = self._node()
            patch = changes(node)
            patch.setdefault("metadata", {})["resourceVersion"] = node["metadata"]["resourceVersion"]
            node = self._cluster.patch(node, patch)
            return []

        wait_for(f"node {self._name} cannot be changed", attempt, CLIENT_SECONDS)
        return node

    def check_mig(self) -> None:
        labels = labels_of(self._node())
        policies = [] if gpus.is_excluded(labels, "mig-manager") else self._cluster.find("ClusterPolicy")
        if any(gpus.mig_manager_runs(item["spec"], labels) for item in policies):
            raise ManagedByOperator(
                f"The GPU Operator manages MIG on node {self._name}, and would undo the policy's mig key. Move the "
                f"layout to gpu_operator_nodes.{self._name}.mig, or take the node from the MIG manager with the "
                "label nvidia.com/gpu.deploy.mig-manager=false."
            )

    def jobs(self) -> list[Job]:
        self._node()  # A wrong name would look like an empty node.
        # One look cannot tell whether a budget will yield, so it counts as it stands.
        return self._as_jobs(self._workloads(), stays=lambda one: one.blocked)

    def _workloads(self) -> list[Workload]:
        return workloads(self._cluster, self._name, self._options)

    def _as_jobs(self, found: list[Workload], stays: Callable[[Workload], bool]) -> list[Job]:
        use = gpus.GpuUse(self._cluster)
        # A message has room for the first few only.
        found = sorted(found, key=lambda one: (not one.blocked, not one.awaited, not use.holds_gpu(one.pod)))
        return [Job(name=name_of(one.pod), ends=None, note=_note(one), stays=stays(one)) for one in found]

    def drain(self, reason: str) -> None:
        def notes(node: Tree) -> Tree:
            offered = _annotations(node).get(OFFERED) or str(max(self._offered(node), 1 if self._plugins() else 0))
            return nest("metadata.annotations", {REASON: reason, OFFERED: offered})

        self._edit(notes)

    def wait(self, seconds: float) -> list[Job]:
        def look() -> list[Workload] | ApiError:
            try:
                return self._advance()
            except ApiError as error:
                if not error.transient:
                    raise
                return error

        def settled(found: list[Workload] | ApiError) -> bool:
            return isinstance(found, list) and (not found or any(one.protected for one in found))

        found = poll(look, settled, seconds, longest_pause=5)
        if isinstance(found, ApiError):
            raise found
        return self._as_jobs(found, stays=lambda one: one.protected)

    def _advance(self) -> list[Workload]:
        """Nothing is cordoned while a pod cannot be evicted, and nothing is evicted until every pod can."""
        found = self._workloads()
        if any(one.blocked for one in found):
            return found
        if not dig(self._node(), "spec.unschedulable"):
            self._edit(_cordon)
            found = self._workloads()  # One may have come meanwhile.
        if not found or any(one.blocked or one.awaited for one in found):
            return found
        evict_all(self._cluster, found)
        return self._workloads()

    def give_up(self) -> bool:
        if _cordoned_by(self._node()) == MANAGER:
            return True
        self._uncordon()  # The marks of a fault stay.
        return False

    def pause_clients(self) -> None:
        self._pause(CLIENTS)

    def _pause(self, keys: tuple[str, ...]) -> None:
        plugin_runs = any(gpu_clients.runs_by(pod, [PLUGIN]) for pod in self._pods())
        node = self._edit(lambda node: _relabel(node, keys, "true", PAUSED))
        paused = gpu_clients.labels_with(node, keys, PAUSED)

        def running() -> list[str]:
            pods = [pod for pod in self._pods() if gpu_clients.runs_by(pod, paused)]
            # Once the old offer is withdrawn, any that is seen later is about the GPUs as they are then.
            stale = PLUGIN in paused and plugin_runs and any(gpus.amounts(self._node()).values())
            return [f"pod {name_of(pod)} runs" for pod in pods] or (["it still offers GPUs"] if stale else [])

        wait_for(f"the GPU clients on node {self._name} have not stopped", running, CLIENT_SECONDS)

    def resume_clients(self) -> None:
        self._edit(_unpause)

    def refresh_devices(self) -> None:
        try:
            self._pause(DEVICE_READERS)
            others = self._plugins()
        finally:
            self.resume_clients()
        if others:
            self._restart(others)
        # The new layout has another number of devices.
        self._edit(lambda node: nest("metadata.annotations", {OFFERED: str(min(1, _offered_before(node)))}))

    def _restart(self, pods: list[Tree]) -> None:
        """For a device plugin that no label pauses."""
        for pod in pods:
            self._cluster.delete(pod)

        def missing() -> list[str]:
            running = {_owner(pod) for pod in self._pods() if _is_ready(pod)}
            return [f"nothing has replaced pod {name_of(pod)}" for pod in pods if _owner(pod) not in running]

        before = gpus.amounts(self._node())
        wait_for(f"the device plugin on node {self._name} has not restarted", missing, self._return_seconds)
        poll(lambda: gpus.amounts(self._node()), lambda now: now != before, REPORT_SECONDS)

    def _plugins(self) -> list[Tree]:
        return list(filter(gpu_clients.reads_devices, self._pods()))

    def _offered(self, node: Tree) -> int:
        return sum(gpus.amounts(node).values()) + gpus.dra_devices(self._cluster, self._name)

    def await_offer(self) -> None:
        wait_for(f"node {self._name} cannot take GPU pods", self._offer_obstacles, self._return_seconds)

    def _offer_obstacles(self) -> list[str]:
        node = self._node()
        # The operator's driver pod pauses the clients as it starts, and then puts back the values that it found.
        if gpu_clients.labels_with(node, CLIENTS, PAUSED):
            node = self._edit(_unpause)
        if not is_true(node, "Ready"):
            return ["its kubelet is not Ready"]
        plugins = self._plugins()
        found = [f"pod {name_of(pod)} is not ready" for pod in plugins if not _is_ready(pod)]
        offered, least = self._offered(node), max(_offered_before(node), 1 if plugins else 0)
        if offered < least:
            found.append(f"it offers {offered} GPU devices, and had {least}" if offered else "it offers no GPU")
        capacity = gpus.amounts(node, "capacity")
        return found + [
            f"{capacity[name] - count} of its {capacity[name]} {name} are unhealthy"
            for name, count in gpus.amounts(node).items()
            if 0 < count < capacity.get(name, 0)
        ]

    def quarantine(self, why: str) -> None:
        self._edit(lambda _: nest("metadata.annotations", {REASON: f"gpufleet: quarantined: {why}"}))

    def standing(self) -> marks.Standing:
        node = self._node()
        owner = _cordoned_by(node)
        return marks.standing(node, "" if owner == MANAGER else owner or "")

    def mark(self, reason: str, message: str, tainted: bool) -> None:
        """Without a reason, the condition goes. Only a change needs the right to patch the node's status."""
        node = self._node()
        if marks.is_tainted(node) != tainted:
            node = self._edit(lambda node: marks.taint_patch(node, tainted))
        if patch := marks.condition_patch(node, reason, message):
            self._cluster.request(
                "PATCH", f"{address(node)}/status", patch, "strategic-merge-patch+json", fieldManager=MANAGER
            )

    def resume(self) -> str | None:
        self.mark("", "", tainted=False)
        return self._uncordon()

    def _uncordon(self) -> str | None:
        def lift(node: Tree) -> Tree:
            patch = _unpause(node)
            patch["metadata"]["annotations"] = dict.fromkeys([CORDONED, REASON, OFFERED])
            return {**patch, "spec": {"unschedulable": None}} if _cordoned_by(node) == MANAGER else patch

        other = _cordoned_by(self._edit(lift))
        return other and f"cordoned by {other}"


def _annotations(node: Tree) -> dict[str, str]:
    return dig(node, "metadata.annotations", {})


def _cordon(node: Tree) -> Tree:
    if dig(node, "spec.unschedulable"):
        return {}
    return {"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": True}}


def _cordoned_by(node: Tree) -> str | None:
    """Someone who has lifted our cordon and set their own owns the field, though our annotation is still there."""
    if not dig(node, "spec.unschedulable"):
        return None
    entries = dig(node, "metadata.managedFields", [])
    owners = [entry["manager"] for entry in entries if "f:unschedulable" in dig(entry, "fieldsV1.f:spec", {})]
    others = [owner for owner in owners if owner != MANAGER]
    if owners and not others and CORDONED in _annotations(node):
        return MANAGER
    return listed(others) or "someone else"


def _relabel(node: Tree, keys: tuple[str, ...], old: str, new: str) -> Tree:
    return nest("metadata.labels", dict.fromkeys(gpu_clients.labels_with(node, keys, old), new))


def _unpause(node: Tree) -> Tree:
    return _relabel(node, CLIENTS, PAUSED, "true")


def _offered_before(node: Tree) -> int:
    """Release 1.0.0 noted no number. The names of resources stay on a node that has had them."""
    noted = _annotations(node).get(OFFERED, "")
    return int(noted) if noted.isdecimal() else min(1, len(gpus.amounts(node, "capacity")))


def _owner(pod: Tree) -> str | None:
    return next((owner["uid"] for owner in dig(pod, "metadata.ownerReferences", [])), None)


def _is_ready(pod: Tree) -> bool:
    return is_true(pod, "Ready") and not is_leaving(pod)


def _note(workload: Workload) -> str:
    if workload.protected:
        return (
            "would lose work, for lack of a controller or with data in an emptyDir "
            "(see gpu_operator_drain_force and gpu_operator_drain_wait_for_jobs)"
        )
    if workload.refusal:
        return f"cannot be evicted: {workload.refusal}"
    if workload.awaited:
        return "is left to finish"
    return "is being stopped" if is_leaving(workload.pod) else ""
