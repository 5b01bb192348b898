"""The steps of the gpu_operator role, each from the variables to a task's result."""

from __future__ import annotations

import collections
import tempfile
from pathlib import Path

from ...module_utils._errors import GpuFleetError
from . import converge, drain
from .changes import Changes
from .cluster import Cluster, name_of
from .helm import HelmInstaller, HelmModule
from .installer import Installer
from .olm import OlmInstaller
from .readiness import wait_until_ready
from .render import render
from .settings import Settings, read_settings
from .trees import Tree, dig
from .wishes import Wishes


def run_step(arguments: Tree, check_mode: bool, helm: HelmModule) -> Tree:
    changes = Changes(check_mode)
    try:
        settings = read_settings(arguments.get("settings") or {})
        if arguments["step"] == "apply":
            with tempfile.TemporaryDirectory(prefix="gpufleet-") as scratch:
                result = _apply(settings, changes, helm, Path(scratch))
        elif arguments["step"] == "wait":
            result = _wait(settings, arguments["applied"])
        else:
            result = _node_step(arguments, settings, changes)
    except GpuFleetError as error:
        untouched = arguments["step"] != "wait" and (check_mode or not changes.made)
        result = {**error.result, "failed": True, "msg": f"{error}{' Nothing was changed.' * untouched}"}
    return {
        "changed": bool(changes.made),
        "changes": changes.made,
        "diff": changes.diffs,
        "warnings": changes.warnings,
        **result,
    }


def _apply(settings: Settings, changes: Changes, helm: HelmModule, scratch: Path) -> Tree:
    summary: Tree = {"state": settings.state, "platform": settings.platform}
    if settings.state == "absent":
        converge.remove(_installer(settings, changes, helm, scratch))
        return {"summary": summary, "wait": False}
    wishes = Wishes(settings)
    wishes.warnings = changes.warnings
    summary["version"] = settings.version
    if settings.state == "rendered":
        return {"summary": {**summary, "files": render(wishes, changes, scratch)}, "wait": False}
    installer = _installer(settings, changes, helm, scratch)
    convergence = converge.Convergence(installer, wishes)
    convergence.check()
    convergence.apply()
    summary.update(namespace=installer.namespace, cluster_policy=name_of(installer.policy))
    # In check mode there is nothing to wait for.
    return {"summary": summary, "wait": settings.wait and not changes.check_mode}


def _installer(settings: Settings, changes: Changes, helm: HelmModule, scratch: Path) -> Installer:
    cluster = Cluster(settings)
    if settings.openshift:
        return OlmInstaller(cluster, settings, changes)
    return HelmInstaller(cluster, settings, changes, helm, scratch)


def _wait(settings: Settings, applied: Tree) -> Tree:
    offers = wait_until_ready(Cluster(settings), Wishes(settings), applied["namespace"], applied["cluster_policy"])
    totals: collections.Counter[str] = collections.Counter()
    for amounts in offers.values():
        totals.update(amounts)
    names = [f"{name} ({count} in all)" for name, count in sorted(totals.items())]
    message = f"Pods ask for {' or '.join(names)}." if names else "No node offers a GPU."
    return {"summary": {**applied, "resources": dict(totals), "nodes": offers}, "msg": message}


def _node_step(arguments: Tree, settings: Settings, changes: Changes) -> Tree:
    cluster = Cluster(settings)
    if arguments["step"] == "drain":
        return {"deferred": not drain.drain(cluster, settings, changes)}
    if arguments["step"] == "resume":
        planned = dig(arguments, "plan.changes", [])
        drain.resume(cluster, settings, changes, any(change["setting"] == "mig" for change in planned))
    else:
        drain.check_mig(cluster, settings)
    return {}
