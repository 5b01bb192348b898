"""The first controller's part: it decides where Slurm calls us.

Prolog= and its like hold for the whole cluster, while a run may reach only some nodes. So a roster beside the scripts
keeps which nodes use each point, and which have the scripts.
"""

from __future__ import annotations

import difflib
import os
import re
from pathlib import Path
from typing import Any, Mapping, Sequence

from .._errors import GpuFleetError
from .._files import read_document, remove, write_document
from .._slurm import conf, hostlist, nodes
from .._text import shown
from . import scripts
from .host import Host
from .settings import NVGPUFREQ, PERIODIC, POINTS
from .wiring import INTERVAL, KEYS, RUNS_EVERY_LINE, UNWIRED, Wiring, host_range

_EMPTY: dict[str, Any] = {"uses": {}, "ready": {}, "interval": 0, "applied": UNWIRED}


class Roster:
    """`uses` maps feature and point to nodes. `ready` maps a point to the nodes that can run the site's `command`."""

    def __init__(self, directory: str) -> None:
        self.path = Path(directory, "gpufleet-hooks.json")
        self._stored = {**_EMPTY, **(read_document(self.path) or {})}
        try:
            self.uses = {
                (feature, point): set(hostlist.expand(names))
                for feature, points in self._stored["uses"].items()
                for point, names in points.items()
            }
            ready = self._stored["ready"].items()
            self.ready = {point: (one["command"], set(hostlist.expand(one["nodes"]))) for point, one in ready}
            self.applied = {key: self._stored["applied"][key] for key in UNWIRED}
            self.interval = int(self._stored["interval"])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise GpuFleetError(
                f"{self.path} is damaged ({error!r}). Remove it, and run the roles on all nodes at once."
            ) from error

    def record(self, feature: str, reports: Sequence[Mapping[str, Any]], wiring: Wiring, known: set[str]) -> None:
        reported = {report["name"] for report in reports}
        for point in POINTS:
            users = {report["name"] for report in reports if point in report["points"]}
            self.uses[feature, point] = self.uses.get((feature, point), set()) - reported | users
        self.uses = {key: names & known for key, names in self.uses.items() if names & known}
        # Once no node uses the scripts, a node removes those that no role keeps there.
        ready = {report["name"] for report in reports if report["ready" if self.in_use else "keeps"]}
        for point in KEYS:
            command, names = self.ready.get(point, (wiring.site(point), set()))
            if wiring.needs_every_node(point) and command != wiring.site(point):
                command, names = wiring.site(point), set()  # Their wrappers call what the site has since replaced.
            self.ready[point] = (command, (names - reported | ready) & known)

    @property
    def in_use(self) -> bool:
        return any(point in KEYS for _, point in self.uses)

    def save(self, check: bool) -> bool:
        uses: dict[str, dict[str, str]] = {}
        for (feature, point), names in sorted(self.uses.items()):
            uses.setdefault(feature, {})[point] = host_range(names)
        document = {
            "uses": uses,
            "ready": {
                point: {"command": command, "nodes": host_range(names)}
                for point, (command, names) in self.ready.items()
                if names
            },
            "interval": self.interval if any(point == PERIODIC for _, point in self.uses) else 0,
            "applied": self.applied,
        }
        changed = document != self._stored
        if changed and not check:
            remove(self.path) if document == _EMPTY else write_document(self.path, document)
        return changed


