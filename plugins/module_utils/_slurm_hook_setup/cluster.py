"""The first controller's part: it decides where Slurm calls us.

Prolog= and its like hold for the whole cluster, while a run may reach only some nodes. So a registry beside the scripts
keeps which nodes use each hook type, and which have the scripts.
"""

from __future__ import annotations

import difflib
import os
import re
from pathlib import Path
from typing import Any, Mapping, Sequence

from .._base.errors import Damaged, GpuFleetError
from .._base.files import remove
from .._base.store import read_document, write_document
from .._base.values import quoted
from .._job_hooks.settings import HOOK_TYPES, NVGPUFREQ, PERIODIC
from .._slurm.conf import editor, hostlist, nodes
from .._slurm.conf.hostlist import host_range
from . import scripts
from .hook_config import INTERVAL, KEYS, NO_HOOKS, RUNS_EVERY_LINE, HookConfig
from .host import Host

_EMPTY: dict[str, Any] = {"uses": {}, "ready": {}, "interval": 0, "applied": NO_HOOKS}


class HookRegistry:
    """`uses` has the nodes of each feature and hook type. `ready` has those that can run the site's `command`."""

    def __init__(self, directory: str) -> None:
        self.path = Path(directory, "gpufleet-hooks.json")
        self._stored = {**_EMPTY, **(read_document(self.path) or {})}
        try:
            self.uses = {
                (feature, hook_type): set(hostlist.expand(names))
                for feature, hook_types in self._stored["uses"].items()
                for hook_type, names in hook_types.items()
            }
            ready = self._stored["ready"].items()
            self.ready = {hook_type: (one["command"], set(hostlist.expand(one["nodes"]))) for hook_type, one in ready}
            self.applied = {key: self._stored["applied"][key] for key in NO_HOOKS}
            self.interval = int(self._stored["interval"])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Damaged(
                f"{self.path} is damaged ({error!r}). Remove it, and run the roles on all nodes at once."
            ) from error

    def record(
        self, feature: str, reports: Sequence[Mapping[str, Any]], hook_config: HookConfig, known: set[str]
    ) -> None:
        reported = {report["name"] for report in reports}
        for hook_type in HOOK_TYPES:
            users = {report["name"] for report in reports if hook_type in report["points"]}
            self.uses[feature, hook_type] = self.uses.get((feature, hook_type), set()) - reported | users
        self.uses = {key: names & known for key, names in self.uses.items() if names & known}
        # Once no node uses the scripts, a node removes those that no role keeps there.
        ready = {report["name"] for report in reports if report["ready" if self.in_use else "wants_scripts"]}
        for hook_type in KEYS:
            command, names = self.ready.get(hook_type, (hook_config.site(hook_type), set()))
            if hook_config.needs_every_node(hook_type) and command != hook_config.site(hook_type):
                command, names = (
                    hook_config.site(hook_type),
                    set(),
                )  # Their wrappers call what the site has since replaced.
            self.ready[hook_type] = (command, (names - reported | ready) & known)

    @property
    def in_use(self) -> bool:
        return any(hook_type in KEYS for _, hook_type in self.uses)

    def save(self, check: bool) -> bool:
        uses: dict[str, dict[str, str]] = {}
        for (feature, hook_type), names in sorted(self.uses.items()):
            uses.setdefault(feature, {})[hook_type] = host_range(names)
        document = {
            "uses": uses,
            "ready": {
                hook_type: {"command": command, "nodes": host_range(names)}
                for hook_type, (command, names) in self.ready.items()
                if names
            },
            "interval": self.interval if any(hook_type == PERIODIC for _, hook_type in self.uses) else 0,
            "applied": self.applied,
        }
        changed = document != self._stored
        if changed and not check:
            if document == _EMPTY:
                remove(self.path)
            else:
                write_document(self.path, document)
        return changed


