"""The operations of the gpu_operator role, each from the variables to a task's result."""

from __future__ import annotations

import collections
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple

from ...module_utils._base.errors import GpuFleetError
from .._kubernetes.cluster import Cluster
from .._kubernetes.trees import Tree
from . import converge
from .changes import Changes
from .desired import DesiredState
from .helm import HelmInstaller, HelmModule, require_kubernetes_core
from .installer import Installer
from .olm import OlmInstaller
from .progress import Report
from .readiness import Applied, Readiness
from .render import render
from .settings import Settings, read_settings


class Controller(NamedTuple):
    """What only Ansible can do or tell."""

    helm: HelmModule
    report: Report
    nodes_with_mig_policy: Callable[[], set[str]]


def run_operation(arguments: Tree, check_mode: bool, controller: Controller) -> Tree:
    changes = Changes(check_mode, controller.report)
    try:
        settings = read_settings(arguments.get("settings") or {})
        if arguments["operation"] == "apply":
            with tempfile.TemporaryDirectory(prefix="gpufleet-") as scratch:
                result = _apply(settings, changes, controller, Path(scratch))
        else:
            result = _wait(settings, changes, arguments["applied"])
    except GpuFleetError as error:
        error.unchanged = arguments["operation"] == "apply" and (check_mode or not changes.made)
        result = {**error.result, "failed": True, "msg": str(error)}
    return {
        "changed": bool(changes.made),
        "changes": changes.made,
        "diff": changes.diffs,
        "warnings": changes.warnings,
        **result,
    }


def _apply(settings: Settings, changes: Changes, controller: Controller, scratch: Path) -> Tree:
    summary: Tree = {"state": settings.state, "platform": settings.platform}
    if settings.state == "absent":
        converge.remove(_installer(settings, changes, controller.helm, scratch))
        return {"summary": summary, "wait": False}
    desired = DesiredState(settings)
    desired.warnings = changes.warnings
    summary["version"] = settings.version
    if settings.state == "rendered":
        return {"summary": {**summary, "files": render(desired, changes, scratch)}, "wait": False}
    installer = _installer(settings, changes, controller.helm, scratch)
    convergence = converge.Convergence(installer, desired)
    convergence.check(controller.nodes_with_mig_policy())
    applied = convergence.apply()
    summary.update(namespace=applied["namespace"], cluster_policy=applied["cluster_policy"])
    # In check mode there is nothing to wait for.
    return {"summary": summary, "applied": applied, "wait": settings.wait and not changes.check_mode}


def _installer(settings: Settings, changes: Changes, helm: HelmModule, scratch: Path) -> Installer:
    if settings.openshift:
        return OlmInstaller(Cluster(settings.login), settings, changes)
    require_kubernetes_core()
    return HelmInstaller(Cluster(settings.login), settings, changes, helm, scratch)


def _wait(settings: Settings, changes: Changes, applied: Applied) -> Tree:
    readiness = Readiness(Cluster(settings.login), DesiredState(settings), applied)
    readiness.wait(changes.report)
    changes.warnings += readiness.warnings
    offers = readiness.offers
    totals: collections.Counter[str] = collections.Counter()
    for amounts in offers.values():
        totals.update(amounts)
    names = [f"{name} ({count} in all)" for name, count in sorted(totals.items())]
    message = f"Pods ask for {' or '.join(names)}." if names else "No node offers a GPU."
    return {"summary": {"resources": dict(totals), "nodes": offers}, "msg": message}
