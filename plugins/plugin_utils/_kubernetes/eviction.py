"""Emptying a node. kubernetes.core's k8s_drain evicts what it can, and gives up at the first disruption budget."""

from __future__ import annotations

from typing import NamedTuple

from .cluster import ApiError, Cluster, address
from .gpus import RUNNING
from .trees import Tree, dig


class DrainOptions(NamedTuple):
    force: bool = False  # Evict pods that lose work by it.
    wait_for_jobs: bool = False  # Let pods that come to an end of their own reach it.


class Workload(NamedTuple):
    """A pod that must leave, and what keeps us from evicting it."""

    pod: Tree
    awaited: bool = False  # It is left to finish.
    protected: bool = False  # It would lose work.
    refusal: str = ""  # The API server's answer to a dry run.

    @property
    def blocked(self) -> bool:
        return self.protected or bool(self.refusal)


def pods_on(cluster: Cluster, node: str) -> list[Tree]:
    return cluster.find("Pod", fields=f"spec.nodeName={node},{RUNNING}")


def is_daemon(pod: Tree) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in dig(pod, "metadata.ownerReferences", []))


def is_leaving(pod: Tree) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _is_job(pod: Tree) -> bool:
    """A bare pod, or one that runs to completion: of a Job, or of a training operator or workflow engine."""
    return not dig(pod, "metadata.ownerReferences") or dig(pod, "spec.restartPolicy") != "Always"


def _loses_work(pod: Tree) -> bool:
    """It has no controller to start it again, or data on the node's disk."""
    scratch = [volume["emptyDir"] for volume in dig(pod, "spec.volumes", []) if "emptyDir" in volume]
    return not dig(pod, "metadata.ownerReferences") or any(item.get("medium") != "Memory" for item in scratch)


def workloads(cluster: Cluster, node: str, options: DrainOptions) -> list[Workload]:
    """It changes nothing."""
    found = []
    for pod in pods_on(cluster, node):
        if is_daemon(pod) or "kubernetes.io/config.mirror" in dig(pod, "metadata.annotations", {}):
            continue
        if is_leaving(pod):
            found.append(Workload(pod))
        elif options.wait_for_jobs and _is_job(pod):
            found.append(Workload(pod, awaited=True))
        elif _loses_work(pod) and not options.force:
            found.append(Workload(pod, protected=True))
        else:
            found.append(Workload(pod, refusal=_evict(cluster, pod, dry_run=True)))
    return found


def evict_all(cluster: Cluster, found: list[Workload]) -> None:
    """Stops at a refusal. Two pods can each pass a dry run under a budget that spares one, so jobs go last."""
    for pod in sorted((one.pod for one in found if not is_leaving(one.pod)), key=_is_job):
        if _evict(cluster, pod, dry_run=False):
            return


def _evict(cluster: Cluster, pod: Tree, dry_run: bool) -> str:
    """Why the pod may not be evicted, or nothing."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {key: pod["metadata"][key] for key in ("name", "namespace")},
        # A StatefulSet's new pod, on another node, has the same name.
        "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}, "dryRun": ["All"] if dry_run else []},
    }
    try:
        cluster.request("POST", address(pod) + "/eviction", eviction, dryRun="All" if dry_run else "")
    except ApiError as error:
        causes = dig(error.answer, "details.causes", [])
        if error.status in (404, 409):  # It has gone.
            return ""
        # A cause names the budget. Without one, 400 and 429 are a webhook's, and 500 is for a pod under two budgets.
        if not causes and error.status not in (400, 429, 500):
            raise
        return str(causes[0]["message"] if causes else error.answer["message"]).rstrip(".")
    return ""