def decide(host: Host, feature: str, reports: Sequence[Mapping[str, Any]], assumed: str, whole: bool) -> None:
    """`assumed` are nodes that get the scripts some other way. `whole` is whether no more nodes are to come."""
    reports = [report for report in reports if report["name"]]
    with host.locked():
        hook_config, registry = host.hook_config(), HookRegistry(host.directory)
        known = nodes.by_name(hook_config.config)
        for report in reports:
            if report["name"] not in known:
                raise nodes.unknown_node(report["name"], hook_config.config, known)
        registry.record(feature, reports, hook_config, set(known))
        registry.interval = min(
            (one["interval"] for one in reports if PERIODIC in one["points"]), default=registry.interval
        )

        wanted = {hook_type for _, hook_type in registry.uses}
        new = {hook_type for hook_type in wanted if hook_config.needs_every_node(hook_type)}
        trusted = set(hostlist.expand(assumed))
        trusted = set(known) if {"ALL", "all"} & trusted else trusted
        missing = {name for hook_type in new for name in known if name not in registry.ready[hook_type][1]} - trusted
        if missing:
            wanted = {hook_type for hook_type in wanted if hook_type not in KEYS or hook_config.has(hook_type)}
        every_line = bool(wanted & set(KEYS)) and _oldest_release(host) >= RUNS_EVERY_LINE

        summary = _edit(host, hook_config, feature, reports, wanted, every_line, registry.interval)
        if not host.edit:
            registry.applied = summary
        if registry.save(host.check):
            host.note(str(registry.path))

    if missing and whole and host.edit:
        raise GpuFleetError(_not_everywhere(missing, host), changed=host.result["changed"])
    if missing:
        host.result["warnings"].append(_not_everywhere(missing, host))
    host.result["missing"] = host_range(missing)
    host.result["cluster"] = {
        "hook_config": summary,
        "every_line": every_line,
        "in_use": registry.in_use,
        "reload": summary != registry.applied,
        "gres": summary["tagged"] != registry.applied["tagged"],
    }


def reload(host: Host, cluster: Mapping[str, Any], primary: bool) -> None:
    host.result["changed"] = bool(host.slurm.reload_controller(gres=cluster["gres"], primary=primary))
    if primary:
        with host.locked():
            registry = HookRegistry(host.directory)
            registry.applied = dict(cluster["hook_config"])
            registry.save(host.check)


def _edit(
    host: Host,
    hook_config: HookConfig,
    feature: str,
    reports: Sequence[Mapping[str, Any]],
    hook_types: set[str],
    every_line: bool,
    interval: int,
) -> dict[str, Any]:
    """Makes the edits, or tells them to a site that makes its own. Returns the summary of the outcome."""
    summary = hook_config.summary()
    named, joining = scripts.named_by_slurm(hook_config), scripts.joining(hook_config, hook_types)
    hook_config.connect(hook_types, every_line, interval)
    if feature == NVGPUFREQ:
        # A node gets the gres only once its hooks will run, or a job would ask for the gres in vain.
        chosen = {report["name"] for report in reports if report["points"] and hook_types.issuperset(report["points"])}
        hook_config.set_nvgpufreq_nodes(hook_config.nvgpufreq_nodes() - {report["name"] for report in reports} | chosen)
    if PERIODIC in hook_types and hook_config.periodic_is_off:
        host.result["warnings"].append(
            f"{host.path} has a HealthCheckProgram of the site's and no {INTERVAL}, so no periodic check runs. Set "
            "one there if both programs are to run."
        )
    if hook_types & set(KEYS):
        host.put({path: text for path, text in named.items() if text})
    host.put(joining)
    host.result["edits"] = [] if host.edit else _as_text(hook_config)
    if host.edit:
        summary = hook_config.summary()
        host.save(hook_config)
    elif host.result["edits"]:
        host.result["warnings"].append(
            "Editing is off, and Slurm's files still lack changes for the hooks. The fact slurm_hooks_edits has them."
        )
    # The controller need not have the site's prolog directory, so its own files do not tell about those hook types.
    summary["points"] = [
        hook_type
        for hook_type in HOOK_TYPES
        if (
            hook_type in hook_types
            if hook_type in KEYS and hook_config.joined(hook_type)
            else hook_type in summary["points"]
        )
    ]
    return summary


def _as_text(hook_config: HookConfig) -> list[str]:
    lines: list[str] = []
    for file in editor.diff(hook_config.changed):
        before, after, name = file["before"].splitlines(), file["after"].splitlines(), file["after_header"]
        lines += difflib.unified_diff(before, after, name, name, n=0, lineterm="")
    return lines


def _oldest_release(host: Host) -> tuple[int, int]:
    """During an upgrade, a slurmd can be older than its controller."""
    own = host.slurm.version()
    if own < RUNS_EVERY_LINE:
        return own
    found = re.findall(
        r"(?m)^ +NodeAddr=.* Version=([0-9]+)\.([0-9]+)", host.slurm.run("scontrol", "-a", "show", "node")
    )
    return min([own, *((int(major), int(minor)) for major, minor in found)])


def _not_everywhere(missing: set[str], host: Host) -> str:
    return (
        f"The hooks are not in {os.path.basename(host.path)} yet, because these nodes lack their scripts, and Slurm "
        f"drains a node that cannot run its Prolog: {quoted(host_range(missing))}. Apply the role "
        "gpufleet.nvidia.slurm_hooks to them, CPU-only nodes too, and then run this again. If they get "
        f"{host.directory}/gpufleet-* some other way, name them in slurm_hooks_ready_nodes."
    )