def decide(host: Host, feature: str, reports: Sequence[Mapping[str, Any]], assumed: str, whole: bool) -> None:
    """`assumed` are nodes that get the scripts some other way. `whole` is whether no more nodes are to come."""
    reports = [report for report in reports if report["name"]]
    with conf.locked(host.path):
        wiring, roster = host.wiring(), Roster(host.directory)
        known = nodes.by_name(wiring.config)
        for report in reports:
            if report["name"] not in known:
                raise nodes.unknown_node(report["name"], wiring.config, known)
        roster.record(feature, reports, wiring, set(known))
        roster.interval = min(
            (one["interval"] for one in reports if PERIODIC in one["points"]), default=roster.interval
        )

        wanted = {point for _, point in roster.uses}
        new = {point for point in wanted if wiring.needs_every_node(point)}
        trusted = set(hostlist.expand(assumed))
        trusted = set(known) if {"ALL", "all"} & trusted else trusted
        missing = {name for point in new for name in known if name not in roster.ready[point][1]} - trusted
        if missing:
            wanted = {point for point in wanted if point not in KEYS or wiring.has(point)}
        every_line = bool(wanted & set(KEYS)) and _oldest_release(host) >= RUNS_EVERY_LINE

        summary = _edit(host, wiring, feature, reports, wanted, every_line, roster.interval)
        if not host.edit:
            roster.applied = summary
        if roster.save(host.check):
            host.note(str(roster.path))

    if missing and whole and host.edit:
        raise GpuFleetError(_not_everywhere(missing, host), **host.result)
    if missing:
        host.result["warnings"].append(_not_everywhere(missing, host))
    host.result["missing"] = host_range(missing)
    host.result["cluster"] = {
        "wiring": summary,
        "every_line": every_line,
        "in_use": roster.in_use,
        "reload": summary != roster.applied,
        "gres": summary["tagged"] != roster.applied["tagged"],
    }


def reload(host: Host, cluster: Mapping[str, Any], primary: bool) -> None:
    host.result["changed"] = bool(host.slurm.reload_controller(gres=cluster["gres"], primary=primary))
    if primary:
        with conf.locked(host.path):
            roster = Roster(host.directory)
            roster.applied = dict(cluster["wiring"])
            roster.save(host.check)


def _edit(
    host: Host,
    wiring: Wiring,
    feature: str,
    reports: Sequence[Mapping[str, Any]],
    points: set[str],
    every_line: bool,
    interval: int,
) -> dict[str, Any]:
    """Makes the edits, or tells them to a site that makes its own. Returns the summary of the outcome."""
    summary = wiring.summary()
    named, joining = scripts.named_by_slurm(wiring), scripts.joining(wiring, points)
    wiring.connect(points, every_line, interval)
    if feature == NVGPUFREQ:
        # A node is tagged only once its hooks will run, or a job would ask for the gres in vain.
        chosen = {report["name"] for report in reports if report["points"] and points.issuperset(report["points"])}
        wiring.tag(wiring.tagged() - {report["name"] for report in reports} | chosen)
    if PERIODIC in points and wiring.periodic_is_off:
        host.result["warnings"].append(
            f"{host.path} has a HealthCheckProgram of the site's and no {INTERVAL}, so no periodic check runs. Set "
            "one there if both programs are to run."
        )
    if points & set(KEYS):
        host.put({path: text for path, text in named.items() if text})
    host.put(joining)
    host.result["edits"] = [] if host.edit else _as_text(wiring)
    if host.edit:
        summary = wiring.summary()
        host.save(wiring)
    elif host.result["edits"]:
        host.result["warnings"].append(
            "Editing is off, and Slurm's files still lack changes for the hooks. The fact slurm_hooks_edits has them."
        )
    # The controller need not have the site's prolog directory, so its own files do not tell about those points.
    summary["points"] = [
        point
        for point in POINTS
        if (point in points if point in KEYS and wiring.joined(point) else point in summary["points"])
    ]
    return summary


def _as_text(wiring: Wiring) -> list[str]:
    lines: list[str] = []
    for file in conf.diff(wiring.changed):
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
        f"drains a node that cannot run its Prolog: {shown(host_range(missing))}. Apply the role "
        "gpufleet.nvidia.slurm_hooks to them, CPU-only nodes too, and then run this again. If they get "
        f"{host.directory}/gpufleet-* some other way, name them in slurm_hooks_ready_nodes."
    )
